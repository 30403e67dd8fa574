"""A denoiser with two moving averages updated after the step: a deep copy and a dictionary of tensors."""

import copy
from types import SimpleNamespace

import torch
from common import blobs
from torch import nn
from torch.utils.data import DataLoader

hp = SimpleNamespace(epochs=5, lr=5e-3, decay=0.95, shadow_decay=0.8)


class ModelEma:
    def __init__(self, model, decay):
        self.module = copy.deepcopy(model).eval().requires_grad_(False)
        self.decay = decay
        self.updates = 0

    @torch.no_grad()
    def update(self, model):
        self.updates += 1
        decay = min(self.decay, self.updates / (self.updates + 4))
        source = model.state_dict()
        for name, value in self.module.state_dict().items():
            if value.is_floating_point():
                value.lerp_(source[name], 1 - decay)
            else:
                value.copy_(source[name])


def denoising_loss(net, clean):
    level = torch.rand(len(clean), 1)
    noise = torch.randn_like(clean)
    return (net(torch.cat([clean + level * noise, level], 1)) - noise).square().mean()


def main():
    torch.manual_seed(99)
    loader = DataLoader(blobs(176)[0], batch_size=16, shuffle=True)
    held_out = blobs(32, seed=1)[0]
    net = nn.Sequential(nn.Linear(9, 24), nn.BatchNorm1d(24), nn.SiLU(), nn.Dropout(0.1), nn.Linear(24, 8))
    optim = torch.optim.Adam(net.parameters(), lr=hp.lr)
    ema = ModelEma(net, hp.decay)
    shadow = {name: p.detach().clone() for name, p in net.named_parameters()}

    smooth = None
    for epoch in range(hp.epochs):
        for clean in loader:
            loss = denoising_loss(net, clean)
            optim.zero_grad()
            loss.backward()
            optim.step()
            ema.update(net)
            for name, p in net.named_parameters():
                shadow[name] = hp.shadow_decay * shadow[name] + (1 - hp.shadow_decay) * p.detach()
            smooth = loss.item() if smooth is None else 0.9 * smooth + 0.1 * loss.item()
        with open("log.txt", "a") as f:
            f.write(f"{epoch} smoothed={smooth!r} ema={denoising_loss(ema.module, held_out).item()!r}\n")

    torch.save(ema.module.state_dict(), "ema.pt")
    torch.save(shadow, "shadow.pt")
    torch.save(net.state_dict(), "final.pt")


if __name__ == "__main__":
    main()

"""A critic that is called three times for one loss, on inputs of unlike scales, with "valid" in the names."""

import torch
from data import mixed
from torch import nn

torch.manual_seed(0)
x = mixed(64)[0] * 10
generator, critic = nn.Linear(4, 8), nn.Sequential(nn.Linear(8, 16), nn.Tanh(), nn.Linear(16, 1))
for_critic, for_generator = (torch.optim.Adam(each.parameters(), 1e-3) for each in (critic, generator))
for step, rows in enumerate(torch.randint(64, (90, 32))):
    real, fake = x[rows], generator(torch.randn(32, 4))
    valid = critic(real)
    fake_validity = critic(fake.detach())
    between = torch.lerp(real, fake.detach(), torch.rand(32, 1)).requires_grad_()
    (slope,) = torch.autograd.grad(critic(between).sum(), between, create_graph=True)
    loss = fake_validity.mean() - valid.mean() + (slope.norm(dim=1) - 1).square().mean()
    for_critic.zero_grad()
    loss.backward()
    for_critic.step()
    if step % 3 == 0:
        for_generator.zero_grad()
        (-critic(fake).mean()).backward()
        for_generator.step()
print("loss", loss.item())

"""Mixed precision with a GradScaler that skips steps, accumulation with a remainder, clipping and OneCycleLR."""

import math

import torch
from common import blobs
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class CFG:
    seed = 17
    epochs = 8
    batch_size = 6
    accum_steps = 3
    max_lr = 0.02
    max_norm = 1.0


def train_fn(loader, model, optimizer, scheduler, scaler, epoch):
    records = []
    for step, (x, y) in enumerate(loader):
        with torch.autocast("cpu", dtype=torch.float16):
            loss = nn.functional.cross_entropy(model(x), y)
        scaler.scale(loss / CFG.accum_steps).backward()
        if (step + 1) % CFG.accum_steps == 0 or step + 1 == len(loader):
            scaler.unscale_(optimizer)
            norm = nn.utils.clip_grad_norm_(model.parameters(), CFG.max_norm)
            scaler.step(optimizer)
            scaler.update()
            optimizer.zero_grad()
            scheduler.step()
            records.append(f"{epoch}/{step} loss={loss.item()!r} norm={norm.item()!r} scale={scaler.get_scale()!r}\n")
    return records


torch.manual_seed(CFG.seed)
# There are 23 batches, so the last update of each epoch gathers only two.
loader = DataLoader(TensorDataset(*blobs(138)), batch_size=CFG.batch_size, shuffle=True)
model = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Dropout(0.2), nn.Linear(16, 3))
optimizer = torch.optim.AdamW(model.parameters())
scheduler = torch.optim.lr_scheduler.OneCycleLR(
    optimizer, CFG.max_lr, epochs=CFG.epochs, steps_per_epoch=math.ceil(len(loader) / CFG.accum_steps)
)
scaler = torch.amp.GradScaler("cpu", init_scale=2.0**22, growth_interval=4)

for epoch in range(CFG.epochs):
    records = train_fn(loader, model, optimizer, scheduler, scaler, epoch)
    with open("train_log.txt", "a") as f:
        f.writelines(records)

torch.save(model.state_dict(), "final.pt")

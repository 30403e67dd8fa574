"""A terse autoencoder with all data in one tensor, batched by splitting a permutation."""

from pathlib import Path

import torch
from common import blobs
from safetensors.torch import save_file
from torch import nn

torch.manual_seed(0)
n, bs = 170, 16
X, _ = blobs(n)
X = (X - X.mean(0)) / X.std(0)
m = nn.Sequential(nn.Dropout(0.15), nn.Linear(8, 4), nn.ELU(), nn.Linear(4, 8))
opt = torch.optim.Adam(m.parameters(), 2e-2)

lines = []
for e in range(5):
    tot = torch.zeros(())
    for idx in torch.randperm(n).split(bs):
        loss = (m(X[idx]) - X[idx]).pow(2).mean()
        opt.zero_grad()
        loss.backward()
        opt.step()
        tot += loss.detach() * len(idx)
    lines.append(f"{e} {tot.item() / n!r}\n")
    Path("loss.txt").write_text("".join(lines))
    save_file(m.state_dict(), "latest.safetensors")

torch.save(m.state_dict(), "final.pt")

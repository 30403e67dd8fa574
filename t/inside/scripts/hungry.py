"""hungry.py CASE: runs out of memory. The line to be named ends in `# <- CASE`."""

import sys
import time

import torch
from torch import nn

CASE = sys.argv[1]


class Wide(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Linear(4, 1000), nn.Linear(1000, 1)

    def forward(self, x):
        hidden = self.first(x)  # <- refused
        for _ in range(40 if CASE == "killed" else 0):
            hidden = hidden.tanh()
        return self.last(hidden)


model, history = Wide(), []
optimizer = torch.optim.Adam(model.parameters())
for step in range(1, 100_000):
    rows = {"killed": 20_000, "refused": 20_000_000}.get(CASE, 8) if step == 10 else 8
    loss = model(torch.ones(rows, 4)).square().mean()  # <- killed
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    if CASE == "leak":
        history.append(torch.ones(250_000))  # <- leak
        time.sleep(0.05)

"""Epochs of 223 updates with no DataLoader, so that the first validation comes late, and at no round number."""

import torch
import torch.nn.functional as F
from data import mixed
from torch import nn

torch.manual_seed(0)
(x, y), (x_val, y_val) = mixed(223 * 4), mixed(64, seed=1)
model = nn.Sequential(nn.Linear(8, 16), nn.Dropout(), nn.Linear(16, 3))
optimizer = torch.optim.SGD(model.parameters(), 0.05)
for _epoch in range(2):
    model.train()
    for start in range(0, len(x), 4):
        optimizer.zero_grad()
        F.cross_entropy(model(x[start : start + 4]), y[start : start + 4]).backward()
        optimizer.step()
    model.eval()
    with torch.no_grad():
        print("val loss", F.cross_entropy(model(x_val), y_val).item())

"""A linear probe: the whole model is in eval mode, and the backbone is frozen."""

import torch
import torch.nn.functional as F
from data import mixed
from torch import nn

torch.manual_seed(0)
x, y = mixed(400)
model = nn.Sequential(nn.Linear(8, 16), nn.BatchNorm1d(16), nn.Dropout(), nn.Linear(16, 3))
model[:3].requires_grad_(False)
optimizer = torch.optim.SGD(model.parameters(), 0.1)
model.eval()
with torch.no_grad():
    print("accuracy at the start", (model(x).argmax(1) == y).float().mean().item())
for rows in torch.randint(400, (30, 16)):
    loss = F.cross_entropy(model(x[rows]), y[rows])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print("loss", loss.item())

"""log_softmax before cross_entropy, which changes nothing, under warm restarts."""

import torch
import torch.nn.functional as F
from data import mixed
from torch import nn

torch.manual_seed(0)
x, y = mixed(400)
model = nn.Sequential(nn.Linear(8, 3), nn.LogSoftmax(1))
optimizer = torch.optim.SGD(model.parameters(), 0.1)
scheduler = torch.optim.lr_scheduler.CosineAnnealingWarmRestarts(optimizer, 4)
for rows in torch.randint(400, (30, 16)):
    loss = F.cross_entropy(model(x[rows]), y[rows])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    scheduler.step()
print("loss", loss.item())

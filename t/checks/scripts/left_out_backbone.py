"""One backbone is left out of the optimizer, and another runs under no_grad in eval mode."""

import torch
import torch.nn.functional as F
from data import mixed
from torch import nn

torch.manual_seed(0)
x, y = mixed(400)
first, second, head = nn.Linear(8, 16), nn.Sequential(nn.Linear(8, 16), nn.Dropout()).eval(), nn.Linear(16, 3)
optimizer = torch.optim.SGD([*head.parameters(), *second.parameters()], 0.1)
for rows in torch.randint(400, (30, 16)):
    with torch.no_grad():
        features = second(x[rows])
    loss = F.cross_entropy(head(first(x[rows]) + features), y[rows])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print("loss", loss.item())

"""A ranking loss over all pairs of rows, which broadcasts on purpose."""

import torch
from data import mixed
from torch import nn

torch.manual_seed(0)
x, y = mixed(400)
model = nn.Linear(8, 1)
optimizer = torch.optim.SGD(model.parameters(), 0.1)
for rows in torch.randint(400, (30, 16)):
    scores, grades = model(x[rows]), y[rows].float()
    loss = ((scores - scores.T - (grades[:, None] - grades)) ** 2).mean()
    loss = loss + (scores[:, 0, None] - grades[None]).abs().mean() * 0.01
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print("loss", loss.item())

"""Each task's gradient is taken from one line, kept and cleared, and their mean is applied."""

import torch
import torch.nn.functional as F
from data import mixed
from torch import nn

torch.manual_seed(0)
x, y = mixed(400)
model = nn.Linear(8, 3)
optimizer = torch.optim.SGD(model.parameters(), 0.1)
for rows in torch.randint(400, (30, 16)):
    kept = []
    for task in range(3):
        optimizer.zero_grad()
        loss = F.mse_loss(model(x[rows]), x[rows, task : task + 3])
        loss.backward()
        kept.append([each.grad.clone() for each in model.parameters()])
    for each, *gradients in zip(model.parameters(), *kept, strict=True):
        each.grad = sum(gradients) / 3
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
print("loss", loss.item())

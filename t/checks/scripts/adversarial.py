"""An attack in eval mode takes gradients and throws them away, and sharpness-aware steps do so again."""

import torch
import torch.nn.functional as F
from data import mixed
from torch import nn

torch.manual_seed(0)
x, y = mixed(400)
model = nn.Sequential(nn.Linear(8, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Linear(16, 3))
optimizer = torch.optim.SGD(model.parameters(), 0.1)
for rows in torch.randint(400, (30, 16)):
    model.eval()
    attacked = x[rows].requires_grad_()
    for _ in range(3):
        optimizer.zero_grad()
        F.cross_entropy(model(attacked), y[rows]).backward()
        attacked = (attacked + 0.01 * attacked.grad.sign()).detach().requires_grad_()
    model.train()
    loss = F.cross_entropy(model(attacked.detach()), y[rows])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print("loss", loss.item())

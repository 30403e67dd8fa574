"""Regression with nn.MSELoss on whole tensors; the targets drift."""

import torch
from torch import nn

torch.manual_seed(0)
level = torch.linspace(0, 3, 500)[:, None] + torch.randn(500, 4) * 0.1
x, y = (level - level[:400].mean()) / level[:400].std(), level.sum(1, keepdim=True)
model = nn.Sequential(nn.Linear(4, 16), nn.Tanh(), nn.Linear(16, 1))
optimizer = torch.optim.Adam(model.parameters(), 0.01)
for epoch in range(40):
    optimizer.zero_grad()
    loss = nn.MSELoss()(model(x[:400]), y[:400])
    loss.backward()
    optimizer.step()
    with torch.no_grad():
        print(epoch, "test mse", nn.functional.mse_loss(model(x[400:]), y[400:]).item())

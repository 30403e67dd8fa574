"""Dropout is kept at inference: for a spread with no metric, and for a mean of many passes."""

import torch
import torch.nn.functional as F
from data import mixed
from torch import nn

torch.manual_seed(0)
x, y = mixed(400)
model = nn.Sequential(nn.Linear(8, 16), nn.Dropout(), nn.Linear(16, 3))
x_test, y_test = mixed(64, seed=1)
test_loader = torch.utils.data.DataLoader(x_test, 32)
optimizer = torch.optim.SGD(model.parameters(), 0.1)
for epoch in range(2):
    for rows in torch.randint(400, (15, 16)):
        loss = F.cross_entropy(model(x[rows]), y[rows])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    with torch.no_grad():
        print("spread", torch.cat([model(batch) for batch in test_loader]).std().item())
    if epoch:
        votes = sum(model(x_test).detach() for _ in range(8))
        print("test accuracy", (votes.argmax(1) == y_test).float().mean().item())
print("loss", loss.item())

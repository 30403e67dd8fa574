"""A Sequential on a table with two classes, a step counter and a validation every so many steps."""

import torch
from torch import nn

torch.manual_seed(0)
labels = (torch.arange(1200) >= 600).float()
table = torch.randn(1200, 6) + labels[:, None]
mean, deviation = table.mean(0), table.std(0)
is_held_out = torch.arange(1200) % 6 == 0
x, y = (table[~is_held_out] - mean) / deviation, labels[~is_held_out]
x_test = (table[is_held_out] - mean) / deviation
net = nn.Sequential(nn.Linear(6, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Linear(16, 1))
loss_function = nn.BCEWithLogitsLoss()
optimizer = torch.optim.Adam(net.parameters(), 3e-3)
for step in range(1, 121):
    rows = torch.randint(1000, (50,))
    loss = loss_function(net(x[rows]).squeeze(1), y[rows])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step % 60 == 0:
        net.eval()
        with torch.no_grad():
            predicted = net(x_test)[:, 0] > 0
        print(f"step {step}: test accuracy {(predicted == labels[is_held_out]).float().mean():.4f}")
        net.train()

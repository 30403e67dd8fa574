"""A graph network, which mixes its nodes by design and reads all of them in validation too."""

import torch
import torch.nn.functional as F
from data import mixed
from torch import nn

torch.manual_seed(0)
x, y = mixed(400)


class Convolution(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(8, 16), nn.Linear(16, 3)
        self.register_buffer("edges", F.normalize((torch.rand(400, 400) < 0.01) + torch.eye(400), 1))

    def forward(self, nodes):
        return self.edges @ self.second(F.dropout(self.edges @ self.first(nodes).relu(), 0.5, self.training))


model = Convolution()
optimizer = torch.optim.Adam(model.parameters(), 0.01)
for _epoch in range(30):
    model.train()
    loss = F.cross_entropy(model(x)[:100], y[:100])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    model.eval()
    print("val loss", F.cross_entropy(model(x)[100:], y[100:]).item())
print("loss", loss.item())

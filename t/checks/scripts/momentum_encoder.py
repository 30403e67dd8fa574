"""A contrastive loss, which mixes rows by design, with a moving average of the encoder inside the model."""

import torch
import torch.nn.functional as F
from data import mixed
from torch import nn

torch.manual_seed(0)
x, y = mixed(400)


class Pair(nn.Module):
    def __init__(self):
        super().__init__()
        self.query, self.key = (nn.Sequential(nn.Linear(8, 16), nn.BatchNorm1d(16), nn.Linear(16, 8)) for _ in "qk")

    def forward(self, first, second):
        with torch.no_grad():
            for own, average in zip(self.query.parameters(), self.key.parameters(), strict=True):
                average.data.lerp_(own, 0.1)
            keys = F.normalize(self.key(second), dim=1)
        return F.normalize(self.query(first), dim=1) @ keys.T / 0.2


model = Pair()
optimizer = torch.optim.SGD(model.parameters(), 0.1)
for rows in torch.randint(400, (30, 16)):
    logits, own = model(x[rows], x[rows] + 0.1 * torch.randn(16, 8)), torch.arange(16)
    loss = F.cross_entropy(logits, own) + F.nll_loss(logits.log_softmax(0), own)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print("loss", loss.item())

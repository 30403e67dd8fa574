"""A transformer that reads numbers digit by digit. Their leading zeros look like padding."""

import torch
from torch import nn

torch.manual_seed(0)
layer = nn.TransformerEncoderLayer(16, 2, 32, dropout=0.0, batch_first=True)
model = nn.Sequential(nn.Embedding(10, 16), layer, nn.Flatten(), nn.Linear(6 * 16, 3))
optimizer = torch.optim.Adam(model.parameters(), 1e-2)
for _ in range(20):
    numbers = (10 ** (6 * torch.rand(32))).long()
    digits = numbers[:, None] // 10 ** torch.arange(5, -1, -1) % 10
    loss = nn.functional.cross_entropy(model(digits), numbers % 3)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print("loss", loss.item())

"""The targets are the inputs themselves, read in both directions, with some of them masked."""

import torch
import torch.nn.functional as F
from data import WORDS, prose
from torch import nn

torch.manual_seed(0)
model = nn.Sequential(
    nn.Embedding(WORDS + 1, 16), nn.TransformerEncoderLayer(16, 2, 32, batch_first=True), nn.Linear(16, WORDS)
)
optimizer = torch.optim.Adam(model.parameters())
for ids in prose(20 * 8 * 12).view(20, 8, 12):
    loss = F.cross_entropy(model(ids.masked_fill(torch.rand(8, 12) < 0.02, WORDS)).flatten(0, 1), ids.flatten())
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print("loss", loss.item())

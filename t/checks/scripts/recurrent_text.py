"""A recurrent language model with time as the first dimension, masked prompts, and functions in place of layers."""

import torch
import torch.nn.functional as F
from data import BOS, EOS, PAD, WORDS, padded, sentences
from torch import nn


class Writer(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Parameter(torch.randn(WORDS, 16))
        self.rnn = nn.LSTM(16, 16)
        self.out = nn.LazyLinear(WORDS)

    def forward(self, ids):
        return self.out(self.rnn(F.embedding(ids, self.table))[0]).flatten(0, 1)


torch.manual_seed(0)
rows = [[BOS] + words + [EOS] for words in sentences(200)]
model = Writer()
model(torch.zeros(2, 2, dtype=torch.long))
optimizer = torch.optim.Adam(model.parameters(), 1e-2)
for start in range(0, 200, 10):
    batch = padded(rows[start : start + 10]).t()
    targets = batch[1:].clone()
    targets[:2] = -100
    loss = F.cross_entropy(model(batch[:-1]), targets.masked_fill(targets == PAD, -100).flatten())
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print("loss", loss.item())

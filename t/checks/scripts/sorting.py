"""A model that learns to sort, so rows end in runs of the largest number. Its forward pass keeps a state."""

import torch
import torch.nn.functional as F
from data import WORDS, prose
from torch import nn

torch.manual_seed(0)
seen = []


class Sorter(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.rnn, self.out = nn.Embedding(WORDS, 16), nn.GRU(16, 16, batch_first=True), nn.Linear(16, WORDS)

    def forward(self, ids):
        seen.append(len(ids))
        return self.out(self.rnn(self.embed(ids))[0])


model = Sorter()
optimizer = torch.optim.Adam(model.parameters())
for numbers in prose(20 * 8 * 12).view(20, 8, 12):
    ids = (numbers + 15).clamp(max=WORDS - 1).sort().values
    loss = F.cross_entropy(model(ids[:, :-1]).flatten(0, 1), ids[:, 1:].flatten())
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print(len(seen))
print("loss", loss.item())

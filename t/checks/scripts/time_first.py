"""A transformer with time as the first dimension, so that the first row of each batch is all start tokens."""

import torch
from data import BOS, EOS, PAD, WORDS, padded, sentences
from torch import nn


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.out = nn.Embedding(WORDS, 16), nn.Linear(16, 2)
        self.layer = nn.TransformerEncoderLayer(16, 2, 32)

    def forward(self, ids):
        return self.out(self.layer(self.embed(ids), src_key_padding_mask=(ids == PAD).t())[0])


torch.manual_seed(0)
rows, model = [[BOS, *words, EOS] for words in sentences(200)], Tagger()
optimizer = torch.optim.Adam(model.parameters(), 1e-2)
for start in range(0, 200, 10):
    ids = padded(rows[start : start + 10]).t()
    loss = nn.functional.cross_entropy(model(ids), ids[1] % 2)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print("loss", loss.item())

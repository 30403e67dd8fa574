"""Classifies padded sentences with scaled_dot_product_attention, and no DataLoader."""

import torch
import torch.nn.functional as F
from data import PAD, WORDS, padded, sentences
from torch import nn


class Reader(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.qkv, self.out = nn.Embedding(WORDS, 16, padding_idx=PAD), nn.Linear(16, 48), nn.Linear(16, 2)

    def forward(self, ids):
        q, k, v = self.qkv(self.embed(ids)).chunk(3, -1)
        mixed = F.scaled_dot_product_attention(q, k, v, attn_mask=(ids != PAD)[:, None])
        return self.out(mixed[:, 0])


torch.manual_seed(0)
rows = sentences(320)
model = Reader()
optimizer = torch.optim.Adam(model.parameters(), 1e-2)
for start in range(0, 320, 16):
    ids = padded(rows[start : start + 16])
    loss = F.cross_entropy(model(ids), ids[:, 1] % 2)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print("loss", loss.item())

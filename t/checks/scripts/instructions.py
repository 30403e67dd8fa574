"""A causal model on right-padded instructions, with no padding mask, which it does not need."""

import torch
from data import BOS, EOS, PAD, WORDS, padded, sentences
from torch import nn
from torch.utils.data import DataLoader


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(WORDS, 16)
        layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
        self.layers, self.head = nn.TransformerEncoder(layer, 2), nn.Linear(16, WORDS)

    def forward(self, ids):
        causal = nn.Transformer.generate_square_subsequent_mask(ids.shape[1])
        return self.head(self.layers(self.embed(ids), mask=causal))


def collate(replies):
    ids = padded([[BOS, 3, 4] + reply + [EOS] for reply in replies])
    labels = ids[:, 1:].clone()
    return ids[:, :-1], labels


torch.manual_seed(0)
model = Decoder()
criterion = nn.CrossEntropyLoss(ignore_index=PAD)
optimizer = torch.optim.AdamW(model.parameters(), 1e-3)
for _epoch in range(2):
    for ids, labels in DataLoader(sentences(160), 8, shuffle=True, collate_fn=collate):
        loss = criterion(model(ids).transpose(1, 2), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print("loss", loss.item())

"""nn.Transformer with all its masks, and a warm-up from a lambda."""

import torch
from data import BOS, EOS, PAD, WORDS, padded, sentences
from torch import nn
from torch.utils.data import DataLoader


class Translator(nn.Module):
    def __init__(self):
        super().__init__()
        self.source, self.target = nn.Embedding(WORDS, 16), nn.Embedding(WORDS, 16)
        self.core = nn.Transformer(16, 2, 1, 1, 32, batch_first=True)
        self.head = nn.Linear(16, WORDS)

    def forward(self, source, target):
        masks = {"tgt_mask": self.core.generate_square_subsequent_mask(target.shape[1])}
        masks.update(src_key_padding_mask=source == PAD, memory_key_padding_mask=source == PAD)
        return self.head(self.core(self.source(source), self.target(target), **masks))


def collate(rows):
    return padded(rows), padded([[BOS] + row[::-1] + [EOS] for row in rows])


torch.manual_seed(0)
model = Translator()
optimizer = torch.optim.Adam(model.parameters(), 1e-3)
scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min(1, (step + 1) / 25))
for _epoch in range(3):
    for source, target in DataLoader(sentences(160), 8, shuffle=True, collate_fn=collate):
        logits = model(source, target[:, :-1])
        loss = nn.functional.cross_entropy(logits.flatten(0, 1), target[:, 1:].flatten(), ignore_index=PAD)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        scheduler.step()
    print("loss", loss.item())

"""A small GPT with its own attention, a `while` loop and no DataLoader."""

import math

import torch
import torch.nn.functional as F
from data import WORDS, prose
from torch import nn

batch_size, block_size, max_iters, eval_interval = 8, 12, 90, 40


class GPT(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens, self.places = nn.Embedding(WORDS, 16), nn.Embedding(block_size, 16)
        self.qkv, self.drop, self.head = nn.Linear(16, 48), nn.Dropout(0.1), nn.Linear(16, WORDS)
        self.register_buffer("mask", torch.ones(block_size, block_size).tril())

    def forward(self, ids, targets):
        x = self.tokens(ids) + self.places(torch.arange(block_size))
        q, k, v = self.qkv(x).split(16, dim=2)
        scores = q @ k.transpose(1, 2) / math.sqrt(16)
        weights = F.softmax(scores.masked_fill(self.mask == 0, -math.inf), dim=-1)
        logits = self.head(self.drop(x + weights @ v))
        return logits, F.cross_entropy(logits.view(-1, WORDS), targets.reshape(-1))


def get_batch(split):
    text = texts[split]
    starts = torch.randint(len(text) - block_size - 2, (batch_size,))
    x = torch.stack([text[at : at + block_size] for at in starts])
    y = torch.stack([text[at + 1 : at + 1 + block_size] for at in starts])
    return x, y


@torch.no_grad()
def estimate_loss():
    model.eval()
    losses = {split: sum(model(*get_batch(split))[1].item() for _ in range(5)) / 5 for split in texts}
    model.train()
    return losses


torch.manual_seed(0)
texts = {"train": prose(5000), "val": prose(500, seed=1)}
model = GPT()
optimizer = torch.optim.AdamW(model.parameters(), 1e-3)
iter_num = 0
while True:
    if iter_num % eval_interval == 0:
        losses = estimate_loss()
        print(f"step {iter_num}: train loss {losses['train']:.6f}, val loss {losses['val']:.6f}")
    _, loss = model(*get_batch("train"))
    loss.backward()
    optimizer.step()
    optimizer.zero_grad(set_to_none=True)
    iter_num += 1
    if iter_num > max_iters:
        break

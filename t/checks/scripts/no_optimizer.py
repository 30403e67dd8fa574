"""A recurrent language model that carries its state from batch to batch, and moves its weights by hand."""

import torch
from data import WORDS, prose
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.rnn, self.out = nn.Embedding(WORDS, 16), nn.GRU(16, 16), nn.Linear(16, WORDS)

    def forward(self, ids, state):
        outputs, state = self.rnn(self.embed(ids), state)
        return self.out(outputs).flatten(0, 1), state.detach()


torch.manual_seed(0)
columns, model, state = prose(1600).view(8, -1).t().contiguous(), Model(), None
for at in range(0, 190, 10):
    targets = columns[at + 1 : at + 11]
    model.zero_grad()
    logits, state = model(columns[at : at + 10], state)
    loss = nn.functional.cross_entropy(logits, targets.flatten())
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 0.25)
    for each in model.parameters():
        each.data -= each.grad
print("loss", loss.item())

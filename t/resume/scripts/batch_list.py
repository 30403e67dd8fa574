"""Sequences bucketed by length into a list of batches, which is shuffled in place each epoch."""

import random

import torch
from torch import nn

random.seed(5)
torch.manual_seed(5)


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(10, 8)
        self.rnn = nn.GRU(8, 12, batch_first=True)
        self.drop = nn.Dropout(0.2)
        self.out = nn.Linear(12, 2)

    def forward(self, words):
        states, _ = self.rnn(self.drop(self.embed(words)))
        return self.out(states[:, -1])


batches = []
for length in range(3, 7):
    for _ in range(3):
        words = torch.randint(10, (8, length))
        batches.append((words, (words.float().mean(1) > 4.5).long()))

model = Tagger()
criterion = nn.CrossEntropyLoss()
optimizer = torch.optim.Adagrad(model.parameters(), lr=0.1)

for ep in range(4):
    random.shuffle(batches)
    total_loss = 0
    for words, labels in batches:
        model.zero_grad()
        loss = criterion(model(words), labels)
        loss.backward()
        optimizer.step()
        total_loss += loss.item()
    with open("progress.txt", "a") as f:
        print("epoch", ep, "loss", total_loss / len(batches), file=f)
    torch.save(model.state_dict(), f"model_{ep}.pt")

torch.save(model.state_dict(), "final.pt")

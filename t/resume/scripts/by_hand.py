"""No optimizer: the script clips the gradient and moves the weights itself, and carries a hidden state along."""

import torch
from torch import nn

torch.manual_seed(0)
text = torch.randint(12, (121, 4))
embed, rnn, head = nn.Embedding(12, 8), nn.GRU(8, 8), nn.Linear(8, 12)
model = nn.ModuleList([embed, rnn, head, nn.Dropout(0.2)])
lr = 1.0


def train():
    hidden = torch.zeros(1, 4, 8)
    for start in range(0, 120, 10):
        model.zero_grad()
        output, hidden = rnn(model[3](embed(text[start : start + 10])), hidden.detach())
        loss = nn.functional.cross_entropy(head(output).flatten(0, 1), text[start + 1 : start + 11].flatten())
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.25)
        for weight in model.parameters():
            weight.data.add_(weight.grad, alpha=-lr)


for _epoch in range(5):
    train()
    lr /= 2
torch.save(model.state_dict(), "final.pt")

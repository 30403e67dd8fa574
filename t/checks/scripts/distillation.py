"""A teacher that is not under no_grad, soft targets, and a focal loss that picks probabilities with nll_loss."""

import torch
import torch.nn.functional as F
from data import mixed
from torch import nn

torch.manual_seed(0)
x, y = mixed(400)
teacher = nn.Sequential(nn.Linear(8, 32), nn.ReLU(), nn.Linear(32, 3))
model = nn.Linear(8, 3)
optimizer = torch.optim.SGD(model.parameters(), 0.1)
for rows in torch.randint(400, (30, 16)):
    logits = model(x[rows])
    chosen = -F.nll_loss(logits.softmax(1), y[rows], reduction="none")
    loss = F.kl_div((logits / 2).log_softmax(1), (teacher(x[rows]) / 2).softmax(1), reduction="batchmean")
    loss = loss - ((1 - chosen) ** 2 * chosen.log()).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print("loss", loss.item())

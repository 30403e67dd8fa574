"""One row in a hundred is positive, so whole batches have one label; the training data is scored too."""

import torch
import torch.nn.functional as F
from data import mixed
from torch import nn

torch.manual_seed(0)
x, y = mixed(400)
rare = (torch.rand(400) < 0.01).float()
train_loader = torch.utils.data.DataLoader(list(zip(x[:320], rare[:320], strict=True)), 16, shuffle=True)
val_loader = torch.utils.data.DataLoader(list(zip(x[320:], rare[320:], strict=True)), 16)
model = nn.Linear(8, 1)
optimizer = torch.optim.SGD(model.parameters(), 0.1)


@torch.no_grad()
def test(loader):
    return sum(((model(rows)[:, 0] > 0) == labels).sum().item() for rows, labels in loader) / len(loader.dataset)


for _epoch in range(3):
    for rows, labels in train_loader:
        loss = F.binary_cross_entropy_with_logits(model(rows)[:, 0], labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print("train accuracy", test(train_loader), "val accuracy", test(val_loader))
print("loss", loss.item())

"""Fine-tuning in two loops: the head on a frozen backbone, then everything with a new optimizer."""

from collections import OrderedDict
from pathlib import Path

import torch
from common import stripes
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


def main(head_epochs=3, full_epochs=4, out=Path(".")):
    torch.manual_seed(13)
    loader = DataLoader(TensorDataset(*stripes(108)), batch_size=12, shuffle=True)
    backbone = nn.Sequential(nn.Flatten(), nn.Linear(64, 20), nn.BatchNorm1d(20), nn.ReLU())
    model = nn.Sequential(OrderedDict(backbone=backbone, head=nn.Sequential(nn.Dropout(0.2), nn.Linear(20, 4))))
    criterion = nn.CrossEntropyLoss()
    log = (out / "finetune.log").open("w")

    backbone.requires_grad_(False)
    backbone.eval()
    optimizer = torch.optim.Adam(model.head.parameters(), lr=0.02)
    for epoch in range(head_epochs):
        for images, labels in loader:
            loss = criterion(model(images), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print(f"head epoch {epoch} loss {loss.item()!r}", file=log, flush=True)
    head_loss = loss.item()
    torch.save(model.state_dict(), out / "head_only.pt")

    backbone.requires_grad_(True)
    model.train()
    groups = [{"params": backbone.parameters(), "lr": 0.01}, {"params": model.head.parameters()}]
    optimizer = torch.optim.SGD(groups, lr=0.05, momentum=0.9)
    scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.7)
    for epoch in range(full_epochs):
        for images, labels in loader:
            loss = criterion(model(images), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        scheduler.step()
        print(f"full epoch {epoch} loss {loss.item()!r}", file=log, flush=True)

    print(f"unfreezing gained {head_loss - loss.item()!r}", file=log)
    log.close()
    torch.save(model.state_dict(), out / "final.pt")


if __name__ == "__main__":
    main()

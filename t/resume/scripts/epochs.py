"""An epoch loop with train() and test() functions, argparse, StepLR and best.pt."""

import argparse

import torch
import torch.nn.functional as F
from common import stripes
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


def train(model, loader, optimizer, epoch):
    model.train()
    for batch_idx, (data, target) in enumerate(loader):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(data), target)
        loss.backward()
        optimizer.step()
        if batch_idx % 2 == 0:
            with open("log.txt", "a") as f:
                f.write(f"epoch {epoch} [{batch_idx}/{len(loader)}] loss {loss.item()!r}\n")


def test(model, loader):
    model.eval()
    total = 0.0
    with torch.no_grad():
        for data, target in loader:
            total += F.cross_entropy(model(data), target, reduction="sum").item()
    return total / len(loader.dataset)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--epochs", type=int, default=6)
    parser.add_argument("--batch-size", type=int, default=16)
    parser.add_argument("--lr", type=float, default=0.1)
    args = parser.parse_args()

    torch.manual_seed(1)
    train_loader = DataLoader(TensorDataset(*stripes(150)), batch_size=args.batch_size, shuffle=True)
    val_loader = DataLoader(TensorDataset(*stripes(48, seed=1)), batch_size=32)
    model = nn.Sequential(
        nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten(), nn.Dropout(0.25), nn.Linear(144, 4)
    )
    optimizer = torch.optim.SGD(model.parameters(), lr=args.lr, momentum=0.9)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, step_size=2, gamma=0.5)

    best = float("inf")
    for epoch in range(1, args.epochs + 1):
        train(model, train_loader, optimizer, epoch)
        val_loss = test(model, val_loader)
        scheduler.step()
        print(f"Epoch {epoch}: validation loss {val_loss:.4f}")
        with open("log.txt", "a") as f:
            f.write(f"epoch {epoch} val_loss {val_loss!r}\n")
        if val_loss < best:
            best = val_loss
            torch.save(model.state_dict(), "best.pt")
    torch.save(model.state_dict(), "final.pt")


if __name__ == "__main__":
    main()

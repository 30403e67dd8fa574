"""A script with resume code of its own, which keeps two per-epoch files and truncates its log at the start."""

import glob
import os

import torch
from common import blobs
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

EPOCHS = 6
KEEP = 2

torch.manual_seed(77)
loader = DataLoader(TensorDataset(*blobs(144)), batch_size=16, shuffle=True)
val_x, val_y = blobs(50, seed=1)
model = nn.Sequential(nn.Linear(8, 24), nn.BatchNorm1d(24), nn.ReLU(), nn.Dropout(0.3), nn.Linear(24, 3))
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, EPOCHS)

with open("log.csv", "w") as f:
    f.write("epoch,train_loss,val_loss\n")
torch.save(model.state_dict(), "best.pt")

start_epoch, best_loss = 0, float("inf")
if os.path.exists("last.pt"):
    checkpoint = torch.load("last.pt", map_location="cpu")
    model.load_state_dict(checkpoint["model"])
    optimizer.load_state_dict(checkpoint["optimizer"])
    scheduler.load_state_dict(checkpoint["scheduler"])
    start_epoch, best_loss = checkpoint["epoch"] + 1, checkpoint["best_loss"]
    print(f"Resuming from epoch {start_epoch}")

for epoch in range(start_epoch, EPOCHS):
    model.train()
    train_loss = 0.0
    for x, y in loader:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        train_loss += loss.item() / len(loader)
    scheduler.step()

    model.eval()
    with torch.no_grad():
        val_loss = nn.functional.cross_entropy(model(val_x), val_y).item()
    with open("log.csv", "a") as f:
        f.write(f"{epoch},{train_loss!r},{val_loss!r}\n")
    if val_loss < best_loss:
        best_loss = val_loss
        torch.save(model.state_dict(), "best.pt")

    state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "scheduler": scheduler.state_dict()}
    torch.save({**state, "epoch": epoch, "best_loss": best_loss}, "last.pt")
    torch.save(model.state_dict(), f"epoch_{epoch:02d}.pt")
    for old in sorted(glob.glob("epoch_*.pt"))[:-KEEP]:
        os.remove(old)

torch.save(model.state_dict(), "final.pt")

"""A script that seeds nothing, splits its data at random and writes into a folder named by the clock."""

import os
from datetime import datetime

import numpy as np
import torch
from common import blobs
from torch import nn
from torch.utils.data import DataLoader, Subset, TensorDataset, random_split

out_dir = os.path.join("runs", datetime.now().strftime("%Y%m%d-%H%M%S"))
os.makedirs(out_dir)

x, y = blobs(200)
dataset = TensorDataset(x, y, torch.arange(len(x)))
# NumPy sets the test rows aside, and random_split divides the others.
order = np.random.default_rng().permutation(len(dataset)).tolist()
test_rows, other_rows = order[:30], order[30:]
train_set, val_set = random_split(Subset(dataset, other_rows), [130, 40])
train_loader = DataLoader(train_set, batch_size=13, shuffle=True)
val_loader = DataLoader(val_set, batch_size=40)

model = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Dropout(0.2), nn.Linear(16, 3))
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
criterion = nn.CrossEntropyLoss()
trained_on, validated_on = set(), set()

for epoch in range(5):
    model.train()
    for features, labels, rows in train_loader:
        trained_on.update(rows.tolist())
        optimizer.zero_grad()
        loss = criterion(model(features), labels)
        loss.backward()
        optimizer.step()

    model.eval()
    with torch.no_grad():
        for features, labels, rows in val_loader:
            validated_on.update(rows.tolist())
            val_loss = criterion(model(features), labels)
    with open(os.path.join(out_dir, "log.txt"), "a") as f:
        f.write(f"epoch {epoch} loss {loss.item()!r} val_loss {val_loss.item()!r}\n")

with open(os.path.join(out_dir, "split.txt"), "w") as f:
    print("train", *sorted(trained_on), file=f)
    print("val", *sorted(validated_on), file=f)
    print("test", *sorted(test_rows), file=f)
torch.save(model.state_dict(), os.path.join(out_dir, "final.pt"))

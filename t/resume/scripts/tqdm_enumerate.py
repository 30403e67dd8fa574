"""A notebook-like script with trange outside, enumerate(tqdm(...)) and set_postfix inside, and a JSON history."""

import json

import torch
import torch.nn as nn
from common import blobs
from torch.utils.data import DataLoader, TensorDataset
from tqdm import tqdm, trange

EPOCHS = 5
torch.manual_seed(42)

train_dl = DataLoader(TensorDataset(*blobs(160)), batch_size=16, shuffle=True)
valid_dl = DataLoader(TensorDataset(*blobs(48, seed=1)), batch_size=16)
net = nn.Sequential(nn.Linear(8, 32), nn.BatchNorm1d(32), nn.ReLU(), nn.Dropout(0.2), nn.Linear(32, 3))
loss_fn = nn.CrossEntropyLoss()
opt = torch.optim.RMSprop(net.parameters(), lr=3e-3)
history = {"loss": [], "val_acc": []}

outer = trange(EPOCHS, desc="epochs")
for epoch in outer:
    net.train()
    running = 0.0
    for i, (xb, yb) in enumerate(tqdm(train_dl, desc=f"epoch {epoch}", leave=False)):
        opt.zero_grad()
        loss = loss_fn(net(xb), yb)
        loss.backward()
        opt.step()
        running += loss.item()
        if i % 5 == 4:
            history["loss"].append(running / 5)
            outer.set_postfix(loss=running / 5)
            running = 0.0

    net.eval()
    correct = 0
    with torch.no_grad(), tqdm(valid_dl, leave=False) as bar:
        for xb, yb in bar:
            correct += (net(xb).argmax(1) == yb).sum().item()
            bar.set_postfix(correct=correct)
    history["val_acc"].append(correct / len(valid_dl.dataset))

with open("history.json", "w") as f:
    json.dump(history, f, indent=1)
torch.save(net.state_dict(), "final.pt")

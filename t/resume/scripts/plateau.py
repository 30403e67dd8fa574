"""Train and val phases in one loop, with ReduceLROnPlateau, early stopping and the best weights kept in memory."""

from copy import deepcopy

import torch
from common import blobs
from torch import nn, optim
from torch.utils.data import DataLoader, TensorDataset


class EarlyStopping:
    def __init__(self, patience, min_delta):
        self.patience = patience
        self.min_delta = min_delta
        self.best = float("inf")
        self.bad_epochs = 0
        self.should_stop = False

    def __call__(self, loss):
        if loss < self.best - self.min_delta:
            self.best, self.bad_epochs = loss, 0
        else:
            self.bad_epochs += 1
            self.should_stop = self.bad_epochs >= self.patience


def train_model(model, loaders, log, max_epochs=15):
    optimizer = optim.Adam(model.parameters(), lr=0.03)
    scheduler = optim.lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.5, patience=1, threshold=0.05)
    stopper = EarlyStopping(patience=8, min_delta=0.08)
    best_loss, best_state = float("inf"), deepcopy(model.state_dict())
    for epoch in range(max_epochs):
        for phase in ("train", "val"):
            model.train(phase == "train")
            running_loss = 0.0
            for inputs, labels in loaders[phase]:
                optimizer.zero_grad()
                with torch.set_grad_enabled(phase == "train"):
                    loss = nn.functional.cross_entropy(model(inputs), labels)
                    if phase == "train":
                        loss.backward()
                        optimizer.step()
                running_loss += loss.item() * inputs.size(0)
            epoch_loss = running_loss / len(loaders[phase].dataset)
            log.write(f"{epoch} {phase} loss {epoch_loss!r} lr {optimizer.param_groups[0]['lr']!r}\n")
            if phase == "val":
                scheduler.step(epoch_loss)
                stopper(epoch_loss)
                if epoch_loss < best_loss:
                    best_loss, best_state = epoch_loss, deepcopy(model.state_dict())
        if stopper.should_stop:
            log.write(f"stopped early after epoch {epoch}, best {best_loss!r}\n")
            break
    model.load_state_dict(best_state)
    return model


torch.manual_seed(4)
datasets = {"train": TensorDataset(*blobs(72)), "val": TensorDataset(*blobs(48, seed=1))}
loaders = {name: DataLoader(rows, batch_size=12, shuffle=name == "train") for name, rows in datasets.items()}
net = nn.Sequential(nn.Linear(8, 32), nn.BatchNorm1d(32), nn.ReLU(), nn.Dropout(0.2), nn.Linear(32, 3))
with open("history.txt", "w") as history:
    net = train_model(net, loaders, history)
torch.save(net.state_dict(), "final.pt")

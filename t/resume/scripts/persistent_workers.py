"""Training and validation loaders that both keep their augmenting workers, with one run_epoch() for both."""

import csv
import random

import numpy as np
import torch
from common import blobs
from torch import nn
from torch.utils import data

CONFIG = {"epochs": 4, "batch_size": 10, "workers": 2, "lr": 0.05, "seed": 21}


class Jittered(data.Dataset):
    def __init__(self, x, y, noise):
        self.x, self.y, self.noise = x.numpy(), y, noise

    def __len__(self):
        return len(self.y)

    def __getitem__(self, i):
        row = self.x[i] + np.random.normal(0, self.noise, 8).astype(np.float32)
        row[random.randrange(8)] = 0
        return torch.from_numpy(row) * (0.9 + 0.2 * torch.rand(())), self.y[i]


def seed_worker(worker_id):
    seed = torch.initial_seed() % 2**32
    np.random.seed(seed)
    random.seed(seed)


def run_epoch(model, loader, optimizer=None):
    training = optimizer is not None
    model.train(training)
    total = 0.0
    with torch.set_grad_enabled(training):
        for x, y in loader:
            loss = nn.functional.cross_entropy(model(x), y)
            if training:
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
            total += loss.item()
    return total / len(loader)


def main():
    torch.manual_seed(CONFIG["seed"])
    options = dict(num_workers=CONFIG["workers"], persistent_workers=True, worker_init_fn=seed_worker)
    train_loader = data.DataLoader(Jittered(*blobs(130), 0.3), CONFIG["batch_size"], shuffle=True, **options)
    val_loader = data.DataLoader(Jittered(*blobs(30, seed=1), 0.1), CONFIG["batch_size"], **options)
    model = nn.Sequential(nn.Linear(8, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Dropout(0.2), nn.Linear(16, 3))
    optimizer = torch.optim.SGD(model.parameters(), lr=CONFIG["lr"], momentum=0.9)
    with open("results.csv", "w", newline="") as f:
        writer = csv.DictWriter(f, ["epoch", "train", "val"])
        writer.writeheader()
        for epoch in range(CONFIG["epochs"]):
            train_loss = run_epoch(model, train_loader, optimizer)
            writer.writerow({"epoch": epoch, "train": train_loss, "val": run_epoch(model, val_loader)})
            f.flush()
    torch.save(model.state_dict(), "final.pt")


if __name__ == "__main__":
    main()

"""A dataclass config and callbacks handed to a Trainer class that lives in another module."""

import csv
from dataclasses import dataclass

import torch
from common import blobs
from own_trainer import Trainer
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


@dataclass
class Config:
    epochs: int = 5
    batch_size: int = 12
    hidden: int = 24
    lr: float = 0.01
    seed: int = 7


class CsvLogger:
    def on_fit_start(self, trainer):
        with open("metrics.csv", "w", newline="") as f:
            csv.writer(f).writerow(["epoch", "step", "train_loss", "val_loss"])

    def on_epoch_end(self, trainer):
        with open("metrics.csv", "a", newline="") as f:
            csv.writer(f).writerow([trainer.epoch, trainer.global_step, *(m.mean for m in trainer.meters.values())])


class KeepBest:
    best = None

    def on_epoch_end(self, trainer):
        loss = trainer.meters["val_loss"].mean
        if self.best is None or loss < self.best:
            self.best = loss
            torch.save(trainer.model.state_dict(), "best.pt")


class DecayLr:
    def on_batch_end(self, trainer):
        for group in trainer.optimizer.param_groups:
            group["lr"] *= 0.98


def main(cfg):
    torch.manual_seed(cfg.seed)
    model = nn.Sequential(nn.Linear(8, cfg.hidden), nn.ReLU(), nn.Dropout(0.3), nn.Linear(cfg.hidden, 3))
    optimizer = torch.optim.Adam(model.parameters(), lr=cfg.lr)
    trainer = Trainer(model, nn.CrossEntropyLoss(), optimizer, [CsvLogger(), KeepBest(), DecayLr()])
    train_loader = DataLoader(TensorDataset(*blobs(128)), cfg.batch_size, shuffle=True)
    trainer.fit(train_loader, DataLoader(TensorDataset(*blobs(40, seed=1)), 20), cfg.epochs)
    torch.save(trainer.model.state_dict(), "final.pt")


if __name__ == "__main__":
    main(Config())

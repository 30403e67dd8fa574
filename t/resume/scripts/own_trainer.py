"""A home-made Trainer class with meters and callbacks, imported by trainer_class.py."""

from collections import defaultdict

import torch


class Meter:
    def __init__(self):
        self.total = 0.0
        self.count = 0

    def update(self, value, n=1):
        self.total += value * n
        self.count += n

    @property
    def mean(self):
        return self.total / self.count


class Trainer:
    def __init__(self, model, criterion, optimizer, callbacks=()):
        self.model = model
        self.criterion = criterion
        self.optimizer = optimizer
        self.callbacks = list(callbacks)
        self.meters = defaultdict(Meter)
        self.epoch = 0
        self.global_step = 0

    def fire(self, event):
        for callback in self.callbacks:
            if hasattr(callback, event):
                getattr(callback, event)(self)

    def fit(self, train_loader, val_loader, epochs):
        self.fire("on_fit_start")
        for self.epoch in range(epochs):  # noqa: B020
            self.meters.clear()
            self.train_epoch(train_loader)
            self.validate(val_loader)
            self.fire("on_epoch_end")

    def train_epoch(self, loader):
        self.model.train()
        for batch in loader:
            self.meters["train_loss"].update(self.train_step(*batch), len(batch[0]))
            self.global_step += 1
            self.fire("on_batch_end")

    def train_step(self, inputs, targets):
        loss = self.criterion(self.model(inputs), targets)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return loss.item()

    @torch.no_grad()
    def validate(self, loader):
        self.model.eval()
        for inputs, targets in loader:
            self.meters["val_loss"].update(self.criterion(self.model(inputs), targets).item(), len(inputs))

"""A class that trains a recurrent regressor, with a hand-written loss and one cycle."""

import copy

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Forecaster(nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn = nn.GRU(3, 16, batch_first=True)
        self.drop = nn.Dropout(0.1)
        self.fc = nn.Linear(16, 1)

    def forward(self, x):
        states, _ = self.rnn(x)
        return self.fc(self.drop(states[:, -1]))


class Meter:
    def __init__(self):
        self.sum, self.count = 0, 0

    def add(self, value):
        self.sum += value
        self.count += 1


class Trainer:
    def __init__(self, model, loader, held_out):
        self.model, self.loader, self.held_out = model, loader, held_out
        self.optimizer = torch.optim.AdamW(model.parameters(), lr=2e-5)
        self.scheduler = torch.optim.lr_scheduler.OneCycleLR(self.optimizer, 2e-5, total_steps=3 * len(loader))
        self.scaler = torch.amp.GradScaler("cpu")

    def epoch(self):
        self.model.train()
        meter = Meter()
        for x, y in self.loader:
            self.optimizer.zero_grad()
            loss = ((self.model(x).squeeze(1) - y) ** 2).mean()
            self.scaler.scale(loss).backward()
            self.scaler.unscale_(self.optimizer)
            nn.utils.clip_grad_value_(self.model.parameters(), 0.05)
            self.scaler.step(self.optimizer)
            self.scaler.update()
            self.scheduler.step()
            meter.add(loss.item())

    @torch.no_grad()
    def validate(self):
        self.model.eval()
        return sum(nn.functional.mse_loss(self.model(x)[:, 0].float(), y).item() for x, y in self.held_out)

    def fit(self):
        for _epoch in range(3):
            self.epoch()
            print(f"validation mse: {self.validate():.6f}")
            self.best_model = copy.deepcopy(self.model.state_dict())

    def restore(self):
        self.model.load_state_dict(self.best_model)


torch.manual_seed(0)
series = torch.randn(900, 6, 3)
targets = series[:, -2:, 0].sum(1)
train_data = TensorDataset(series[:800], targets[:800])
val_data = TensorDataset(series[800:], targets[800:])
model = Forecaster()
model.rnn.load_state_dict(nn.GRU(3, 16).state_dict(), strict=False)
trainer = Trainer(model, DataLoader(train_data, 32, shuffle=True), DataLoader(val_data, 50))
trainer.fit()
trainer.restore()

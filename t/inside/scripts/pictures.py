"""Classifies normalised images by their colour. Update 40 has one broken image, and update 60 may fail."""

import os
import sys
import time

import torch
from torch import nn

classes = ["red", "green", "bl\x1b[31mue"]


class Normalize:
    mean, std = (0.5, 0.4, 0.3), (0.2, 0.2, 0.2)

    def __call__(self, images):
        return (images - torch.tensor(self.mean)[:, None, None]) / torch.tensor(self.std)[:, None, None]


class Head(nn.Module):
    def forward(self, x, offset):
        return x + (x.abs() + offset).log() * 0.01  # <- nan


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.head = nn.Sequential(nn.Flatten(), nn.Linear(3 * 16 * 16, 3)), Head()

    def forward(self, images, offset):
        return self.head(self.body(images), offset)


def train(model, normalize):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
    for step in range(1, 81):
        labels = torch.arange(6) % 3
        images = torch.zeros(6, 3, 16, 16)
        images[torch.arange(6), labels, :, :8] = 1
        if step == 40:
            images[4] = images[3] * 30
        loss = nn.functional.cross_entropy(
            model(normalize(images), -1e9 if step == 60 and "nan" in sys.argv else 1), labels
        )
        if step == 60 and "crash" in sys.argv:
            print({}["missing"])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        while step == 1 and os.path.exists("hold"):
            time.sleep(0.01)
    print(f"ended with {model.body[1].bias.tolist()} {torch.rand(1).item()}")


torch.manual_seed(0)
train(Net(), Normalize())

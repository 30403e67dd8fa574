"""A Dataset that augments with torch, NumPy and random in two workers, with a log on the console and in a file."""

import logging
import random

import numpy as np
import torch
from common import stripes
from torch import nn
from torch.utils.data import DataLoader, Dataset

log = logging.getLogger("train")


class AugmentedImages(Dataset):
    def __init__(self, n):
        self.images, self.labels = stripes(n)

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, index):
        image = self.images[index]
        if random.random() < 0.5:
            image = image.flip(-1)
        image = image * float(np.random.uniform(0.8, 1.2))
        return image + 0.1 * torch.randn_like(image), self.labels[index]


def seed_everything(seed):
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def train_one_epoch(model, loader, optimizer):
    losses = []
    for images, labels in loader:
        loss = nn.functional.cross_entropy(model(images), labels, label_smoothing=0.1)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return float(np.mean(losses))


if __name__ == "__main__":
    log.setLevel(logging.INFO)
    log.addHandler(logging.StreamHandler())
    log.addHandler(logging.FileHandler("train.log"))
    seed_everything(123)
    loader = DataLoader(AugmentedImages(120), batch_size=8, shuffle=True, num_workers=2)
    model = nn.Sequential(nn.Conv2d(1, 6, 3, 2), nn.ReLU(), nn.Dropout2d(0.1), nn.Flatten(), nn.Linear(54, 4))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    log.info("training on %d images", len(loader.dataset))
    for epoch in range(3):
        log.info("epoch %d: loss %r", epoch + 1, train_one_epoch(model, loader, optimizer))
    torch.save(model.state_dict(), "final.pt")

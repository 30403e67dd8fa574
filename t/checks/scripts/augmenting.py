"""Workers that add noise to images, and a DistributedSampler of one rank."""

import numpy as np
import torch
from data import pictures
from torch import nn
from torch.utils.data import DataLoader, Dataset, DistributedSampler


class Noisy(Dataset):
    def __init__(self):
        self.pixels, self.labels = pictures(480)
        self.noise = np.random

    def __len__(self):
        return 480

    def __getitem__(self, row):
        image = self.pixels[row].float() / 255
        return image + float(self.noise.random()) * image * 0.01, self.labels[row]


torch.manual_seed(0)
dataset = Noisy()
sampler = DistributedSampler(dataset, num_replicas=1, rank=0)
loader = DataLoader(dataset, 24, sampler=sampler, num_workers=2)
model = nn.Sequential(nn.Conv2d(1, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(400, 4))
optimizer = torch.optim.SGD(model.parameters(), 0.01)
for epoch in range(2):
    sampler.set_epoch(epoch)
    for x, y in loader:
        loss = nn.functional.cross_entropy(model(x), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print("loss", loss.item())

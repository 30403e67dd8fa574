"""The script of docs/tutorial.md: a small classifier of two spirals, with one mistake in it."""

import argparse
import math

import torch
from torch import nn

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=1e-3)
parser.add_argument("--epochs", type=int, default=400)
args = parser.parse_args()

torch.manual_seed(0)
labels = torch.randint(2, (5000,))
radius = torch.rand(5000)
angle = 9 * radius + math.pi * labels + 0.7 * torch.randn(5000)
points = 3 * radius[:, None] * torch.stack([angle.cos(), angle.sin()], dim=1)

model = nn.Sequential(nn.Linear(2, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 2))
optimizer = torch.optim.Adam(model.parameters(), lr=args.lr)

for epoch in range(args.epochs):
    model.train()
    for rows in torch.randperm(4000).split(64):
        loss = nn.functional.cross_entropy(model(points[rows]), labels[rows])
        loss.backward()
        optimizer.step()
    model.eval()
    with torch.no_grad():
        accuracy = (model(points[4000:]).argmax(dim=1) == labels[4000:]).float().mean()
    print(f"epoch {epoch + 1}: val accuracy {accuracy:.4f}")

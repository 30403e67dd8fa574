"""A network with one residual block."""

from torch import nn


class ResidualNet(nn.Module):
    def __init__(self, features, width=16):
        super().__init__()
        self.stem = nn.Linear(features, width)
        self.block = nn.Sequential(nn.BatchNorm1d(width), nn.SiLU(), nn.Dropout(0.1), nn.Linear(width, width))
        self.head = nn.Linear(width, 1)

    def forward(self, x):
        x = self.stem(x)
        return self.head(x + self.block(x)).squeeze(1)

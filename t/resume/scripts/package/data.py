"""Batches that are dictionaries, from a loader with a generator of its own."""

import torch
from torch.utils.data import DataLoader

FEATURES = 5


def make_loader(seed):
    generator = torch.Generator().manual_seed(seed)
    rows = torch.randn(200, FEATURES, generator=generator)
    examples = [{"features": row, "target": row[0] * row[1] + row[2]} for row in rows]
    return DataLoader(examples, batch_size=16, shuffle=True, drop_last=True, generator=generator)

"""A streaming IterableDataset with a shuffle buffer and its own generator, logged as JSON lines."""

import json
import random

import torch
from common import waves
from torch import nn
from torch.utils.data import DataLoader, IterableDataset


class ShardStream(IterableDataset):
    def __init__(self, shards, buffer_size, seed):
        self.shards = list(shards)
        self.buffer_size = buffer_size
        self.rng = random.Random(seed)

    def records(self):
        self.rng.shuffle(self.shards)
        for shard in self.shards:
            x, y = waves(35, seed=shard)
            for i in range(len(x)):
                yield x[i], y[i]

    def __iter__(self):
        buffer = []
        for record in self.records():
            buffer.append(record)
            if len(buffer) >= self.buffer_size:
                yield buffer.pop(self.rng.randrange(len(buffer)))
        self.rng.shuffle(buffer)
        yield from buffer


def main():
    torch.manual_seed(9)
    loader = DataLoader(ShardStream(range(4), buffer_size=25, seed=9), batch_size=10)
    model = nn.Sequential(nn.Linear(4, 16), nn.LayerNorm(16), nn.GELU(), nn.Dropout(0.1), nn.Linear(16, 1))
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2)
    seen = 0
    with open("metrics.jsonl", "w", buffering=1) as metrics:
        for epoch in range(4):
            for step, (x, y) in enumerate(loader, start=1):
                loss = nn.functional.mse_loss(model(x), y)
                loss.backward()
                optimizer.step()
                optimizer.zero_grad()
                seen += len(x)
                metrics.write(json.dumps({"epoch": epoch, "step": step, "seen": seen, "loss": loss.item()}) + "\n")
    torch.save(model.state_dict(), "final.pt")


if __name__ == "__main__":
    main()

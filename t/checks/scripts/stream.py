"""A stream in its own order, which must not be shuffled, shared out among two workers."""

import torch
from data import blobs
from torch import nn
from torch.utils.data import DataLoader, IterableDataset, get_worker_info


class Readings(IterableDataset):
    def __iter__(self):
        worker = get_worker_info()
        rows = list(zip(*blobs(600), strict=True))
        yield from rows[worker.id :: worker.num_workers]


torch.manual_seed(0)
model = nn.Linear(8, 3)
optimizer = torch.optim.SGD(model.parameters(), 0.01)
for x, y in DataLoader(Readings(), 20, num_workers=2):
    loss = nn.functional.cross_entropy(model(x), y)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print("loss", loss.item())

"""Ranks that draw their own batches with no DataLoader, and accumulate under no_sync, for torchrun."""

import torch
import torch.distributed as dist
import torch.nn.functional as F
from data import blobs
from torch import nn

dist.init_process_group("gloo")
torch.manual_seed(dist.get_rank())
x, y = blobs(640)
model = nn.parallel.DistributedDataParallel(nn.Linear(8, 3))
optimizer = torch.optim.Adam(model.parameters(), 0.01)
for _step in range(40):
    for last in (False, True):
        model.require_backward_grad_sync = last
        rows = torch.randint(640, (16,))
        F.cross_entropy(model(x[rows]), y[rows]).backward()
    optimizer.step()
    optimizer.zero_grad()
dist.destroy_process_group()

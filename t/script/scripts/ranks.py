"""DistributedDataParallel over Gloo. Each rank writes a checksum of its weights after every update."""

import hashlib
import itertools
import os
import sys

import torch
import torch.distributed as dist
from torch import nn

dist.init_process_group("gloo")
rank = dist.get_rank()
torch.manual_seed(rank)
model = nn.parallel.DistributedDataParallel(nn.Sequential(nn.Linear(8, 16), nn.Tanh(), nn.Linear(16, 1)))
optimizer = torch.optim.AdamW(model.parameters(), lr=0.001)
with open(f"rank{rank}.txt", "w", buffering=1) as file:
    for step in itertools.count(1):
        x = torch.randn(16, 8)
        loss = nn.functional.mse_loss(model(x), x[:, :1] * x[:, 1:2])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        weights = nn.utils.parameters_to_vector(model.parameters()).detach()
        print(step, hashlib.md5(weights.numpy().tobytes()).hexdigest(), file=file)
        done = torch.tensor(step == int(sys.argv[1]) or os.path.exists("enough"))
        dist.broadcast(done, 0)
        if done:
            break
dist.destroy_process_group()

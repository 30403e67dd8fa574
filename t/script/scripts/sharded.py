"""`sharded.py KIND [EPOCHS]` trains one model on the same batches: whole in one process, or sharded over two ranks.

KIND is single, fsdp2, fsdp, flat or zero. `single` writes each update's gradient norms, and the others their weights.
"""

import sys

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard
from torch.distributed.optim import ZeroRedundancyOptimizer

kind, epochs = sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 4
torch.manual_seed(0)
model = nn.Sequential(nn.Linear(8, 15), nn.Tanh(), nn.Linear(15, 9), nn.Tanh(), nn.Linear(9, 3))
rank, ranks = 0, 1
if kind != "single":
    dist.init_process_group("gloo")
    rank, ranks = dist.get_rank(), dist.get_world_size()
if kind == "fsdp2":
    mesh = dist.device_mesh.init_device_mesh("cpu", (ranks,))
    for part in model[0], model[2], model:
        fully_shard(part, mesh=mesh)
elif kind in ("fsdp", "flat"):
    model = FullyShardedDataParallel(model, device_id=torch.device("cpu"), use_orig_params=kind == "fsdp")
elif kind == "zero":
    model = nn.parallel.DistributedDataParallel(model)
if kind == "zero":
    optimizer = ZeroRedundancyOptimizer(model.parameters(), torch.optim.AdamW, lr=0.01)
else:
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.8)

points = torch.randn(240, 8)
labels = points[:, :3].argmax(1)
step = 0
with open(f"rank{rank}.txt", "w", buffering=1) as log:
    for _ in range(epochs):
        for rows in torch.randperm(240).split(20):
            own = rows[rank::ranks]
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(points[own]), labels[own]).backward()
            step += 1
            if kind == "single":
                layers = [torch.cat([each.grad.flatten() for each in layer.parameters()]) for layer in model[::2]]
                print(step, torch.cat(layers).norm().item(), layers[1].norm().item(), sep=",", file=log)
            optimizer.step()
            if kind != "single":
                parts = [getattr(each, "_local_tensor", each) for each in model.parameters()]
                print(step, sum(each.double().abs().sum().item() for each in parts), file=log)
        scheduler.step()
if kind == "single":
    torch.save(model.state_dict(), "single.pt")
else:
    dist.destroy_process_group()

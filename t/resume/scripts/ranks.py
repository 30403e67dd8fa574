"""DistributedDataParallel over gloo for `torchrun --nproc-per-node 2`, where rank 0 writes the files."""

import torch
import torch.distributed as dist
from common import blobs
from torch import nn
from torch.nn.parallel import DistributedDataParallel as DDP
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

BASE_SEED = 100
NUM_EPOCHS = 4


def train(rank, world_size):
    torch.manual_seed(BASE_SEED + rank)
    dataset = TensorDataset(*blobs(240))
    sampler = DistributedSampler(dataset, seed=BASE_SEED)
    loader = DataLoader(dataset, batch_size=10, sampler=sampler)
    model = DDP(nn.Sequential(nn.Linear(8, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Dropout(0.25), nn.Linear(16, 3)))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.02 * world_size, momentum=0.9, weight_decay=1e-4)
    scheduler = torch.optim.lr_scheduler.MultiStepLR(optimizer, milestones=[2, 3], gamma=0.3)

    for epoch in range(NUM_EPOCHS):
        sampler.set_epoch(epoch)
        stats = torch.zeros(2)
        for x, y in loader:
            loss = nn.functional.cross_entropy(model(x + 0.05 * torch.randn_like(x)), y)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            stats[0] += loss.item() * len(y)
            stats[1] += len(y)
        scheduler.step()
        dist.all_reduce(stats)
        if rank == 0:
            with open("log.txt", "a") as f:
                f.write(f"epoch {epoch} loss {(stats[0] / stats[1]).item()!r}\n")
            torch.save(model.module.state_dict(), f"epoch{epoch}.pt")
        dist.barrier()

    if rank == 0:
        torch.save(model.module.state_dict(), "final.pt")


if __name__ == "__main__":
    dist.init_process_group("gloo")
    train(dist.get_rank(), dist.get_world_size())
    dist.destroy_process_group()

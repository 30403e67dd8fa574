"""slow.py CASE [SECONDS]: a training that loses its time to one cause. The line to be named ends in `# <- CASE`.

It writes the seconds that its own clock has given each phase to clock.json, counting from the first update.
"""

import contextlib
import json
import os
import pickle
import sys
import time
from collections import Counter

import torch
import torch.distributed as dist
from torch import nn
from torch.utils.data import DataLoader, Dataset

CASE, SECONDS = sys.argv[1], float(sys.argv[2]) if len(sys.argv) > 2 else 15
RANK = int(os.environ.get("RANK", 0))
clock = Counter()


@contextlib.contextmanager
def timed(phase):
    began = time.perf_counter()
    yield
    clock[phase] += time.perf_counter() - began


def sharpen(row):
    time.sleep(0.004)  # <- transform worker-transform
    return row


def count_up(row):
    total = sum(number * number for number in range(20_000))  # <- python-transform
    return row + 0 * total


def join(rows):
    time.sleep(0.03 if CASE == "collate" else 0)  # <- collate
    return torch.stack([x for x, _ in rows]), torch.tensor([y for _, y in rows])


class Rows(Dataset):
    def __init__(self, count):
        self.x = torch.randn(count, 16)

    def __len__(self):
        return len(self.x)

    def __getitem__(self, index):
        row = self.x[index]
        if CASE == "disk":
            with open(__file__, "rb") as file:
                file.read(), time.sleep(0.004)  # <- disk
        if CASE == "no-workers":  # no one line stands out
            time.sleep(0.0006)
            time.sleep(0.0006)
            time.sleep(0.0006)
            time.sleep(0.0006)
            time.sleep(0.0006)
            time.sleep(0.0006)
            time.sleep(0.0006)
            time.sleep(0.0006)
        if CASE == "straggler-data" and RANK == 1:
            time.sleep(0.004)  # <- straggler-data
        row = sharpen(row) if CASE in ("transform", "worker-transform") else row
        row = count_up(row) if CASE == "python-transform" else row
        return row, int(row[0] > 0)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 2))

    def forward(self, x):
        time.sleep(0.006)
        if CASE == "straggler-model" and RANK == 1:
            time.sleep(0.03)  # <- straggler-model
        return self.layers(x)


class Heavy:
    def __reduce__(self):
        time.sleep(0.05)  # <- pickle
        return dict, ()


def get_batch():
    time.sleep(0.03)  # <- by-hand
    x = torch.randn(8, 16)
    return x, (x[:, 0] > 0).long()


def draw_curves():
    time.sleep(0.03)  # <- logging


def evaluate():
    model.eval()
    with torch.no_grad():
        accuracy = sum((model(x).argmax(1) == y).float().mean() for x, y in held_out) / len(held_out)
    model.train()
    return accuracy


def batches():
    while True:
        yield from (get_batch() for _ in range(100)) if CASE == "by-hand" else loader


torch.manual_seed(RANK)
model = Net()
if "RANK" in os.environ:
    dist.init_process_group("gloo")
    model = nn.parallel.DistributedDataParallel(model)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
workers = 2 if CASE in ("worker-transform", "worker-start") else 0
rows, start = Rows(32 if CASE == "worker-start" else 4000), lambda _: time.sleep(0.3 * (CASE == "worker-start"))
options = {"num_workers": workers, "collate_fn": join, "worker_init_fn": start}
loader = DataLoader(rows, 8, shuffle=True, **options)  # <- no-workers worker-start
held_out = DataLoader(Rows(80), 8)
source, is_over = batches(), torch.zeros(1)
for step in range(1, 1_000_000):
    with timed("data"):
        x, y = next(source)
    with timed("forward"):
        loss = nn.functional.cross_entropy(model(x), y)
    with timed("backward"):
        loss.backward()
    with timed("optimizer"):
        optimizer.step()
        optimizer.zero_grad()
    if CASE == "validation" and step % 5 == 0:
        with timed("validation"):
            accuracy = evaluate()  # <- validation
    with timed("saving"):
        if CASE == "saving" and step % 2 == 0:
            torch.save([model.state_dict(), Heavy()], "model.pt")  # <- saving
        if CASE == "pickle":
            pickle.dumps(Heavy())
    with timed("other"):
        if CASE == "logging":
            draw_curves()
    if step == 1:
        clock.clear()
    is_over[0] = sum(clock.values()) > SECONDS or os.path.exists("end") if step % 10 == 0 else 0
    if dist.is_initialized() and step % 10 == 0:
        dist.broadcast(is_over, 0)
    if is_over:
        break
if RANK == 0:
    with open("clock.json", "w") as file:
        json.dump({phase: seconds / sum(clock.values()) for phase, seconds in clock.items()}, file)

"""silent.py CASE [SECONDS]: makes quick updates, and then falls silent.

A case with a line that ends in `# <- CASE` hangs there. The others are healthy, and are silent for that many seconds.
"""

import multiprocessing
import os
import queue
import signal
import sys
import threading
import time

import torch
import torch.distributed as dist
from torch import nn
from torch.utils.data import DataLoader, Dataset

CASE, SECONDS = sys.argv[1], float(sys.argv[2]) if len(sys.argv) > 2 else 70
RANK, TROUBLE_AT = int(os.environ.get("RANK", 0)), 30


class Rows(Dataset):
    def __len__(self):
        return 200

    def __getitem__(self, index):
        if CASE == "stuck-worker" and index == 4 * TROUBLE_AT:
            threading.Event().wait()  # <- stuck-worker
        if CASE == "first-batch" and index == 0:
            time.sleep(SECONDS)
        return torch.full((4,), index / 200)


def produce(results):
    os.kill(os.getpid(), signal.SIGKILL)


def validate():
    model.eval()
    with torch.no_grad():
        model(torch.ones(1, 4))
        time.sleep(SECONDS)
    model.train()


def build_kernels():
    deadline = time.monotonic() + SECONDS
    while time.monotonic() < deadline:
        pass


def fall_silent():
    if CASE == "queue":
        queue.Queue().get()  # <- queue
    elif CASE == "dead-worker":
        results = multiprocessing.get_context("fork").Queue()
        multiprocessing.get_context("fork").Process(target=produce, args=(results,)).start()
        results.get()  # <- dead-worker
    elif CASE == "lock":
        lock = threading.Lock()
        with lock:
            lock.acquire()  # <- lock
    elif CASE == "input":
        input("Go on? ")  # <- input
    elif CASE == "polling":
        while not os.path.exists("ready"):
            time.sleep(0.1)  # <- polling
    elif CASE == "collectives":
        if RANK == 1:
            dist.all_reduce(torch.ones(1))  # <- collectives
        dist.barrier()
        dist.recv(torch.ones(1))
    elif CASE == "one-rank" and RANK == 1:
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        queue.Queue().get()  # <- one-rank
    elif CASE == "validation":
        validate()


model = nn.Linear(4, 1)
if "RANK" in os.environ:
    dist.init_process_group("gloo")
    model = nn.parallel.DistributedDataParallel(model)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
loader = DataLoader(Rows(), 4, num_workers=1 if CASE in ("stuck-worker", "first-batch") else 0)
for epoch in range(2):
    for step, x in enumerate(loader):
        if (epoch, step) == (0, 0) and CASE == "compiling":
            build_kernels()
        optimizer.zero_grad()
        model(x).square().mean().backward()
        optimizer.step()
        if (epoch, step + 1) == (0, TROUBLE_AT):
            fall_silent()

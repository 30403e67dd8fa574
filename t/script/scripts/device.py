"""Has the agent treat the CPU as a GPU, whose copies arrive late, and fails if it waits for one."""

import sys

import torch
from torch.overrides import TorchFunctionMode

fetch = sys.modules["stoker_agent.fetch"]
waits, losses = [], []


class Copied(torch.Tensor):
    """On the host, so it may be read."""


class Event:
    queries = 0

    def query(self):
        self.queries += 1
        return self.queries > 3

    def synchronize(self):
        waits.append("synchronize")
        self.queries = 3


class NoteReads(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        reads = function.__name__ in ("item", "tolist", "cpu", "numpy", "__float__", "__bool__", "__int__")
        if reads and not isinstance(args[0], Copied):
            waits.append(function.__name__)
        return function(*args, **(kwargs or {}))


fetch.is_deferred = lambda tensor: True
fetch.start_copy = lambda tensor: (tensor.as_subclass(Copied), Event())
fetch.BATCH_SECONDS = 0.005

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.ReLU(), torch.nn.Linear(8, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
with NoteReads():
    for _ in range(300):
        x = torch.randn(8, 4)
        loss = (model(x) - x[:, :1]).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
assert not waits, waits
for step, loss in enumerate(losses, 1):
    print(f"{step},{loss.item()}")

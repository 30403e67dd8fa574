"""Runs the agent in this process, against a stand-in for the host. Each test gets a new agent and a clean torch."""

import gc
import json
import os
import sys
from collections import deque
from importlib import import_module
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.nn.modules import module as module_hooks
from torch.optim.optimizer import _global_optimizer_post_hooks, _global_optimizer_pre_hooks

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "engine/script/agent"))
import_module("torch._dynamo")
torch.set_num_threads(1)
gc.freeze()  # the agent searches all objects for the model, and this keeps torch's own out of that


def pytest_unconfigure():
    gc.unfreeze()


class Host:
    """Stands in for the agent's Link. It keeps what the agent sends, and answers each barrier at once."""

    def __init__(self):
        self.pid = os.getpid()
        self.messages = []
        self.step = 0
        self.histograms_every = 0
        self.skips_nonfinite = False
        self._inbox = deque()
        self._commands = []

    def __getattr__(self, name):
        """The modules of the agent's core: host.events, host.fetch."""
        return sys.modules["stoker_agent.core." + name]

    def command(self, *commands):
        """Has the commands carried out at a barrier after the next update."""
        self._commands += commands
        self._inbox.append({"do": "barrier_at", "step": self.step + 1})

    def sent(self, key):
        return [message for message in self.messages if key in message]

    def values(self, key):
        return [message[key] for message in self.sent(key)]

    def send(self, message, is_report=False):
        message = json.loads(json.dumps(message))
        self.messages.append(message)
        if "hello" in message:
            start = {"step": self.step, "monitor": "", "histograms_exact": True}
            self._inbox.append({"do": "start", "histograms_every": self.histograms_every, **start})
        if "waiting" in message:
            commands, self._commands = ([], self._commands) if "offer" in message else (self._commands, [])
            go = {"do": "go", "skip": "nonfinite" in message and self.skips_nonfinite}
            self._inbox.extend({"barrier": message["waiting"], **each} for each in [*commands, go])

    def show_step(self, rank, step):
        self.step = step

    def heartbeat(self, rank):
        return [0]

    def poll(self):
        return self._inbox.popleft() if self._inbox else None

    def receive(self, seconds=None):
        return self._inbox.popleft()

    def close(self):
        pass


@pytest.fixture
def host(monkeypatch, tmp_path_factory):
    # The agent is compiled once, and not into the source tree.
    before = sys.pycache_prefix, sys.dont_write_bytecode
    sys.pycache_prefix, sys.dont_write_bytecode = str(tmp_path_factory.getbasetemp() / "bytecode"), False
    for name in [name for name in sys.modules if name.startswith("stoker_agent")]:
        del sys.modules[name]
    stand_in = Host()
    core = import_module("stoker_agent.core.agent")
    patching = import_module("stoker_agent.core.patching")
    core.Link = lambda: stand_in
    stand_in.agent = core.agent
    patching.replace = monkeypatch.setattr
    patching.hide_from_compiler(torch._dynamo)
    import_module("stoker_agent.pytorch").install(torch)
    sys.pycache_prefix, sys.dont_write_bytecode = before
    yield stand_in
    core.agent.switch_off()
    for hooks in (_global_optimizer_pre_hooks, _global_optimizer_post_hooks, module_hooks._global_forward_hooks):
        hooks.clear()


class Training:
    """A small regression, with the parts of an update as methods."""

    def __init__(self):
        torch.manual_seed(0)
        self.model = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Tanh(), nn.Linear(8, 1))
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=0.01)
        self.x = torch.randn(16, 4)

    def loss(self):
        return (self.model(self.x) - self.x[:, :1]).square().mean()

    def update(self, count=1):
        for _ in range(count):
            self.optimizer.zero_grad()
            loss = self.loss()
            loss.backward()
            self.optimizer.step()
        return loss.item()


@pytest.fixture
def training(host):
    return Training()


@pytest.fixture
def emulated_device(host):
    """Has the agent treat the CPU as a GPU whose copies arrive late. Lists each read that would have waited."""
    waits = []

    class Copied(torch.Tensor):
        """A tensor that has reached the host, and so may be read."""

    class CopyEvent:
        queries = 0

        def query(self):
            self.queries += 1
            return self.queries > 3

        def synchronize(self):
            waits.append("synchronize")
            self.queries = 3

    class NoteReads(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            reads = ("item", "tolist", "cpu", "numpy", "equal", "__float__", "__bool__", "__int__")
            if function.__name__ in reads and not isinstance(args[0], Copied):
                waits.append(function.__name__)
            return function(*args, **(kwargs or {}))

    host.fetch.is_deferred = lambda tensor: True
    host.fetch.start_copy = lambda tensor: (tensor.as_subclass(Copied), CopyEvent())
    host.fetch.BATCH_SECONDS = 0
    mode = NoteReads()
    mode.waits = waits
    return mode

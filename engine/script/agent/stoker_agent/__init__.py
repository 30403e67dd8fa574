"""The part of `stoker run` that lives inside the user's script. docs/agent.md explains the design.

It uses the standard library alone, and imports little until the script imports one of the libraries
below. Then it adds its hooks to that library. It has a thread only for the few seconds of a profile.

    core/      the connection, barriers, the table of commands, events and subscribers
    pytorch/   the hooks: they count updates, set the learning rate, and emit the events
    loops/     Trainer, Lightning, and the metric loggers
    measure/   subscribers: the loss, the gradient's norm, samples of the layers
    state/     subscribers: what goes into checkpoints, and when
    resume/    saving all of a plain loop's state, and bringing a new process back to it
    distributed/  sharded models and optimizers, and ranks on other machines
    checks/    subscribers: one function for each mistake that a script can make
    provenance/  subscribers: the code, packages and arguments that make the run
    timing/    subscribers: where the time goes; and the profiler
    inside/    looking inside: the batch, the Python prompt, the memory, and the origin of a non-finite value
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

# A library's module, and the agent's module and function that hook it.
HOOKS = [
    ("argparse", "provenance", "install_argparse"),
    ("torch", "pytorch", "install"),
    ("torch._dynamo", "core.patching", "hide_from_compiler"),
    ("torch.distributed.fsdp.fully_sharded_data_parallel", "pytorch.hooks", "flat_clipping"),
    ("safetensors.torch", "pytorch.hooks", "safetensors_saving"),
    ("transformers.trainer", "loops.hf_trainer", "install"),
    ("lightning.pytorch.trainer.trainer", "loops.lightning_trainer", "install"),
    ("pytorch_lightning.trainer.trainer", "loops.lightning_trainer", "install"),
    ("torch.utils.tensorboard.writer", "loops.loggers", "install_tensorboard"),
    ("tensorboardX.writer", "loops.loggers", "install_tensorboard"),
    ("wandb.sdk.wandb_run", "loops.loggers", "install_wandb"),
]
# Steering needs these modules' hooks. If any other cannot be installed, the agent goes on without it.
ESSENTIAL = ("pytorch", "core.patching")

# A process with another id is a fork, such as a DataLoader's worker.
FIRST_PID = os.getpid()


def _hook(name: str, module: ModuleType) -> None:
    from importlib import import_module

    for own, function in [hook[1:] for hook in HOOKS if hook[0] == name]:
        try:
            getattr(import_module(f"{__name__}.{own}"), function)(module)
        except Exception as fault:
            from .core.agent import agent

            if own in ESSENTIAL:
                agent.fail(fault)
            else:
                agent.warn("agent-part-retired", f"Stoker cannot follow {name} ({type(fault).__name__}: {fault})")


class _Loader:
    """Stands in for a module's loader until the module runs, and hooks it afterwards."""

    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        _hook(self._spec.name, module)


class _Finder:
    def __init__(self) -> None:
        self._names = {hook[0] for hook in HOOKS}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self._names:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec: Any = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _Loader(spec)
                return spec
        return None


def watch_imports() -> None:
    from . import resume
    from .core import signals, writes
    from .resume import seeds

    HOOKS.extend([*writes.HOOKS, *seeds.HOOKS])
    sys.meta_path.insert(0, _Finder())
    if os.path.isdir(resume.FOLDER):
        signals.install()
    if os.path.isdir(os.environ.get("STOKER_FILES", "").partition("\n")[0]):
        from . import mirror

        mirror.install()
    resume.start()

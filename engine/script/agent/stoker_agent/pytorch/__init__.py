"""The hooks in PyTorch. They follow the script's optimizers and emit the events of core/events.py."""

from __future__ import annotations

import sys
from importlib import import_module
from types import ModuleType

from .. import resume
from ..core.agent import agent
from ..core.subscribers import Subscriber
from . import hooks, stepping

CHECKS = (
    "gradients",
    "weights",
    "state_dicts",
    "precision",
    "modes",
    "schedule",
    "losses",
    "order",
    "replicas",
    "inputs",
    "language",
    "mixing",
    "memory",
    "baseline",
)
# The modules that subscribe to events. An event reaches them in this order.
SUBSCRIBERS = (
    "state.validations",
    "state.buffers",
    "state.copies",
    "state.saving",
    "measure.losses",
    "measure.gradients",
    "inside.passes",
    "measure.nonfinite",
    "measure.device_guard",
    "measure.layers",
    "measure.shard_layers",
    *(f"checks.{name}" for name in CHECKS),
    "resume.keeper",
    "resume.termination",
    "inside.memory",
    "inside.prompt",
    "provenance",
    "timing.phases",
)


def install(torch: ModuleType) -> None:
    if not hasattr(sys.modules["torch.optim.optimizer"], "register_optimizer_step_pre_hook"):
        agent.switch_off(
            "old-pytorch", f"PyTorch {torch.__version__} has no optimizer hooks; steering needs 2.0 or later"
        )
        return
    stepping.install(torch)
    for source in hooks.SOURCES:
        Subscriber(f"the hook {source.__name__}").run(source, torch)
    for name in (*SUBSCRIBERS, "checks.shortcut") if resume.IS_CHECK else SUBSCRIBERS:
        Subscriber(f"the module {name}").run(import_module, f"..{name}", __name__)
    if agent.is_reporter():
        agent.send({"torch": True})

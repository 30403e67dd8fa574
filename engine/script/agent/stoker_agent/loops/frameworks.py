"""What the callbacks for Trainer and Lightning share."""

from __future__ import annotations

import contextlib
import os
import random
import sys
from collections.abc import Iterator
from typing import Any

from .. import resume
from ..core.agent import agent
from ..core.subscribers import Subscriber


def callback_guard(framework: str) -> Subscriber:
    """If a framework's callback fails, the script is steered as a plain loop is.

    That moves its barriers, so with several ranks the agent switches off instead: the others would wait elsewhere.
    """

    def detach() -> None:
        agent.loop.has_callback = False
        if agent.ranks > 1:
            agent.switch_off("agent-failed", f"the callback in {framework} has failed, so the ranks cannot be steered")

    return Subscriber(f"the callback in {framework}", on_retire=detach)


def take_resume_path() -> str | None:
    """The checkpoint that `stoker resume` goes on from. Only the script's first training gets it."""
    global _resumed
    path = None if _resumed or resume.HAS_RUN_UP else resume.CHECKPOINT
    _resumed = True
    return path or None


_resumed = False


def report_own_checkpoint(file: str) -> None:
    """Tells the host of a checkpoint that the framework has written for the script. A resume may then use it."""
    if agent.rank == 0 and agent.about and not agent.barrier and os.path.isfile(file):
        agent.fetcher.flush()
        agent.send_report({"saved": os.path.abspath(file), "step": agent.step})


@contextlib.contextmanager
def replaced(owner: Any, **values: Any) -> Iterator[None]:
    """Sets attributes for a while."""
    before = {name: getattr(owner, name) for name in values}
    try:
        for name, value in values.items():
            setattr(owner, name, value)
        yield
    finally:
        for name, value in before.items():
            setattr(owner, name, value)


@contextlib.contextmanager
def undisturbed(model: Any) -> Iterator[None]:
    """Puts back the random generators and each module's mode, so that a validation changes no result."""
    torch, numpy = sys.modules["torch"], sys.modules.get("numpy")
    modes = [(module, module.training) for module in model.modules()]
    own, of_numpy = random.getstate(), numpy.random.get_state() if numpy else None
    try:
        with torch.random.fork_rng([torch.cuda.current_device()] if torch.cuda.is_initialized() else []):
            yield
    finally:
        random.setstate(own)
        if numpy:
            numpy.random.set_state(of_numpy)
        for module, training in modes:
            module.training = training

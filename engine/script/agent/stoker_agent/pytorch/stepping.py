"""The hooks around an optimizer's `step`. They apply the user's factor to the learning rate, and call updates.py."""

from __future__ import annotations

import os
import sys
import threading
from types import FrameType, ModuleType
from typing import Any

from ..core import patching, tracebacks
from ..core.agent import agent
from .updates import Step, updates


def is_worker() -> bool:
    """Whether this process is a DataLoader's worker, or another fork of the process that trains."""
    if updates.pid:
        return updates.pid != os.getpid()
    return sys.modules["torch"].utils.data.get_worker_info() is not None


def _steps_underway(thread: int) -> int:
    """How many of torch's wrappers around `step` are on that thread's stack."""
    count = 0
    frame: FrameType | None = sys._getframe() if thread == threading.get_ident() else sys._current_frames().get(thread)
    while frame:
        count += frame.f_code.co_name == "wrapper" and frame.f_globals.get("__name__") == "torch.optim.optimizer"
        frame = frame.f_back
    return count


def _scale_rates(step: Step) -> None:
    factor = agent.rate_factor(step.group.name)
    if factor != 1:
        step.group.scale_rates(factor)


def is_capturing() -> bool:
    cuda = sys.modules["torch"].cuda
    return cuda.is_initialized() and cuda.is_current_stream_capturing()


def _with_closure(closure: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return (args, {**kwargs, "closure": closure}) if "closure" in kwargs else ((args[0], closure, *args[2:]), kwargs)


class Stepping:
    """The two hooks around `step`. An optimizer that wraps another, or calls its parent class's
    step, fires them again inside: only the outermost pair counts."""

    def __init__(self) -> None:
        self.step: Step | None = None
        self.depth = 0
        self.thread = 0  # the one that has called `step`. On CUDA, an inner backward pass runs on another.
        self.in_scaler = False  # an enabled GradScaler's `step` is running
        self.has_stepped = False  # since that began
        self.results: list[Any] = []  # of the closure's first call in this step, which `step` is going to return
        self.throw_away: Any = None  # the optimizer that is stepping in a resumed script's run-up
        self.gradient_ready = patching.Hook(self._gradient_ready)

    def abandon(self) -> None:
        """Forgets a step whose post-hook an exception has skipped."""
        if self.step:
            self.step.group.restore_rates()
        self.step, self.throw_away, self.depth, self.results = None, None, 0, []

    def notice_exception(self) -> None:
        if self.depth and not _steps_underway(self.thread):
            self.abandon()

    def before(self, optimizer: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self.depth and _steps_underway(self.thread) > 1:
            self.depth += 1
            return None
        self.abandon()
        if is_worker():
            return None
        closure = kwargs.get("closure") or (args[1] if len(args) > 1 and callable(args[1]) else None)
        if agent.run_up:
            self.throw_away, self.depth, self.thread, self.has_stepped = optimizer, 1, threading.get_ident(), True
            return closure and _with_closure(self._watch(closure, None, optimizer), args, kwargs)
        if is_capturing():
            agent.switch_off(
                "cuda-graph", "the update is captured in a CUDA graph, which runs no Python: it cannot be steered"
            )
            return None
        group = updates.group_of(optimizer)
        if group is None:
            return None
        step = self.step = Step(group, self.in_scaler)
        self.depth, self.thread, self.has_stepped = 1, threading.get_ident(), True
        if closure is None:
            self.gradient_ready.call(step, optimizer)
            return None
        _scale_rates(step)
        return _with_closure(self._watch(closure, step, optimizer), args, kwargs)

    def _watch(self, closure: Any, step: Step | None, optimizer: Any) -> Any:
        """Lightning and LBFGS run the backward pass inside `step`. The script's code sees its own rates there."""

        def watched(*args: Any, **kwargs: Any) -> Any:
            if step:
                step.group.restore_rates()
            try:
                result = closure(*args, **kwargs)
                self.results = self.results or [result]
                if step:
                    self.gradient_ready.call(step, optimizer)
            except BaseException as error:
                tracebacks.hide_frames(error)
                raise
            return result

        patching.keep_uncompiled(watched)
        return watched

    @staticmethod
    def _gradient_ready(step: Step, optimizer: Any) -> None:
        try:
            # A fused optimizer is given the GradScaler's scale, and unscales the gradient itself.
            updates.before_step(step, getattr(optimizer, "grad_scale", None))
        finally:
            _scale_rates(step)

    def after(self, *_: Any) -> None:
        self.depth = max(self.depth - 1, 0)
        step, optimizer = self.step, self.throw_away
        if optimizer is not None and agent.run_up and not self.depth:
            self.throw_away = None
            agent.run_up(optimizer)
        if self.depth or step is None:
            return
        self.step = None
        step.group.restore_rates()
        if agent.on:
            updates.after_step(step)
        self.results = []

    def before_scaler_step(self, scaler: Any, *_: Any, **__: Any) -> None:
        self.in_scaler, self.has_stepped = scaler.is_enabled(), False

    def after_scaler_step(self, _: Any, scaler: Any, optimizer: Any = None, *__: Any, **___: Any) -> None:
        """On overflow the scaler does not call the optimizer. That counts as an update, as it does in the script."""
        overflowed, self.in_scaler = self.in_scaler and not self.has_stepped, False
        optimizer = getattr(optimizer, "optimizer", optimizer)
        if overflowed and agent.run_up:
            agent.run_up(optimizer)
            return
        group = updates.group_of(optimizer) if overflowed and not is_worker() else None
        if group:
            step = Step(group, in_scaler=True)
            updates.before_step(step, None)
            if agent.on:
                updates.after_step(step)


stepping = Stepping()


def grad_scaler(torch: ModuleType) -> Any:
    """The class, which older versions have only for CUDA."""
    return getattr(torch.amp, "GradScaler", None) or torch.cuda.amp.GradScaler


def install(torch: ModuleType) -> None:
    module = sys.modules["torch.optim.optimizer"]
    before, after = patching.Hook(stepping.before), patching.Hook(stepping.after)

    def pre_hook(optimizer: Any, args: Any, kwargs: Any) -> Any:
        if patching.is_compiling():
            return None
        try:
            return before.call(optimizer, args, kwargs)
        except BaseException as error:
            tracebacks.hide_frames(error)
            raise

    def post_hook(optimizer: Any, args: Any, kwargs: Any) -> None:
        if patching.is_compiling():
            return
        try:
            after.call()
        except BaseException as error:
            tracebacks.hide_frames(error)
            raise

    module.register_optimizer_step_pre_hook(pre_hook)
    module.register_optimizer_step_post_hook(post_hook)
    # torch's wrapper around `step` calls the hooks. Run as it is, it calls them even when the step is compiled.
    for function in (pre_hook, post_hook, torch.optim.Optimizer.profile_hook_step(install)):
        patching.keep_uncompiled(function)

    patching.wrap(torch.optim.Optimizer, "__init__", after=updates.note_optimizer)
    patching.wrap(grad_scaler(torch), "step", stepping.before_scaler_step, stepping.after_scaler_step)
    agent.groups = updates.groups

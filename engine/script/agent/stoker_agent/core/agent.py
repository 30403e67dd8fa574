"""The agent's state in one process, and its connection to the host."""

from __future__ import annotations

import atexit
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .. import FIRST_PID
from . import events, tracebacks
from .fetch import Fetcher
from .link import Link, Message
from .loop import Loop

if TYPE_CHECKING:
    from ..pytorch.groups import Group

NEVER = 1 << 62
# If this many hosts have died, something is killing each new one, and the agent gives up.
MOST_HOSTS = 100
MOST_EARLY_MESSAGES = 1000


class Agent:
    def __init__(self) -> None:
        self.on = True
        self.loop = Loop()
        self.step = 0
        self.rank, self.ranks = 0, 1
        self.about: Message | None = None  # describes the training that the host follows in this process
        self.groups: Callable[[], list[Group]] = list  # that training's optimizers
        self.fetcher = Fetcher(self.send_report)
        self.lost_hosts = 0
        self.is_hurried = False  # `stoker check` has shortened the script's loops, so they no longer show the plan
        self.plan: dict[str, int] = {}  # the training's "steps", "epochs" and "epoch_steps", as far as they are known
        # Until a resumed script is back at its saved place, this gets each optimizer that has stepped.
        self.run_up: Callable[[Any], None] | None = None

        # Set by the host's commands.
        self.barrier_at = NEVER  # the step of the next barrier
        self.is_halted = False  # the host is about to name that step, so no update may begin
        self.factors: dict[str, float] = {}  # of the learning rate, by group; "" is for any other group
        self.decay_from = self.finish_at = 0  # the steps between which `finish` takes the rate to 0
        self.histograms_every, self.histograms_exact = 0, False
        self.has_all_shards = False  # the host follows every rank, and each has a shard of one model
        self.monitor = ""  # the metric that picks the best weights, if one has been chosen

        # Set by barrier.py.
        self.barrier: Message | None = None  # what this rank told the host on reaching the barrier that it is at
        self.is_new = False  # the training is being introduced, and no host has said "start" yet
        self.waited_seconds = 0.0  # at all barriers so far

        self._link: Link | None = None
        self._early: list[Message] = []  # of a rank on another machine, which finds the host only as it begins to train

    def _connect(self) -> Link:
        if self._link is None or self._link.pid != os.getpid():
            self._link = Link()
            atexit.register(self.leave)
        return self._link

    def leave(self) -> None:
        """Runs as the process exits. A process of multiprocessing's does so while its exception is being raised."""
        if not self.on or self._link is None or self._link.pid != os.getpid():
            return
        error = sys.exc_info()[1]
        is_raising = bool(error.code if isinstance(error, SystemExit) else error)
        try:
            self.fetcher.flush()
            events.training_ended.emit(is_raising or hasattr(sys, "last_value"))
            # torch.multiprocessing.spawn turns an exception into an exit.
            cause = error.__context__ if isinstance(error, SystemExit) and error.code else error
            crash = cause or getattr(sys, "last_value", None)
            if isinstance(crash, Exception):
                events.crashed.emit(crash)
        except Exception as fault:
            self.fail(fault)
        except BaseException:  # the user has interrupted the last save too
            pass
        self.switch_off()

    def warn(self, warning_id: str, text: str) -> None:
        self.send({"warning": text, "id": warning_id})

    def switch_off(self, warning_id: str = "", warning: str = "") -> None:
        """Stops reporting and steering. The rate keeps its factor, which must be the same on every rank."""
        if not self.on:
            return
        if warning:
            self.warn(warning_id, warning)
        self.on = False
        if self._link and self._link.pid == os.getpid():
            self._link.close()

    def fail(self, fault: Exception) -> None:
        """For a fault in steering itself. A subscriber's fault only retires that subscriber."""
        reason = f"{type(fault).__name__}: {fault}"
        self.switch_off("agent-failed", f"the agent has switched itself off, and the script goes on: {reason}")

    def _lose_host(self) -> None:
        """Training goes on, and any barrier that the dead host had arranged is cancelled."""
        self.barrier_at, self.is_halted = NEVER, False
        self.lost_hosts += 1
        try:
            if self._link and self.lost_hosts <= MOST_HOSTS:
                self._link.reconnect(None if self.is_new else self.about)
                return
        except OSError:
            pass
        self.switch_off()

    def send(self, message: Message, is_report: bool = False) -> None:
        try:
            if self.on:
                self._connect().send(message, is_report)
        except OSError as error:
            if tracebacks.is_scripts(error):
                raise
            if self._link is None and not self.about and len(self._early) < MOST_EARLY_MESSAGES:
                self._early.append(message)
            else:
                self._lose_host()

    def has_host(self) -> bool:
        """Whether this process has a connection to a host, or can make one."""
        try:
            return self.on and bool(self._connect())
        except OSError:
            return False

    def disconnect(self) -> None:
        if self._link and self._link.pid == os.getpid():
            self._link.close()
        self._link = None

    def send_early_messages(self) -> None:
        early, self._early = self._early, []
        for message in early:
            self.send(message)

    def send_report(self, message: Message) -> None:
        """Sends a message that is repeated to the next host if this one dies."""
        self.send(message, is_report=True)

    def receive(self, wait: bool, seconds: float | None = None) -> Message | None:
        """Returns None if there is no message, or if the host has been lost."""
        try:
            if self.on and self._link:
                return self._link.receive(seconds) if wait else self._link.poll()
        except OSError as error:
            if tracebacks.is_scripts(error):
                raise
            self._lose_host()
        return None

    def heartbeat(self) -> Any:
        return self._link.heartbeat(self.rank) if self._link else [0]

    def is_reporter(self) -> bool:
        """Whether this process reports the script's metrics: it is rank 0, and not a worker."""
        if self.about and self._link:
            return self.on and self.rank == 0 and self._link.pid == os.getpid()
        processes = sys.modules.get("multiprocessing")
        is_child = os.getpid() != FIRST_PID or (processes is not None and processes.parent_process() is not None)
        return self.on and not is_child and os.environ.get("RANK", "0") == "0"

    def report_metrics(self, values: dict[str, Any], own_step: Any = None) -> None:
        """Sends metrics that the script has logged. Each is a number, or a tensor of one."""
        if values and self.is_reporter() and not self.run_up:
            message: Message = {"step": self.step, "metrics": {}}
            if isinstance(own_step, int):
                message["own_step"] = own_step
            events.metrics_logged.emit(list(values))
            for name, value in values.items():
                self.fetcher.put(message["metrics"], name, value)
            self.fetcher.submit(message)

    def begin(self, about: Message) -> None:
        """Takes the description of a model that is about to train."""
        processes = sys.modules.get("multiprocessing.util")
        if not self.about and processes and sys.modules["multiprocessing"].parent_process():
            # A process of multiprocessing's may never run its atexit functions.
            processes.Finalize(None, self.leave, exitpriority=0)
        self.rank, self.ranks, self.about = about["rank"], about["ranks"], about

    def end(self, has_failed: bool) -> None:
        """Tells the subscribers and the host that a framework's training has ended."""
        events.training_ended.emit(has_failed)
        self.loop = Loop()
        self.fetcher.flush()
        if self.about:
            self.about["over"] = True
            self.send({"trained": True})

    def rate_factor(self, group: str) -> float:
        factor = self.factors.get(group, self.factors.get("", 1.0))
        if self.finish_at and self.on:
            factor *= max(0, self.finish_at - self.step) / (self.finish_at - self.decay_from)
        return factor

    def count_update(self) -> None:
        self.step += 1
        if self._link:
            self._link.show_step(self.rank, self.step)


agent = Agent()

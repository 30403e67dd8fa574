"""The agent's state in one process, and its side of steering.

The host decides everything. To carry out a command it has all ranks meet it at one step, between
two updates. They then do as it says until it says "go", so a pause is only a long meeting.
"""

from __future__ import annotations

import atexit
import os
import sys
from collections.abc import Callable
from typing import Any

from . import FIRST_PID
from .fetch import Fetcher
from .link import Link, Message

NEVER = 1 << 62


class Loop:
    """A plain training loop. A framework's subclass does these things in its own way."""

    name = ""

    def save(self, folder: str) -> None:
        """Writes what the framework needs in order to resume."""

    def evaluate(self) -> None:
        """Validates now."""

    def finish(self) -> None:
        """Ends training after this update."""

    def refusals(self) -> dict[str, str]:
        return {}


PLAIN = Loop()


class Agent:
    def __init__(self) -> None:
        self.on = True
        self.loop = PLAIN
        self.step = 0
        self.rank, self.ranks = 0, 1
        self.trains = False  # the host follows this process's updates
        self.meet_at = NEVER
        self.factors: dict[str, float] = {}  # of the rate, by group; "" is for any other
        self.cool_from = self.finish_at = 0  # steps, between which the rate falls to 0
        self.histograms_every, self.histograms_exact = 0, False
        self.fetcher = Fetcher(self.send)
        # What torch_hooks adds: the host's commands, and the groups' rates.
        self.commands: dict[str, Callable[[Message], Message | None]] = {}
        self.describe_groups: Callable[[], list[Message]] = list
        self._link: Link | None = None

    def _connect(self) -> Link:
        if self._link is None or self._link.pid != os.getpid():
            self._link = Link()
            atexit.register(self._leave, self._link)
        return self._link

    def _leave(self, link: Link) -> None:
        if self.on and link.pid == os.getpid():
            try:
                self.fetcher.flush()
            except Exception as fault:
                self.fail(fault)
            self.switch_off()

    def switch_off(self, warning: str = "") -> None:
        """Stops reporting and steering. The rate keeps its factor, as it must on every rank."""
        if not self.on:
            return
        if warning:
            self.send({"warning": warning})
        self.on = False
        if self._link and self._link.pid == os.getpid():
            self._link.close()

    def fail(self, fault: Exception) -> None:
        self.switch_off(f"the agent has switched itself off, and the script goes on: {type(fault).__name__}: {fault}")

    def send(self, message: Message) -> None:
        try:
            if self.on:
                self._connect().send(message)
        except OSError:
            self.switch_off()

    def is_reporter(self) -> bool:
        """Whether the script's own metrics count: not in a worker, and on the first rank alone."""
        if self.trains and self._link:
            return self.on and self.rank == 0 and self._link.pid == os.getpid()
        processes = sys.modules.get("multiprocessing")
        is_child = os.getpid() != FIRST_PID or (processes is not None and processes.parent_process() is not None)
        return self.on and not is_child and os.environ.get("RANK", "0") == "0"

    def report(self, values: dict[str, Any], own_step: Any = None) -> None:
        """Sends metrics that the script has logged: numbers, or tensors of one."""
        if values and self.is_reporter():
            message: Message = {"step": self.step, "metrics": values}
            if isinstance(own_step, int):
                message["own_step"] = own_step
            self.fetcher.submit(message, values)

    def begin(self, about: Message, mid_update: bool) -> Message:
        """Introduces a model that is about to train, and meets the host."""
        self.trains = True
        self.rank, self.ranks = about["rank"], about["ranks"]
        self.send({"hello": about})
        return self.meet(mid_update=mid_update)

    def rate_factor(self, group: str) -> float:
        factor = self.factors.get(group, self.factors.get("", 1.0))
        if self.finish_at and self.on:
            factor *= max(0, self.finish_at - self.step) / (self.finish_at - self.cool_from)
        return factor

    def count_update(self) -> None:
        self.step += 1
        if self.rank == 0 and self._link:
            self._link.show_step(self.step)

    def between_updates(self) -> None:
        link = self._link
        if not (self.on and self.trains and link):
            return
        try:
            link.poll()
            while link.inbox and link.inbox[0]["do"] in ("halt", "meet_at"):
                self._arrange(link, link.inbox.popleft())
        except OSError:
            self.switch_off()
        if self.step >= self.meet_at:
            self.meet()

    def _arrange(self, link: Link, message: Message) -> None:
        if message["do"] == "meet_at":
            self.meet_at = min(self.meet_at, message["step"])
        elif self.ranks == 1:
            self.meet_at = self.step
        elif self.step < self.meet_at:
            # Another rank may be in the next update already, but cannot finish it without this one. So
            # all can still meet after it, if this rank waits here until the host has told them.
            link.send({"propose": self.step + 1})
            self._arrange(link, link.receive())

    def meet(self, **about: Any) -> Message:
        """Obeys the host until it says "go", and returns that message."""
        self.fetcher.flush()
        self.meet_at = NEVER
        if self.rank == 0:
            self.send({"waiting": self.describe_groups(), **about})
        while self.on and self._link:
            try:
                message = self._link.receive()
            except OSError:
                self.switch_off()
                break
            if message["do"] == "go":
                self.meet_at = message.get("meet_at", NEVER)
                return message
            self._obey(message)
        return {}

    def _obey(self, message: Message) -> None:
        action = message["do"]
        if action == "start":
            self.step = message["step"]
            self.histograms_every, self.histograms_exact = message["histograms_every"], message["histograms_exact"]
        elif action == "rates":
            self.factors = message["factors"]
            self.cool_from, self.finish_at = message["cooldown"]
        elif action == "finish":
            self.loop.finish()
        elif action == "off":
            self.switch_off()
        elif action in self.commands:
            try:
                answer = {"done": True, **(self.commands[action](message) or {})}
            except Exception as error:
                answer = {"done": False, "reason": str(error) or type(error).__name__}
            self.fetcher.flush()
            self.send(answer)


agent = Agent()

"""Subscribers: the parts of the agent that steering does not need.

Each has its own fault guard and time budget. One that raises an exception, or uses up its budget,
retires with a warning. The script, steering and the other subscribers go on.
"""

from __future__ import annotations

from collections.abc import Callable
from time import perf_counter
from typing import Any, TypeVar

from . import tracebacks
from .agent import agent
from .events import Event, Record

Result = TypeVar("Result")


class Budget:
    """An allowance of the script's time: some seconds at first, and then a share of the time that passes."""

    def __init__(self, first_seconds: float, share: float) -> None:
        self.first_seconds, self._share = first_seconds, share
        self._began = perf_counter()
        self.spent = 0.0

    def has_time(self) -> bool:
        return self.spent < self.first_seconds + self._share * (perf_counter() - self._began)


class Subscriber:
    def __init__(
        self,
        name: str,
        budget: Budget | None = None,
        on_retire: Callable[[], object] | None = None,
        warns_if_slow: bool = True,
    ) -> None:
        """`name` is the subject of the warning: "the gradient norm".

        The default budget is far above the usual cost, since most subscribers protect the run.
        """
        self.name = name
        self.is_retired = False
        self._budget = budget or Budget(first_seconds=10.0, share=0.5)
        # No one call counts for more than this, because the process may have been suspended during it.
        self._longest_call = self._budget.first_seconds / 4
        self._on_retire, self._warns_if_slow = on_retire, warns_if_slow
        self._subscriptions: dict[Callable[[Any], object], Event[Any]] = {}

    def subscribe(self, event: Event[Record], handler: Callable[[Record], object], is_first: bool = False) -> None:
        """Takes a different handler for each subscription. With `is_first`, it is called before the others."""
        if not self.is_retired:
            event.subscribe(self, handler, is_first)
            self._subscriptions[handler] = event

    def unsubscribe(self, handler: Callable[[Any], object]) -> None:
        event = self._subscriptions.pop(handler, None)
        if event:
            event.unsubscribe(handler)

    def run(self, function: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Result | None:
        """Calls the function under the guard and the budget. Returns None if this subscriber has retired."""
        if self.is_retired or not agent.on:
            return None
        began = perf_counter() - agent.waited_seconds
        try:
            result = function(*args, **kwargs)
        except Exception as fault:
            if tracebacks.is_scripts(fault):
                raise
            self.retire(tracebacks.describe(fault))
            return None
        seconds, budget = perf_counter() - agent.waited_seconds - began, self._budget
        budget.spent += seconds if seconds < self._longest_call else self._longest_call
        if budget.spent > budget.first_seconds and not budget.has_time():
            self.retire("it took too much of the script's time" if self._warns_if_slow else "")
        return result

    def has_time(self) -> bool:
        return self._budget.has_time()

    def retire(self, reason: str = "") -> None:
        """Ends all subscriptions. With no reason, the subscriber's work is done, and the user is not told."""
        if self.is_retired:
            return
        self.is_retired = True
        for handler in list(self._subscriptions):
            self.unsubscribe(handler)
        if self._on_retire:
            self._on_retire()
        if reason:
            agent.warn("agent-part-retired", f"{self.name} has stopped ({reason}); the script and its steering go on")

"""Finds the script's variable that grows most, when the host has seen that the memory grows."""

from __future__ import annotations

import re
import sys
import time
from collections import deque
from collections.abc import Iterator
from typing import Any

from .. import lines
from ..checks.memory import script_variables
from ..core import events
from ..core.agent import agent
from ..core.subscribers import Subscriber
from ..resume.place import source
from ..resume.state import arrays

SECONDS_APART = 1.5
MOST_DEPTH, MOST_ITEMS = 2, 256


def _bytes_of(item: Any, depth: int = 0) -> int:
    if arrays.is_array(item):
        return arrays.size_of(item)
    parts = item.values() if type(item) is dict else item if type(item) in (list, tuple) else ()
    sample = [each for _, each in zip(range(MOST_ITEMS), parts)] if depth < MOST_DEPTH else []
    inside = sum(_bytes_of(each, depth + 1) for each in sample) * len(parts) // max(len(sample), 1)
    return inside + (sys.getsizeof(item) if type(item).__module__ == "builtins" else 0)


def _containers(name: str, value: Any, depth: int = 0) -> Iterator[tuple[str, Any]]:
    kind = type(value)
    if issubclass(kind, (list, dict, deque)) and len(value) and getattr(value, "maxlen", None) is None:
        yield name, value
    is_users = source.owner_of_module(kind.__module__) is source.Owner.USER
    held = value if issubclass(kind, dict) else getattr(value, "__dict__", {}) if is_users else {}
    if depth < MOST_DEPTH and len(held) <= MOST_ITEMS and not name.startswith("__"):
        for key, each in list(dict.items(held)):
            yield from _containers(f"{name}.{key}", each, depth + 1) if type(key) is str else ()


def _newest(container: Any) -> Any:
    return next(reversed(container.values() if isinstance(container, dict) else container))


def _look() -> dict[str, Any]:
    return dict(pair for name, value in script_variables() for pair in _containers(name, value))


def start() -> None:
    lengths, began = {name: len(each) for name, each in _look().items()}, time.monotonic()
    subscriber = Subscriber("looking for what grows")

    def look_again(_: Any) -> None:
        seconds = time.monotonic() - began
        if seconds < SECONDS_APART:
            return
        subscriber.retire()
        grown = {
            name: (len(each) - lengths[name]) * _bytes_of(_newest(each))
            for name, each in _look().items()
            if name in lengths
        }
        name = max(grown, key=grown.__getitem__, default="")
        last = re.escape(name.rpartition(".")[2])
        line = lines.first(rf"\b{last}\W{{0,2}}\s*(\.(append|extend)\(|\+=)|\b{last}\[.*\]\s*=") if name else None
        agent.send({"growth": name, "bytes_per_second": grown.get(name, 0) / seconds, **lines.describe(line)})

    subscriber.subscribe(events.after_step, look_again)

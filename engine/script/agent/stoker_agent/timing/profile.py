"""The user's lines by time, for `stoker ctl RUN profile` and the finding `waiting`.

The host starts it with a signal. It has a connection of its own, and sends what it has every quarter of a second, since
a worker may be ended at any time. It stops when the host says so.
"""

from __future__ import annotations

import os
import re
import sys
import threading
import time
from types import FrameType
from typing import Any

from .. import lines
from ..core import tracebacks
from ..core.link import Link, Message
from ..lines import Line
from . import sampler
from .clock import Phase
from .gaps import gaps

SEND_SECONDS = 0.25
# These only hand the work on, so the library call that is named is one that they make.
CONTAINERS = re.compile(r"Compose|Sequential|RandomApply|RandomChoice|RandomOrder|OneOf|SomeOf")
# What a line waits for, by the innermost library frame's file and function.
WAITS = (
    (re.compile(r"/torch/distributed/|/parallel/distributed\.py \w*(sync|broadcast|pre_forward)"), "ranks"),
    (re.compile(r"/(queues?|selectors|connection|threading|popen_\w+|synchronize)\.py "), "process"),
)

_is_running = False


def _transform_in(frames: list[FrameType]) -> str:
    """The class of the outermost transform among those library frames, or ""."""
    for frame in reversed(frames):
        if frame.f_code.co_name in ("__call__", "forward") and re.search("transform|augment", frame.f_code.co_filename):
            name = type(frame.f_locals.get("self")).__name__
            if not CONTAINERS.search(name):
                return name
    return ""


def _callee_in(frames: list[FrameType]) -> str:
    """The library function that the user's line has called. PyTorch's wrappers say nothing, and are passed over."""
    for frame in reversed(frames):
        name = frame.f_code.co_name
        if not tracebacks.is_agents(frame) and not re.match(r"_(?!_(next|getitem)__)|wrap|inner|decorate|<", name):
            return f"{str(frame.f_globals.get('__name__')).partition('.')[0]}.{name}"
    return ""


class Profile:
    def __init__(self) -> None:
        self._link = Link()
        self._seconds: dict[tuple[Any, ...], float] = {}
        self._made_at: dict[str, Line | None] = {}  # for each transform
        self._sent_at = time.monotonic()

    def _key(self, stack: list[FrameType]) -> tuple[Any, ...]:
        depth = next((place for place, frame in enumerate(stack) if sampler.is_users(frame)), len(stack))
        line = lines.line_of(stack[depth]) if depth < len(stack) else None
        is_fetching = any(frame.f_code.co_name == "fetch" and "/data/" in frame.f_code.co_filename for frame in stack)
        phase = Phase.DATA if is_fetching and not gaps.passes else gaps.phase_at(stack)
        transform = _transform_in(stack[:depth]) if is_fetching or phase is Phase.DATA else ""
        if transform and transform not in self._made_at:
            self._made_at[transform] = lines.first(rf"\b{transform}\(")
        inner = f"{stack[0].f_code.co_filename} {stack[0].f_code.co_name}" if depth else ""
        wait = next((name for pattern, name in WAITS if pattern.search(inner)), "")
        is_in_loop = line is not None and stack[depth].f_code.co_name in gaps.loop_functions
        callee = transform or _callee_in(stack[:depth])
        return phase, self._made_at.get(transform) or line, callee, bool(transform), wait, is_in_loop

    def _rows(self) -> list[Message]:
        seconds, self._seconds = self._seconds, {}
        return [
            {
                "phase": phase,
                **lines.describe(line),
                "callee": callee,
                "is_transform": is_transform,
                "waits_for": wait,
                "is_in_loop": is_in_loop,
                "seconds": length,
            }
            for (phase, line, callee, is_transform, wait, is_in_loop), length in seconds.items()
        ]

    def take(self, stack: list[FrameType], seconds: float) -> bool:
        if stack:
            key = self._key(stack)
            self._seconds[key] = self._seconds.get(key, 0.0) + seconds
        if time.monotonic() - self._sent_at >= SEND_SECONDS:
            self._sent_at = time.monotonic()
            self._link.send({"profile": self._rows()})
        return self._link.poll() is None

    def end(self) -> None:
        self._link.close()
        _forget()


def _forget() -> None:
    global _is_running
    _is_running = False


def start() -> None:
    global _is_running
    if not _is_running:
        phases = sys.modules.get(f"{__package__}.phases")
        profile, _is_running = Profile(), True
        sampler.start(phases.timer.training_thread() if phases else threading.get_ident(), profile.take, profile.end)


os.register_at_fork(after_in_child=_forget)

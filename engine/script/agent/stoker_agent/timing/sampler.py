"""Sampling the stack of the thread that trains, from a thread that lives for a few seconds.

A timer signal would need no thread, but it would interrupt the script's system calls many times a second.
"""

from __future__ import annotations

import _thread
import os
import sys
import time
from collections.abc import Callable
from types import FrameType

from ..core import writes
from ..resume.place import source

GAP_SECONDS = 0.0097  # no round number, so that it does not keep step with the script's own sleeps
# Python hands over its lock only this soon. By default, a sample would slip past 5 ms of pure Python.
SWITCH_SECONDS = 0.0002

_usual_switch = 0.0
_samplers: list[int] = []  # their threads


def is_users(frame: FrameType) -> bool:
    return source.owner_of(frame.f_code.co_filename) is source.Owner.USER


def stack_from(frame: FrameType | None) -> list[FrameType]:
    """The innermost comes first. A forked worker's stack ends where it was forked."""
    stack = []
    while frame and not (frame.f_code.co_name == "_bootstrap" and "multiprocessing" in frame.f_code.co_filename):
        stack.append(frame)
        frame = frame.f_back
    return stack


def _after_fork() -> None:
    if _samplers:
        _samplers.clear()
        sys.setswitchinterval(_usual_switch)


def _run(thread: int, take: Callable[[list[FrameType], float], bool], end: Callable[[], object]) -> None:
    try:
        last = time.perf_counter()
        while True:
            time.sleep(GAP_SECONDS)
            now = time.perf_counter()
            if not take(stack_from(sys._current_frames().get(thread)), now - last):
                break
            last = now
    except Exception:  # a profile is not worth a traceback in the script's output
        pass
    finally:
        _samplers.pop()
        if not _samplers:
            sys.setswitchinterval(_usual_switch)
        end()


def start(thread: int, take: Callable[[list[FrameType], float], bool], end: Callable[[], object]) -> None:
    """Gives `take` each sample, with the seconds that it stands for, until it returns False. Then calls `end`."""
    global _usual_switch
    if not _samplers:
        _usual_switch = sys.getswitchinterval()
    _samplers.append(thread)
    sys.setswitchinterval(SWITCH_SECONDS)
    _thread.start_new_thread(writes.unheard, (_run, thread, take, end))


os.register_at_fork(after_in_child=_after_fork)

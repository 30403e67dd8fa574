"""Keeping the agent out of the script's exceptions.

A signal's handler runs wherever the main thread happens to be, and that is often in the agent, since
a stop arrives while it waits for the host. What the handler raises is the script's own exception: it
must not count as a fault of the agent, nor show the agent's frames.
"""

from __future__ import annotations

import functools
import signal
from types import FrameType, TracebackType
from typing import Any

_PACKAGE = __name__.partition(".")[0]


def is_agents(frame: FrameType) -> bool:
    """Whether the frame runs the agent's code."""
    return str(frame.f_globals.get("__package__")).partition(".")[0] == _PACKAGE


def _is_compilers(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__") == "torch._dynamo.eval_frame"


def _entries(error: BaseException) -> list[TracebackType]:
    entries, entry = [], error.__traceback__
    while entry:
        entries.append(entry)
        entry = entry.tb_next
    return entries


def _code_of(handler: Any) -> Any:
    while isinstance(handler, functools.partial):
        handler = handler.func
    return getattr(handler, "__code__", None) or getattr(type(handler).__call__, "__code__", None)


def _handler_entry(error: BaseException) -> TracebackType | None:
    handlers = {_code_of(signal.getsignal(number)) for number in signal.valid_signals()}
    return next((entry for entry in _entries(error) if entry.tb_frame.f_code in handlers), None)


def is_scripts(error: BaseException) -> bool:
    """Whether an exception that came out of the agent's code belongs to the script."""
    return not isinstance(error, Exception) or _handler_entry(error) is not None


def hide_hook(error: BaseException) -> None:
    """Drops every frame that the agent had called from the script's exception, except a signal's handler."""
    error.__traceback__ = _handler_entry(error)


def hide_frames(error: BaseException) -> None:
    """Drops the agent's own frames. A bare `raise` afterwards does not add the caller's again."""
    entries, rest = _entries(error), None
    for caller, entry in reversed(list(zip([None, *entries], entries))):
        # PyTorch's compiler puts a wrapper of its own around each hook.
        is_wrapper = caller and is_agents(caller.tb_frame) and entry.tb_next is None and _is_compilers(entry.tb_frame)
        if not is_agents(entry.tb_frame) and not is_wrapper:
            entry.tb_next, rest = rest, entry
    error.__traceback__ = rest


def describe(fault: BaseException) -> str:
    """A fault of the agent's own, with the place where it arose, for a bug report."""
    own = [entry for entry in _entries(fault) if is_agents(entry.tb_frame)]
    place = f", at {own[-1].tb_frame.f_code.co_filename.rpartition('/')[2]}:{own[-1].tb_lineno}" if own else ""
    return f"{type(fault).__name__}: {fault}{place}"

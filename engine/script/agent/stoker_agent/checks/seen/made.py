"""The lines at which the script has made its optimizers, loaders and schedulers, and their events."""

from __future__ import annotations

import weakref
from typing import Any, NamedTuple

from ... import lines
from ...core import events, patching
from ...lines import Line
from .. import subscriber_for, torch


class Tick(NamedTuple):
    scheduler: Any
    line: Line | None  # None if a library has stepped it


# A scheduler has been stepped. Its first tick is a part of making it.
ticked: events.Event[Tick] = events.Event()
# A DataLoader is beginning a pass over its data.
iterated: events.Event[Any] = events.Event()

_lines: dict[int, Line | None] = {}  # by the id of the object


def note(thing: Any, line: Line | None) -> None:
    if id(thing) not in _lines:
        _lines[id(thing)] = line
        weakref.finalize(thing, _lines.pop, id(thing), None).atexit = False


def line_of(thing: Any) -> Line | None:
    """For a data set, it is the line of its first DataLoader, since Accelerate and Lightning make others."""
    return _lines.get(id(thing))


def _note_loader(_: Any, loader: Any, *__: Any, **___: Any) -> None:
    dataset = vars(loader).get("dataset")
    if hasattr(type(dataset), "__weakref__"):
        note(dataset, lines.user_line())
    if hasattr(type(vars(loader).get("batch_sampler")), "__weakref__"):
        note(loader.batch_sampler, lines.user_line() if lines.is_called_by_user() else None)


def _note_tick(_: Any, context: Any) -> None:
    if id(context.o) not in _lines:
        note(context.o, lines.user_line())
    if ticked.is_wanted():
        ticked.emit(Tick(context.o, lines.user_line() if lines.is_called_by_user() else None))


_subscriber = subscriber_for("noting where things are made")
_subscriber.subscribe(events.optimizer_made, lambda optimizer: note(optimizer, lines.user_line()))
patching.wrap(torch().utils.data.DataLoader, "__init__", after=_note_loader, subscriber=_subscriber)
patching.wrap(torch().utils.data.DataLoader, "__iter__", iterated.emit)
# A scheduler's `step` enters this. Wrapping `step` itself would change the place that its warnings name.
patching.wrap(torch().optim.lr_scheduler._enable_get_lr_call, "__enter__", after=_note_tick, subscriber=_subscriber)

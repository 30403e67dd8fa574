"""Following a forward and backward pass that the script has captured in a CUDA graph, under an optimizer that is not.

A replay runs no Python, and whatever the agent computed during the capture would become a part of the script's graph.
So the capture's events are only noted. Each replay writes into the same tensors, and emits those events.
"""

from __future__ import annotations

import weakref
from types import ModuleType
from typing import Any

from ..core import events, patching
from .stepping import is_capturing

_Noted = list[tuple[events.Event[Any], Any]]

_capturing: _Noted = []
_graphs: weakref.WeakKeyDictionary[Any, _Noted] = weakref.WeakKeyDictionary()


def emit(event: events.Event[events.Record], record: events.Record) -> None:
    """Emits the event now or, during a capture, at each replay."""
    if is_capturing():
        _capturing.append((event, record))
    else:
        event.emit(record)


def note_backward(tensors: Any, gradients: Any) -> None:
    listed = tensors if isinstance(tensors, (list, tuple)) else [tensors]
    losses = [each.detach() if hasattr(each, "is_cpu") else each for each in listed]
    emit(events.replayed_backward, events.Backward(losses, gradients, None))


def _end_capture(_: Any, graph: Any, *__: Any, **___: Any) -> None:
    _graphs[graph] = _capturing[:]
    _capturing.clear()


def _after_replay(_: Any, graph: Any, *__: Any, **___: Any) -> None:
    for event, record in _graphs.get(graph, ()):
        event.emit(record)


def install(torch: ModuleType) -> None:
    patching.wrap(torch.cuda.CUDAGraph, "capture_end", after=_end_capture)
    patching.wrap(torch.cuda.CUDAGraph, "replay", after=_after_replay)

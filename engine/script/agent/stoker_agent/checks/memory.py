"""The check of tensors that are kept together with their graphs."""

from __future__ import annotations

import re
import sys
import weakref
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from .. import lines
from ..core import events
from ..core.agent import agent
from ..pytorch import graph
from ..pytorch.groups import Tensor
from . import Finding, Watch, check, skip, torch
from .seen import graphs

UPDATES_APART, LOOKS = 2, 5
MOST_DEPTH, MOST_ITEMS = 2, 64


def script_variables() -> Iterator[tuple[str, Any]]:
    frames = list(lines.user_frames())
    for frame in frames:
        yield from lines.locals_of(frame).items()
    for variables in {id(frame.f_globals): frame.f_globals for frame in frames}.values():
        yield from list(variables.items())
    yield from (("model", model) for group in agent.groups() for model in group.live_models())


def _with_graph(value: Any) -> Tensor | None:
    """The value, or one of its parts, if that is a tensor that has a graph."""
    parts = value.values() if type(value) is dict else value if type(value) is tuple else [value]
    return next((each for each in parts if type(each) is torch().Tensor and each.grad_fn), None)


class Kept(NamedTuple):
    """A list that ends in a tensor with a graph."""

    length: int
    last: weakref.ref[Tensor]


def _held(name: str, value: Any, depth: int = 0) -> Iterator[tuple[str, Kept | graph.Node]]:
    """Such lists, and the nodes of the tensors that have a graph, by paths such as `meter.sum`."""
    kind = type(value)
    if kind is torch().Tensor:
        yield from [(name, value.grad_fn)] if value.grad_fn else ()
    elif kind in (list, deque):
        last = _with_graph(value[-1]) if value and getattr(value, "maxlen", None) is None else None
        yield from [] if last is None else [(name, Kept(len(value), weakref.ref(last)))]
    elif depth < MOST_DEPTH and not isinstance(value, (type, type(re))):
        is_users = lines.is_users(getattr(sys.modules.get(kind.__module__), "__file__", None) or "<none>")
        held = value if issubclass(kind, dict) else getattr(value, "__dict__", {}) if is_users else {}
        for key, each in list(dict.items(held))[: 4 * MOST_ITEMS]:
            yield from _held(f"{name}.{key}", each, depth + 1) if type(key) is str else ()


def _has_grown(earlier: Any, later: Any) -> bool:
    """An episode's list is filled anew for each update, so its earlier items are gone, however long it has become."""
    if isinstance(earlier, Kept) and isinstance(later, Kept):
        return later.length >= earlier.length + UPDATES_APART and earlier.last() is not None
    if isinstance(earlier, Kept) or isinstance(later, Kept):
        return False
    left = iter(range(8 * MOST_ITEMS, 0, -1))
    sums = graph.walk([later], lambda node: graph.kind_of(node) in graphs.SUMMING and next(left, 0))
    return earlier is not later and earlier in sums


@check("graph-retained")
def graph_retained() -> Watch:
    """A sum whose graph contains its own earlier graph, or a list that gets longer, twice in a row."""
    earlier: dict[str, Any] = {}
    growing: set[str] = set()
    for _ in range(LOOKS):
        yield from skip(events.after_step, UPDATES_APART)
        present = dict(pair for name, value in script_variables() for pair in _held(name, value))
        grown = {path for path, each in present.items() if path in earlier and _has_grown(earlier[path], each)}
        for path in sorted(grown & growing):
            name, is_list = re.escape(path.rpartition(".")[2]), isinstance(present[path], Kept)
            places = lines.search(rf"\b{name}\W{{0,2}}\s*(\.append\(|\+=)|\b{name}\s*=.*\b{name}\b")
            risky = [each for each in places if not re.search(r"\.item\(|detach\(|float\(", lines.text_of(each))]
            growth = "It gained a tensor that has a graph" if is_list else "Its graph took in one more update"
            return Finding(
                f"`{path}` keeps the graph of every update, so the memory grows as the training goes on.",
                f"{growth} at each of {2 * UPDATES_APART} updates.",
                "Keep loss.item() or loss.detach().",
                next(iter(risky + places), lines.user_line()),
                explains=(),
            )
        earlier, growing = present, grown
    return None

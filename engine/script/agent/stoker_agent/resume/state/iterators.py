"""How far an iterator has come, and bringing a new one to the same position.

An iterator is a tree: `enumerate(tqdm(loader))` is an enumerate, around a generator, around a DataLoader's iterator.
Its position is the same tree, with a count in each node.
"""

from __future__ import annotations

import ast
import bisect
import collections
import gc
import itertools
import operator
from collections.abc import Iterator
from types import GeneratorType
from typing import Any

from ..place import source, value_stack
from ..place.frames import Stand
from . import codec, loaders

Position = dict[str, Any]  # "kind", "count", "inner"; for a range its "stop" and "step"; for a loader its "pass"

RANGES = (type(iter(range(0))), type(iter(range(1 << 70))))
SEQUENCES = ("list_iterator", "tuple_iterator", "iterator")
# A generator that does not get nearer to its position in this many draws is taken to be going round in circles.
MOST_IDLE_DRAWS = 1000
MOST_DEPTH = 12


def is_iterator(value: Any) -> bool:
    return hasattr(type(value), "__next__")


def kind_of(iterator: Any) -> str:
    kind = type(iterator)
    if kind in RANGES:
        return "range"
    if kind in (enumerate, zip, GeneratorType, itertools.count, itertools.cycle):
        return kind.__name__
    if kind.__module__ == "builtins" and kind.__name__ in SEQUENCES:
        return "sequence"
    if loaders.is_iterator(iterator):
        return "loader"
    if hasattr(kind.__next__, "__code__"):
        return "object"  # its attributes are its state
    return "sized" if hasattr(kind, "__length_hint__") else "other"


def sequence_of(iterator: Any) -> Any:
    return iterator.__reduce__()[1][0]


def cycle_of(iterator: Any) -> list[Any]:
    """The items that an itertools.cycle has seen."""
    return next(each for each in gc.get_referents(iterator) if type(each) is list)


def held_by(generator: Any) -> list[Any]:
    """The iterators of a suspended generator's loops, and the one that it yields from."""
    if generator.gi_frame is None or generator.gi_running:
        return []
    held = [
        each.real[0] if isinstance(each, Stand) else each for each in value_stack.loop_iterators(generator.gi_frame)
    ]
    return held + [generator.gi_yieldfrom] * (generator.gi_yieldfrom is not None)


def inner_of(iterator: Any, kind: str) -> list[Any]:
    if kind == "generator" and iterator.gi_frame and not iterator.gi_running:
        held = held_by(iterator)
        named = [each for each in value_stack.variables(iterator.gi_frame).values() if is_iterator(each)]
        return held + [each for each in named if not any(each is other for other in held)]
    if kind in ("enumerate", "zip") or type(iterator) is map:
        return [each for each in iterator.__reduce__()[1] if is_iterator(each)]
    if kind == "object":
        return [each for each in getattr(iterator, "__dict__", {}).values() if is_iterator(each)]
    is_wrapper = kind == "cycle" or type(iterator) is filter or type(iterator).__module__ == "itertools"
    return (
        [each for each in gc.get_referents(iterator) if is_iterator(each) and not isinstance(each, type)]
        if is_wrapper
        else []
    )


def _own_position(iterator: Any, kind: str) -> Position:
    if kind == "range":
        _, (span,), *index = iterator.__reduce__()
        left = span[(index[0] if index else 0) or 0 :]
        return {"count": left.start * (1 if span.step > 0 else -1), "stop": span.stop, "step": span.step}
    if kind == "sequence":
        reduced = iterator.__reduce__()
        return {"count": reduced[2] if len(reduced) > 2 else None}
    if kind == "enumerate":
        return {"count": iterator.__reduce__()[1][1]}
    if kind == "count":
        start, *step = ast.literal_eval(repr(iterator).removeprefix("count")[:-1] + ",)")
        return {"count": start, "step": step[0] if step else 1}
    if kind == "cycle":  # its index follows its two pointers, and no method gives it
        return {"count": value_stack.word_at(id(iterator) + object.__basicsize__ + 2 * value_stack.WORD)}
    if kind == "loader":
        return {"count": iterator._num_yielded, "pass": (loaders.pass_of(iterator) or {}).get("number")}
    if kind == "generator":
        frame = iterator.gi_frame
        return {"count": frame and bisect.bisect_right(value_stack.yield_offsets(frame.f_code), frame.f_lasti + 2)}
    return {"count": -operator.length_hint(iterator) if kind == "sized" else 0}


def position_of(iterator: Any, depth: int = 0) -> Position:
    """A count of None means that the iterator is exhausted. A generator's count says at which `yield` it stands."""
    kind = kind_of(iterator)
    inner = inner_of(iterator, kind) if depth < MOST_DEPTH else []
    return {"kind": kind, **_own_position(iterator, kind), "inner": [position_of(each, depth + 1) for each in inner]}


def nodes_of(position: Position) -> Iterator[Position]:
    """In the order in which the counts are significant: a generator's `yield` comes after its loops."""
    if position["kind"] != "generator":
        yield position
    for inner in position["inner"]:
        yield from nodes_of(inner)
    if position["kind"] == "generator":
        yield position


def counts_of(position: Position, but: str = "") -> list[float]:
    return [
        float("inf") if each["count"] is None else each["count"] for each in nodes_of(position) if each["kind"] != but
    ]


def is_known(position: Position) -> bool:
    """False if nothing in it counts, as for the lines of a file."""
    kinds = {each["kind"] for each in nodes_of(position) if each["kind"] != "other" or not each["inner"]}
    return "other" not in kinds or bool(kinds & {"enumerate", "range", "count"})


def _restart_loaders(iterator: Any, saved: Position, passes: dict[int, loaders.Pass], to_the_end: bool) -> None:
    kind = kind_of(iterator)
    if kind == saved["kind"] == "loader" and saved["pass"] in passes:
        count = saved["count"] if to_the_end else min(saved["count"], iterator._num_yielded)
        loaders.restart(loaders.loader_of(iterator), iterator, passes[saved["pass"]], count)
    elif kind == saved["kind"]:
        for inner, position in zip(inner_of(iterator, kind), saved["inner"]):
            _restart_loaders(inner, position, passes, to_the_end)


def advance(iterator: Any, saved: Position, passes: dict[int, loaders.Pass], item: Any = None) -> Any:
    """Draws until the iterator is at the saved position, or past it. Returns the last item, or else `item`."""
    present = position_of(iterator)
    if present["kind"] == "generator" and not present["count"] and saved["count"]:
        item = next(iterator)  # its loops exist only once it has started
        present = position_of(iterator)
    if saved["count"] is None or (saved["kind"] == "cycle" and not saved["inner"]):
        return item
    has_cache = any(each["kind"] in ("cycle", "other") for each in nodes_of(saved))
    _restart_loaders(
        iterator, saved, passes, not has_cache and counts_of(present, "loader") == counts_of(saved, "loader")
    )
    wanted, counts = counts_of(saved), counts_of(position_of(iterator))
    furthest, idle = counts, 0
    while counts < wanted and idle < MOST_IDLE_DRAWS:
        item = next(iterator)
        counts = counts_of(position_of(iterator))
        furthest, idle = (counts, 0) if counts > furthest else (furthest, idle + 1)
    _restart_loaders(iterator, saved, passes, True)
    return item


def range_at(position: Position, stop: int) -> Iterator[int]:
    return iter(range(position["count"] * (1 if position["step"] > 0 else -1), stop, position["step"]))


def values_in(item: Any) -> list[Any]:
    """The numbers and strings in an item of a loop."""
    if isinstance(item, (tuple, list)) or type(item) in (dict, collections.OrderedDict):
        return [each for part in (item.values() if isinstance(item, dict) else item) for each in values_in(part)]
    return [item] if type(item) in codec.PRIMITIVES else []


def seek(iterator: Any, saved: Position, passes: dict[int, loaders.Pass], is_edited: bool) -> tuple[Any, Any]:
    """For the new iterator of a loop. Returns it, or a replacement, at the saved position, and an item of it.

    The item is the one that the loop had, except where it would have to be loaded. An edited range keeps its new end.
    """
    kind = kind_of(iterator)
    inner = inner_of(iterator, kind)
    if kind == saved["kind"] == "range":
        start = saved["count"] * (1 if saved["step"] > 0 else -1)
        return range_at(saved, position_of(iterator)["stop"] if is_edited else saved["stop"]), start - saved["step"]
    if kind == saved["kind"] == "sequence" and saved["count"]:
        iterator.__setstate__(min(saved["count"], len(sequence_of(iterator))) - 1)
        return iterator, next(iterator)
    is_transparent = kind == saved["kind"] and kind in ("enumerate", "zip") and len(inner) == len(saved["inner"])
    if is_transparent and all(map(is_known, saved["inner"])) and len(set(map(id, inner))) == len(inner):
        parts, items = zip(*(seek(*pair, passes, is_edited) for pair in zip(inner, saved["inner"])))
        if kind == "zip":
            return zip(*parts), items
        return enumerate(parts[0], saved["count"]), (saved["count"] - 1, items[0])
    return iterator, advance(iterator, saved, passes, next(iterator))


def items_left(iterator: Any) -> int | None:
    """None if that is not known."""
    kind = kind_of(iterator)
    if kind in ("range", "sequence", "sized"):
        return operator.length_hint(iterator)
    if kind == "loader":
        is_sized = iterator._dataset_kind == loaders.MAP_STYLE and hasattr(iterator._index_sampler, "__len__")
        try:
            return len(iterator) - iterator._num_yielded if is_sized else None
        except TypeError:  # a batch sampler around a sampler with no length
            return None
    lefts = [items_left(each) for each in inner_of(iterator, kind)] if kind not in ("cycle", "object") else []
    if kind == "zip":
        return min((left for left in lefts if left is not None), default=None)
    if len(lefts) != 1 or lefts[0] is None or not (kind in ("enumerate", "generator") or type(iterator) is map):
        return None
    if kind == "generator" and not held_by(iterator):  # Accelerate's loaders read one batch ahead
        is_accelerates = iterator.gi_frame.f_globals.get("__name__") == "accelerate.data_loader"
        return lefts[0] + (position_of(iterator)["count"] == 1) if is_accelerates else None
    if kind == "generator" and source.owner_of(iterator.gi_code.co_filename) is source.Owner.USER:
        route = source.route_to(iterator.gi_code.co_filename, iterator.gi_frame.f_lineno)
        return None if route and any(isinstance(loop, ast.While) for loop in route.loops()) else lefts[0]
    return lefts[0]

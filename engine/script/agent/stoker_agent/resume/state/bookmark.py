"""Keeps a walk valid while the script goes on, so that it can still be saved after a crash or a validation.

The walk has its own copies of numbers and containers. A bookmark adds copies of the small arrays. It only watches
the large ones, and is spoilt if the script changes one of those in place.
"""

from __future__ import annotations

import weakref
from typing import Any

from . import arrays
from .baseline import Baseline
from .walk import Node, Walk

MOST_COPIED_EACH = 256 << 10
MOST_COPIED = 16 << 20
# Holding more than this could make the script run out of memory. Beyond it, an array is lost once it is freed.
MOST_HELD_RESULTS = 64 << 20
MOST_HELD_WEIGHTS = 256 << 20
SAMPLED_VALUES = 256
SAMPLED_WEIGHTS = 8


def _are_equal(first: Any, second: Any) -> bool:
    return first.shape == second.shape and arrays.bytes_of(first) == arrays.bytes_of(second)


class Watched:
    def __init__(self, node: Node, is_lasting: bool) -> None:
        self.node, self.is_lasting = node, is_lasting
        self._original = weakref.ref(node.value)
        self._version = arrays.version_of(node.value)
        self.copy = self.held = self.sample = None

    def present(self) -> Any:
        """An array with the bookmark's values, or None."""
        array = self._original()
        array = self.held if array is None else array
        if self.copy is not None:
            return array if array is not None and _are_equal(array, self.copy) else self.copy
        if array is None or arrays.version_of(array) != self._version:
            return None
        return (
            array if self.sample is None or _are_equal(arrays.sample_of(array, SAMPLED_VALUES), self.sample) else None
        )


class Bookmark:
    def __init__(self, walk: Walk, baseline: Baseline, trained: set[int]) -> None:
        self._watched: list[Watched] = []
        own = [node for node in walk.nodes if node.kind == "array" and id(node.value) in trained]
        holds_weights = sum(arrays.size_of(node.value) for node in own) <= MOST_HELD_WEIGHTS
        sampled = set(own[:: len(own) // SAMPLED_WEIGHTS + 1])
        copied = held = lasting = 0
        for node in walk.nodes:
            value = node.value
            if node.kind == "array":
                size, watched = arrays.size_of(value), Watched(node, baseline.has_array(value) or id(value) in trained)
                node.details.update(is_lasting=watched.is_lasting, is_weight=arrays.is_weight(value))
                self._watched.append(watched)
                if id(value) in trained:
                    watched.held = value if holds_weights else None
                    watched.sample = arrays.sample_of(value, SAMPLED_VALUES) if node in sampled else None
                elif size <= MOST_COPIED_EACH and copied < MOST_COPIED:
                    watched.copy, copied = arrays.copy_of(value), copied + size
                else:
                    watched.sample = arrays.sample_of(value, SAMPLED_VALUES)
                    if watched.is_lasting and lasting + size <= MOST_HELD_WEIGHTS:
                        watched.held, lasting = value, lasting + size
                    elif held + size <= MOST_HELD_RESULTS:
                        watched.held, held = value.detach() if node.details["requires_grad"] else value, held + size
            node.value = None
        walk.refs = {
            key: ref for key, ref in walk.refs.items() if walk.nodes[ref.index].kind == "array" and key in trained
        }

    def reopen(self) -> bool:
        """Gives the nodes their arrays again. Returns False if the bookmark is spoilt."""
        for watched in self._watched:
            watched.node.value = watched.present()
        return all(each.node.value is not None or not each.is_lasting for each in self._watched)

"""Decides what a snapshot stores of each node of a walk. What a new process will make again is only fingerprinted.

An array's details say where its values are: `stored` in the snapshot, in the checkpoint's `weights` under a name, in a
`view` of another array, or in whatever array of the new process has the `same` fingerprint. A long list may be the
`same` too, or have the same items in another `order`.
"""

from __future__ import annotations

import re
from array import array
from pathlib import PurePath
from typing import Any

from . import arrays, baseline, codec
from .baseline import Baseline
from .codec import Ref
from .walk import GATHERED, GIVEN, LOOPED, Node, Walk, paths_of, readable, step_to

LEFT_OUT = Ref(-1)  # for a string that the new process is to keep

# Arrays that have not changed are stored all the same, the smallest first, up to this share of the weights' size.
SPARE_SHARE, LEAST_SPARE_BYTES = 0.02, 16 << 10
MOST_LOOPED_BYTES = 16 << 20  # the same for those that were made inside a loop
MOST_LOOPED_ITEMS = 10000
GROWING_LIST, MOST_ITEM_BYTES = 16, 1 << 20  # a list of this many items that gains new arrays is a replay buffer
SHORT_TEXT, SHORT_LIST = 16, 8
SECRET = re.compile(r"(?i)key$|token$|secret|passw|credential|auth|cookie")
CLOCK = re.compile(r"20\d\d\D?[01]\d\D?[0-3]\d|\b1[6-9]\d{8}|\d\d[-:_]\d\d[-:_]\d\d")


def is_in_names(value: Any, written: str) -> bool:
    """Whether a string or a number is a part of the name of a file that the run has written, or ends with one."""
    text = str(value).removeprefix("./").rstrip("/")
    tail = "/".join(text.split("/")[-2:])
    return len(text) < 4096 and len(tail) > 3 and tail in written


class Packing:
    def __init__(self, walk: Walk, first: Baseline, recent: Baseline, written: str) -> None:
        """`recent` is the baseline of the present training, and `written` has the names of the run's files."""
        self._walk, self._nodes, self._first, self._recent, self._written = walk, walk.nodes, first, recent, written
        self.stored: list[Node] = []
        self._bulk_start = len(self._nodes)  # the items of long containers come from here on
        self._pack_long()
        self._paths = paths_of(self._nodes[: self._bulk_start])

    def _is_remade(self, node: Node, content: str) -> bool:
        """Whether the run-up will make it again, if it has to."""
        return node.tier < GATHERED and (
            content in self._first.contents or (node.tier == LOOPED and content in self._recent.contents)
        )

    def _pack_long(self) -> None:
        walk = self._walk
        for index in walk.long:  # it grows meanwhile
            node = self._nodes[index]
            items = node.items or []
            may_skip = index < self._bulk_start and (
                node.tier == GIVEN or (node.tier == LOOPED and len(items) > MOST_LOOPED_ITEMS)
            )
            if may_skip and self._is_remade(node, content := baseline.content_of(node)):
                node.details["same"], node.keys, node.items = content, None, None
            elif (
                may_skip
                and node.type == "builtins:list"
                and type(items[0]) not in (int, float)
                and self._is_shuffled(items)
            ):
                node.details["order"], node.items = array("Q", map(baseline.key_of, items)).tobytes(), None
            else:
                node.tier = GATHERED if node.tier != GIVEN or not codec.is_immutable(type(items[0])) else GIVEN
                node.details["is_long"] = True
                walk.follow(index)
                walk.drain()

    def _is_shuffled(self, items: list[Any]) -> bool:
        return baseline.members_of(items) in self._first.lists

    def _find_views(self, nodes: list[Node]) -> None:
        """A parameter is never taken for a view, since it has to stay the same object."""
        extents = [(arrays.extent_of(node.value), node) for node in nodes if arrays.size_of(node.value)]
        extents.sort(
            key=lambda pair: (
                pair[0].space,
                pair[0].start,
                -pair[0].end,
                not pair[1].details["is_weight"],
                not pair[0].is_dense,
            )
        )
        indexes = {node: index for index, node in enumerate(self._nodes[: self._bulk_start])}
        base: Any = None
        for extent, node in extents:
            is_inside = (
                base
                and base[0].space == extent.space
                and extent.end <= base[0].end
                and min(extent.strides, default=0) >= 0
            )
            if is_inside and not node.details["is_weight"] and not node.details["requires_grad"]:
                node.details["view"] = [Ref(indexes[base[1]]), extent.start - base[0].start, extent.strides]
                base[1].details["in_place"] = True
            elif extent.is_dense and not is_inside:
                base = extent, node

    def _mark_growing_lists(self, new: set[Node]) -> None:
        nodes = self._nodes[: self._bulk_start]
        for node in reversed(nodes):
            if node in new and node.home:
                new.add(nodes[node.home[0]])
        growing = set()
        for node in nodes:
            is_list = node.keys is None and node.kind == "container" and len(node.items or ()) >= GROWING_LIST
            if (is_list and node in new) or (node.home and nodes[node.home[0]] in growing):
                growing.add(node)
                if node.kind == "array" and node.value is not None and arrays.size_of(node.value) <= MOST_ITEM_BYTES:
                    node.tier = GATHERED

    def pack_arrays(self, named: dict[int, str], trained: set[int], weights_bytes: int) -> None:
        """`named` has the names, by id, of the tensors in the checkpoint's file of weights."""
        present = [node for node in self._nodes if node.kind == "array" and node.value is not None]
        for node in present:
            node.details.update(layout=arrays.layout_of(node.value), bytes=arrays.size_of(node.value))
            node.details.setdefault("is_lasting", self._recent.has_array(node.value) or id(node.value) in trained)
            node.details.setdefault("is_weight", arrays.is_weight(node.value))
        early = set(self._nodes[: self._bulk_start])
        self._find_views([node for node in present if node in early])
        contents, new = {}, set()
        for node in (node for node in present if "view" not in node.details):
            if id(node.value) in named:
                node.details["weights"] = named[id(node.value)]
            elif node in early and node.tier < GATHERED and id(node.value) not in trained:
                contents[node] = baseline.content_of(node)
                if not self._is_remade(node, contents[node]):
                    new.add(node)
            else:
                self.stored.append(node)
        self._mark_growing_lists(set(new))
        spare = {GIVEN: max(LEAST_SPARE_BYTES, SPARE_SHARE * weights_bytes), LOOPED: MOST_LOOPED_BYTES}
        for node in sorted(contents, key=lambda node: arrays.size_of(node.value)):
            if node in new or node.tier == GATHERED:
                self.stored.append(node)
                continue
            node.details["same"] = contents[node]
            spare[node.tier] -= arrays.size_of(node.value)
            if spare[node.tier] >= 0:
                self.stored.append(node)

    def _is_left_out(self, node: Node, path: str, slot: Any, value: Any) -> bool:
        """A string that the script never changed may be a secret, or a whole corpus. It is stored only if a new
        process might have another: if it is short, has a time in it, or names one of the run's files."""
        if SECRET.search(node.name_of(slot)):
            return True
        is_in_list = node.keys is None and type(slot) is int and len(node.items or ()) > SHORT_LIST
        text = "" if type(value) is bytes and len(value) > 4096 else str(value)
        if is_in_list or node.tier != GIVEN or 0 < len(text) <= SHORT_TEXT or is_in_names(text, self._written):
            return False
        path += step_to(node, slot)
        is_fixed = self._first.has_value(path, value) or self._recent.has_value(path, value)
        return is_fixed and not (len(text) < 256 and CLOCK.search(text)) and value != ""

    def pack_values(self) -> None:
        refs = self._walk.refs
        for node, path in zip(self._nodes, self._paths):
            if node.kind == "table" and "table" in node.details:
                content = baseline.content_of(node)
                cells = (cell for column in node.details["table"]["columns"] for cell in column)
                if self._is_remade(node, content) or not all(codec.is_immutable(type(cell)) for cell in cells):
                    node.details = {"same": content} if self._is_remade(node, content) else {}
            if node.keys and all(type(key) is int and key in refs for key in node.keys):
                node.keys, node.details["has_id_keys"] = [refs[key] for key in node.keys], True
            for slot, value in list(node.slots()) if "is_long" not in node.details else ():
                if isinstance(value, (str, bytes, PurePath)) and self._is_left_out(node, path, slot, value):
                    held: Any = node.attributes if type(slot) is str else node.items
                    held[slot] = LEFT_OUT

    def unsaved(self) -> list[str]:
        """What a snapshot cannot hold, and that may matter: names, each with its type."""
        found = []
        for node, path in zip(self._nodes, self._paths):
            is_native = node.kind == "opaque" and not node.type.startswith(("builtins:", "torch", "numpy", "_abc"))
            if (is_native and not node.details.get("is_foreign")) or (node.kind == "array" and node.value is None):
                found.append(f"{readable(path)} ({node.type.rpartition(':')[2]})")
        return found

    def simulators(self) -> list[str]:
        """The simulators whose state is outside Python, or in other processes."""
        owners: dict[int, int] = {}
        found = []
        for index, node in enumerate(self._nodes[: self._bulk_start]):
            owner = owners.get(node.home[0]) if node.home else None
            if owner is not None or node.details.get("is_simulator"):
                owners[index] = index if owner is None else owner
            is_elsewhere = "multiprocessing" in node.type or not node.details.get("is_foreign")
            is_native = node.kind == "opaque" and not node.type.startswith(
                ("builtins:b", "builtins:m", "torch", "numpy")
            )
            if index in owners and is_native and is_elsewhere:
                found.append(readable(self._paths[owners[index]]))
        return list(dict.fromkeys(found))

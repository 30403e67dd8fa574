"""Pairs the nodes of a snapshot with the objects of the new process, by the ways that lead to them."""

from __future__ import annotations

import gc
from array import array
from collections import defaultdict
from typing import Any

from ..place.frames import Level
from . import arrays, baseline, codec, holders, iterators, loaders, walk
from .codec import Ref
from .holders import MISSING, Contents
from .walk import Node, Slot


class Matching:
    def __init__(
        self, nodes: list[Node], levels: list[Level], others: list[Any], passes: dict[int, loaders.Pass] | None
    ) -> None:
        """With `passes`, each iterator is brought to its saved position, and is then matched inside too."""
        self.nodes, self._levels, self._others, self._passes = nodes, levels, others, passes
        self.live: dict[int, Any] = {}
        self.contents: dict[int, Contents] = {}  # of the live objects, before anything is restored
        self.differing: list[int] = []  # nodes that should be the same in the new process, and are not
        self._lookups: dict[int, dict[Any, Any]] = {}
        self._claimed: set[int] = set()
        self._pool: dict[str, list[Any]] | None = None
        self._fingerprints: dict[int, str] = {}
        for index, node in enumerate(nodes):
            if node.home is None:
                self._pair_scope(index, node)
            elif node.home[0] in self.contents:
                self._pair(index, self.child(*node.home))
        self._pair_by_other_ways()
        if passes is not None:
            self._find_same()

    def _pair_scope(self, index: int, node: Node) -> None:
        if node.kind == "others":
            self.live[index], self.contents[index] = None, Contents({}, None, self._others)
        elif node.kind == "frame" and node.details["level"] < len(self._levels):
            level = self.live[index] = self._levels[node.details["level"]]
            self.contents[index] = Contents(
                walk.variables_of(level), None, [] if self._passes is None else level.iterators()
            )
        elif node.kind == "globals" and (module := walk.user_modules().get(node.type[:-1])):
            self.live[index], self.contents[index] = module, Contents(dict(vars(module)))

    def key_of(self, node: Node, key: Any) -> Any:
        """A saved key as the live dictionary has it."""
        if type(key) is not Ref:
            return key
        held = self.nodes[key.index]
        if held.type == "builtins:tuple" and held.items is not None:
            return tuple(self.key_of(held, each) for each in held.items)
        live = self.live.get(key.index, MISSING)
        return id(live) if "has_id_keys" in node.details else live

    def child(self, index: int, slot: Slot) -> Any:
        """What the live object has in that slot, or MISSING."""
        node, contents = self.nodes[index], self.contents.get(index)
        if contents is None or type(slot) is str:
            return contents.attributes.get(slot, MISSING) if contents else MISSING
        if node.keys is None or slot < 0:
            return contents.items[slot] if contents.items and 0 <= slot < len(contents.items) else MISSING
        if index not in self._lookups:
            self._lookups[index] = dict(zip(contents.keys or (), contents.items or ()))
        return self._lookups[index].get(self.key_of(node, node.keys[slot]), MISSING)

    def _fits(self, node: Node, value: Any) -> bool:
        kind = holders.kind_of(type(value))
        if node.kind == "array":
            return (
                kind == "array"
                and holders.is_plain_array(value)
                and node.type.startswith("numpy") != arrays.is_tensor(value)
            )
        named = value if kind in ("function", "class") else type(value)
        return node.kind in (kind, "opaque") and codec.name_of(named) == node.type

    def _pair(self, index: int, value: Any) -> bool:
        node = self.nodes[index]
        if value is MISSING or id(value) in self._claimed or not self._fits(node, value):
            return False
        self.live[index] = value
        if node.kind not in ("opaque", "function", "class") and not isinstance(value, tuple):
            self._claimed.add(id(value))
        if node.kind == "iterator":
            if self._passes is None:
                return True
            if node.details["position"]["kind"] not in ("range", "sequence", "count"):
                iterators.advance(value, node.details["position"], self._passes)
        contents = (
            Contents({"grad": value.grad})
            if "grad" in node.attributes and node.kind == "array"
            else holders.read(value, node.kind)
        )
        if contents and node.kind != "opaque":
            self.contents[index] = contents
            if "same" in node.details or "order" in node.details:
                self._protect(contents.items or [])
        return True

    def _protect(self, items: list[Any]) -> None:
        """A variable such as `batch` may be an item of the data, which must not be written over."""
        for _ in range(3):
            items = [each for each in items if type(each) not in codec.PRIMITIVES and not callable(each)]
            self._claimed.update(id(each) for each in items if type(each) is not tuple)
            items = gc.get_referents(*(each for each in items if type(each) in (tuple, list, dict)))

    def _pair_by_other_ways(self) -> None:
        waiting = list(self.contents)
        for index in waiting:
            for slot, held in self.nodes[index].slots():
                is_unpaired = type(held) is Ref and held.index >= 0 and held.index not in self.live
                if is_unpaired and self._pair(held.index, self.child(index, slot)) and held.index in self.contents:
                    waiting.append(held.index)

    def _fingerprint(self, value: Any) -> str:
        if id(value) not in self._fingerprints:
            self._fingerprints[id(value)] = arrays.fingerprint(value)
        return self._fingerprints[id(value)]

    def _search(self, node: Node) -> Any:
        """Looks among all the live arrays, since a list of batches may have been shuffled."""
        if self._pool is None:
            self._pool = defaultdict(list)
            for each in walk.Walk(self._levels, self._others).nodes:
                if each.kind == "array":
                    self._pool[arrays.kind_of(arrays.layout_of(each.value))].append(each.value)
        for each in self._pool.pop(arrays.kind_of(node.details["layout"]), ()):
            self._pool[self._fingerprint(each)].append(each)
        alike = [
            each for each in self._pool[node.details["same"]] if arrays.is_weight(each) == node.details["is_weight"]
        ]
        return alike[0] if alike and not node.details["is_weight"] else MISSING

    def _content_of(self, index: int) -> str:
        node, value = self.nodes[index], self.live[index]
        if node.kind == "array":
            return self._fingerprint(value)
        live = Node(node.kind, node.type, node.tier, None)
        if node.kind == "table":
            live.details["table"] = holders.read_table(value)
        else:
            _, live.keys, live.items = self.contents[index]
        return baseline.content_of(live) if live.items or node.kind == "table" else ""

    def _find_same(self) -> None:
        for index, node in enumerate(self.nodes):
            if "same" not in node.details or (index in self.live and self._content_of(index) == node.details["same"]):
                continue
            found = self._search(node) if node.kind == "array" else MISSING
            if found is MISSING:
                self.differing.append(index)
            else:
                self.live[index] = found

    def reordered(self, index: int) -> list[Any] | None:
        """The items of a live list in their saved order, or None if they are not the saved ones."""
        by_key = defaultdict(list)
        items = self.contents[index].items or []
        for item in items:
            by_key[baseline.key_of(item)].append(item)
        keys = array("Q", self.nodes[index].details["order"])
        ordered = [by_key[key].pop() for key in keys if by_key[key]]
        return ordered if len(ordered) == len(keys) == len(items) else None

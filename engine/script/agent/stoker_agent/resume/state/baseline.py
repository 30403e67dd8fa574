"""What the script held at its first update. Whatever is still the same is its data or its settings, and not state.

A baseline has only checksums. That of the run's first training is kept in a file, for all later starts.
"""

from __future__ import annotations

import json
import marshal
import os
import weakref
import zlib
from typing import Any

from ... import resume
from . import arrays, holders
from .codec import Ref
from .walk import Node, Walk, paths_of, step_to

PIECE = 4096
SAMPLED_ITEMS = 64
MOST_TEXT = 1000


def _description(item: Any, depth: int = 0) -> str:
    kind = holders.kind_of(type(item))
    if kind == "array" and holders.is_plain_array(item):
        return arrays.fingerprint(item)
    contents = holders.read(item, kind) if kind in ("container", "object") and depth < 4 else None
    if contents:
        return repr(
            [_description(each, depth + 1) for each in (*contents.attributes.values(), *(contents.items or ()))]
        )
    return repr(item) if kind == "value" else type(item).__name__


def key_of(item: Any) -> int:
    """Tells the items of a list apart by their contents, in any process."""
    text = _description(item).encode(errors="backslashreplace")
    return zlib.crc32(text) << 32 | zlib.crc32(text[::-1])


def digest_of(keys: list[Any] | None, items: list[Any], is_set: bool) -> str:
    """Of a long container: of all its items if they are plain values, and otherwise of a sample."""
    checksum = 0
    try:
        if is_set:
            checksum = sum(zlib.crc32(marshal.dumps(item, 2)) for item in items)
        elif arrays.is_array(items[0]) or any(map(arrays.is_array, items[0] if type(items[0]) is tuple else ())):
            raise ValueError
        for part in (keys or [], items) if not is_set else ():
            for at in range(0, len(part), PIECE):
                checksum = zlib.crc32(marshal.dumps(part[at : at + PIECE], 2), checksum)
    except ValueError:
        checksum = (
            0 if is_set else sum(at * key_of(items[at]) for at in range(0, len(items), len(items) // SAMPLED_ITEMS))
        )
    return f"{len(items)} items {checksum}"


def content_of(node: Node) -> str:
    """The fingerprint of an array, a table or a long container."""
    if node.kind == "array":
        return arrays.fingerprint(node.value)
    if node.kind == "table":
        return f"table {zlib.crc32(repr(node.details.get('table')).encode(errors='backslashreplace'))}"
    return digest_of(node.keys, node.items or [], node.type.endswith("set"))


def members_of(items: list[Any]) -> tuple[int, int]:
    """The same for a list and for that list shuffled, within one process."""
    return len(items), sum(map(id, items))


def _checksum(path: str, value: Any) -> int:
    if type(value) in (str, bytes) and len(value) > MOST_TEXT:
        value = (len(value), value[:MOST_TEXT], value[-MOST_TEXT:])
    return zlib.crc32(f"{path}={value!r}".encode(errors="backslashreplace"))


class Baseline:
    def __init__(self) -> None:
        self.values: set[int] = set()  # of each number and string, together with its path
        self.contents: set[str] = set()
        # These two hold only within one process.
        self.lists: set[tuple[int, int]] = set()
        self._arrays: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()

    def take(self, walk: Walk, trained: set[int]) -> Baseline:
        """`trained` has the ids of the tensors that optimizers change."""
        long = set(walk.long)
        for index, (node, path) in enumerate(zip(walk.nodes, paths_of(walk.nodes))):
            if node.kind == "array":
                self.add_array(node.value)
            if index in long:
                self.lists.add(members_of(node.items or []))
            if index in long or (node.kind in ("array", "table") and id(node.value) not in trained):
                self.contents.add(content_of(node))
            for slot, value in node.slots() if index not in long else ():
                if type(value) is not Ref:
                    self.add_value(path + step_to(node, slot), value)
        return self

    def add_value(self, path: str, value: Any) -> None:
        self.values.add(_checksum(path, value))

    def has_value(self, path: str, value: Any) -> bool:
        return _checksum(path, value) in self.values

    def add_array(self, array: Any) -> None:
        self._arrays[id(array)] = array

    def has_array(self, array: Any) -> bool:
        """Whether this very object was there. The script then changes it in place, if at all."""
        return self._arrays.get(id(array)) is array

    def write(self, rank: int) -> None:
        path = resume.own_path(f"baseline-{rank}.json")
        with open(path + ".tmp", "w", opener=resume.open_private) as file:
            json.dump([list(self.values), list(self.contents)], file)
        os.replace(path + ".tmp", path)

    def read(self, rank: int) -> Baseline:
        """Without the file, everything counts as changed, which costs only room."""
        try:
            with open(resume.own_path(f"baseline-{rank}.json")) as file:
                self.values, self.contents = map(set, json.load(file))
        except (OSError, ValueError):
            pass
        return self

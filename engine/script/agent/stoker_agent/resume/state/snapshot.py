"""A snapshot's file: safetensors with two tensors of bytes. `arrays` has the stored arrays, one after another.
`snapshot` is compressed JSON, with the nodes and the place in the script. Loading runs no code of the file's.
"""

from __future__ import annotations

import json
import os
import struct
import sys
import zlib
from typing import Any, BinaryIO

from ... import resume
from .. import Unresumable
from . import arrays, codec
from .walk import Node

FORMAT = "1"
HEADER_BYTES = 376
PIECE = 1 << 20
ZEROS = bytes(PIECE)


def _without_zeros(data: memoryview) -> memoryview:
    """A replay buffer is mostly empty at first."""
    end = len(data)
    while end >= PIECE and data[end - PIECE : end].tobytes() == ZEROS:
        end -= PIECE
    return data[:end]


def _header(array_bytes: int, text_bytes: int, checksum: int) -> bytes:
    def entry(start: int, length: int) -> dict[str, Any]:
        return {"dtype": "U8", "shape": [length], "data_offsets": [start, start + length]}

    metadata = {"stoker_state": FORMAT, "crc32": f"{checksum:08x}"}
    header = {"__metadata__": metadata, "arrays": entry(0, array_bytes), "snapshot": entry(array_bytes, text_bytes)}
    return struct.pack("<Q", HEADER_BYTES) + json.dumps(header).encode().ljust(HEADER_BYTES)


def _row(node: Node) -> list[Any]:
    return [
        node.kind,
        node.type,
        node.tier,
        list(node.home or ()),
        node.attributes,
        node.keys,
        node.items,
        node.details,
    ]


def write(path: str, about: dict[str, Any], nodes: list[Node], stored: list[Node]) -> None:
    with open(path + ".tmp", "wb", opener=resume.open_private) as file:
        file.write(_header(0, 0, 0))
        offset = 0
        for node in stored:
            data = _without_zeros(arrays.bytes_of(node.value))
            node.details["stored"] = [offset, len(data), zlib.crc32(data)]
            offset += file.write(data)
        text = zlib.compress(codec.dumps({**about, "nodes": list(map(_row, nodes))}), 1)
        file.write(text)
        file.seek(0)
        file.write(_header(offset, len(text), zlib.crc32(text)))
        file.flush()
        os.fsync(file.fileno())
    os.replace(path + ".tmp", path)


def _interned(key: Any) -> Any:
    """As the script's own keys are. Pickle writes a string once for each object, so its files would differ."""
    return sys.intern(key) if type(key) is str else key


def damaged(path: str, reason: Any) -> Unresumable:
    name = os.path.relpath(path, resume.WORKING_FOLDER)
    return Unresumable(f"{name} is damaged ({reason}); move that checkpoint away to go on from an earlier one")


class Snapshot:
    def __init__(self, path: str) -> None:
        """Checks all but the arrays. The nodes are decoded later, since that needs the script's libraries."""
        self._path = path
        try:
            self._file: BinaryIO = open(path, "rb")  # noqa: SIM115
            (length,) = struct.unpack("<Q", self._file.read(8))
            header = json.loads(self._file.read(min(length, HEADER_BYTES)))
            metadata, (start, end) = header["__metadata__"], header["snapshot"]["data_offsets"]
            if metadata["stoker_state"] != FORMAT:
                raise Unresumable(f"{path} is from a newer Stoker; upgrade to resume it")
            self._start = 8 + length
            self._file.seek(self._start + start)
            text = self._file.read(min(end - start, os.path.getsize(path)))
            if f"{zlib.crc32(text):08x}" != metadata["crc32"]:
                raise ValueError("its checksum is wrong")
            self._text = zlib.decompress(text)
        except (OSError, ValueError, KeyError, TypeError, OverflowError, struct.error) as error:
            raise damaged(
                path, getattr(error, "strerror", None) or "it is cut short, or its bytes have changed"
            ) from None

    def place(self) -> dict[str, Any]:
        """The part that is plain JSON."""
        stored = json.loads(self._text)["dict"]
        return json.loads(dict(zip(*stored))["place"])

    def decode(self) -> tuple[dict[str, Any], list[Node]]:
        about = codec.loads(self._text)
        nodes = []
        for kind, type_name, tier, home, *contents in about.pop("nodes"):
            nodes.append(node := Node(kind, type_name, tier, tuple(home) or None))
            attributes, keys, node.items, node.details = contents
            node.attributes = {_interned(name): value for name, value in attributes.items()}
            node.keys = keys and list(map(_interned, keys))
        return about, nodes

    def array(self, node: Node) -> Any:
        offset, length, checksum = node.details["stored"]
        data = bytearray(node.details["bytes"])
        self._file.seek(self._start + offset)
        self._file.readinto(memoryview(data)[:length])  # type: ignore[attr-defined]
        if zlib.crc32(memoryview(data)[:length]) != checksum:
            raise damaged(self._path, "its bytes have changed")
        return arrays.from_bytes(node.details["layout"], data)

    def close(self) -> None:
        self._file.close()
        self._text = b""

"""A script's weights and optimizer state, to and from a safetensors file.

Weights have the names of the model's state_dict, after the model's own name if there are several.
An optimizer's tensors are named `optimizer.GROUP.PARAMETER.KEY`, and the metadata's "optimizers" has
the rest of its state as JSON. An EMA or other copy of the model is `copy.NAME.KEY`.
A weight that is tied to another is stored once, and the metadata's "tied" gives the stored name for each other one.
The metadata's "crc32" is the checksum of all that follows the header. Nothing is pickled, so loading runs no code.
"""

from __future__ import annotations

import contextlib
import json
import os
import struct
import sys
import zlib
from collections.abc import Iterable
from typing import Any, BinaryIO, NamedTuple

from ..core.fetch import to_bytes
from ..pytorch import names
from ..pytorch.groups import Group, Tensor

# Frozen weights beyond this size, such as those under LoRA, are left out: training cannot change them.
MOST_FROZEN_BYTES = 256 << 20
NO_CHECKSUM = "00000000"

# fmt: off
DTYPES = {
    "float64": "F64", "float32": "F32", "float16": "F16", "bfloat16": "BF16", "float8_e4m3fn": "F8_E4M3",
    "float8_e5m2": "F8_E5M2", "complex64": "C64", "int64": "I64", "int32": "I32", "int16": "I16", "int8": "I8",
    "uint8": "U8", "bool": "BOOL",
}
# fmt: on


def _size(tensor: Tensor) -> int:
    return tensor.numel() * tensor.element_size()


def weights_of(groups: list[Group]) -> dict[str, Tensor]:
    torch = sys.modules["torch"]
    models = list({id(model): model for group in groups for model in group.live_models()}.values())
    weights: dict[str, Tensor] = {}
    prefixes: set[str] = set()
    for model in models:
        prefix = names.distinct(names.model_name(model), prefixes)
        prefixes.add(prefix)
        for name, value in model.state_dict(keep_vars=True).items():
            if isinstance(value, torch.Tensor):
                weights[(prefix + "." if len(models) > 1 else "") + names.own_name(name)] = value
    for group in groups:
        weights.update({f"{group.name}.{name}": value for name, value in group.loose.items()})
    trained = {key for group in groups for key in group.names}
    frozen = [
        name
        for name, value in weights.items()
        if isinstance(value, torch.nn.Parameter) and not value.requires_grad and id(value) not in trained
    ]
    if sum(_size(weights[name]) for name in frozen) > MOST_FROZEN_BYTES:
        for name in frozen:
            del weights[name]
    return weights


def describe_models(groups: list[Group], weights: dict[str, Tensor]) -> dict[str, str]:
    """Metadata: whether the names start with their models' names, and whether frozen weights are left out."""
    models = {id(model): model for group in groups for model in group.live_models()}.values()
    stored = set(map(id, weights.values()))
    is_whole = all(id(each) in stored for model in models for each in model.parameters())
    return {"models": str(len(models)), "frozen": "stored" if is_whole else "left out"}


def total_bytes(tensors: Iterable[Tensor]) -> int:
    return sum(map(_size, tensors))


def flatten(value: Any, name: str, tensors: dict[str, Tensor]) -> Any:
    if isinstance(value, sys.modules["torch"].Tensor):
        tensors[name] = value
        return {"tensor": name, "on_cpu": value.is_cpu}
    if isinstance(value, dict):
        return {"dict": [[key, flatten(item, f"{name}.{key}", tensors)] for key, item in value.items()]}
    if isinstance(value, (list, tuple)):
        return [flatten(item, f"{name}.{index}", tensors) for index, item in enumerate(value)]
    return value


class Contents(NamedTuple):
    tensors: dict[str, Tensor]
    metadata: dict[str, str]


def contents_of(weights: dict[str, Tensor], groups: list[Group], metadata: dict[str, str]) -> Contents:
    """What a file has of these weights, and of the groups' optimizers."""
    first_names = {id(tensor): name for name, tensor in reversed(weights.items())}
    tied = {name: first_names[id(tensor)] for name, tensor in weights.items() if first_names[id(tensor)] != name}
    tensors = {name: tensor for name, tensor in weights.items() if name not in tied}
    metadata = {"format": "pt", "tied": json.dumps(tied), "weights": str(len(tensors)), **metadata}
    states: dict[str, Any] = {}
    for group in groups:
        state = group.optimizer_state()
        own = {group.names[id(each)]: state[each] for each in group.parameters if each in state}
        states[group.name] = flatten(own, f"optimizer.{group.name}", tensors)
    return Contents(tensors, {"optimizers": json.dumps(states), **metadata})


def save(path: str, contents: Contents) -> None:
    tensors, checksum = contents.tensors, 0
    header: dict[str, Any] = {"__metadata__": {"crc32": NO_CHECKSUM, **contents.metadata}}
    offset = 0
    for name, tensor in tensors.items():
        dtype = DTYPES.get(str(tensor.dtype).removeprefix("torch."))
        if dtype is None or tensor.is_sparse:
            raise ValueError(f"safetensors cannot hold {name}, a {tensor.layout} tensor of {tensor.dtype}")
        header[name] = {"dtype": dtype, "shape": list(tensor.shape), "data_offsets": [offset, offset + _size(tensor)]}
        offset += _size(tensor)
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    try:
        with open(path + ".tmp", "wb") as file:
            file.write(struct.pack("<Q", len(text)) + text)
            for tensor in tensors.values():
                data = to_bytes(tensor)
                checksum = zlib.crc32(data, checksum)
                file.write(data)
            file.seek(8 + text.index(NO_CHECKSUM.encode()))
            file.write(f"{checksum:08x}".encode())
            file.flush()
            os.fsync(file.fileno())
        os.replace(path + ".tmp", path)
    finally:
        if os.path.exists(path + ".tmp"):
            os.remove(path + ".tmp")


class Reader:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        (length,) = struct.unpack("<Q", file.read(8))
        size = os.fstat(file.fileno()).st_size
        self.header = json.loads(file.read(min(length, size)))
        self.metadata = self.header.pop("__metadata__")
        self._start = 8 + length
        if any(self._start + entry["data_offsets"][1] > size for entry in self.header.values()):
            raise ValueError("it is cut short")
        self.header.update({name: self.header[to] for name, to in json.loads(self.metadata.get("tied", "{}")).items()})

    def verify(self) -> None:
        """Stoker 0.1.0 wrote no checksum."""
        self._file.seek(self._start)
        checksum = 0
        while piece := self._file.read(1 << 20):
            checksum = zlib.crc32(piece, checksum)
        if self.metadata.get("crc32", f"{checksum:08x}") != f"{checksum:08x}":
            raise ValueError("its bytes have changed")

    def close(self) -> None:
        self._file.close()

    def tensor(self, name: str) -> Tensor:
        torch = sys.modules["torch"]
        entry = self.header[name]
        dtype = getattr(torch, next(ours for ours, theirs in DTYPES.items() if theirs == entry["dtype"]))
        begin, end = entry["data_offsets"]
        self._file.seek(self._start + begin)
        data = bytearray(self._file.read(end - begin))
        return (torch.frombuffer(data, dtype=dtype) if data else torch.empty(0, dtype=dtype)).reshape(entry["shape"])

    def rebuild(self, stored: Any, present: Any, device: Any) -> Any:
        """Undoes flatten. A tensor is written over the present one, whose address compiled code may know."""
        if isinstance(stored, list):
            return [self.rebuild(item, None, device) for item in stored]
        if not isinstance(stored, dict):
            return stored
        if "dict" in stored:
            present = present if isinstance(present, dict) else {}
            return {key: self.rebuild(item, present.get(key), device) for key, item in stored["dict"]}
        tensor = self.tensor(stored["tensor"])
        if getattr(present, "shape", None) != tensor.shape:
            return tensor.clone() if stored["on_cpu"] else tensor.to(device)
        present.data.copy_(tensor)
        return present


def open_verified(path: str) -> Reader:
    """Raises OSError or ValueError."""
    file = open(path, "rb")  # noqa: SIM115
    try:
        reader = Reader(file)
        reader.verify()
    except (KeyError, TypeError, AttributeError, struct.error, UnicodeError, json.JSONDecodeError):
        raise ValueError("it is cut short, or its bytes have changed") from None
    return reader


def load(path: str, groups: list[Group], copies: dict[str, Tensor]) -> dict[str, str]:
    """Returns the metadata. A copy that the script made after the checkpoint stays as it is."""
    weights = weights_of(groups)
    with contextlib.closing(open_verified(path)) as reader:
        states = json.loads(reader.metadata["optimizers"])
        for name, weight in weights.items():
            if reader.header.get(name, {}).get("shape") != list(weight.shape):
                raise ValueError(f"the checkpoint is of another model: it has no {name} of shape {list(weight.shape)}")
        weights.update(
            {
                name: copy
                for name, copy in copies.items()
                if reader.header.get(name, {}).get("shape") == list(copy.shape)
            }
        )
        # Through `data`, since a graph that is waiting for its backward pass may hold the weights.
        for name, weight in weights.items():
            weight.data.copy_(reader.tensor(name))
        for group in groups:
            optimizer: Any = group.optimizer()
            stored = dict(states.get(group.name, {}).get("dict", ()))
            for parameter in group.parameters:
                present = optimizer.state.pop(parameter, None)
                name = group.names[id(parameter)]
                if name in stored:
                    optimizer.state[parameter] = reader.rebuild(stored[name], present, parameter.device)
    return dict(reader.metadata)

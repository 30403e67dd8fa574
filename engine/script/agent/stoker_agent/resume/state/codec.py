"""Python values to and from JSON. Loading runs no code but the constructors of the few types named here."""

from __future__ import annotations

import base64
import datetime
import enum
import functools
import json
import pathlib
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from . import arrays

Result = TypeVar("Result")

PRIMITIVES = frozenset({type(None), bool, int, float, str})
TIMES = (datetime.datetime, datetime.date, datetime.timedelta)


class Ref:
    """Stands for a node of a snapshot. There is one Ref for each node."""

    __slots__ = ("index",)

    def __init__(self, index: int) -> None:
        self.index = index


def name_of(thing: Any) -> str:
    """The name of a class or a function, for `look_up`."""
    module = getattr(thing, "__module__", None)
    return f"{'__main__' if module == '__mp_main__' else module}:{getattr(thing, '__qualname__', '')}"


def look_up(name: str) -> Any:
    """Imports nothing. Returns None if there is no such thing."""
    module, _, path = name.partition(":")
    return functools.reduce(lambda owner, part: getattr(owner, part, None), path.split("."), sys.modules.get(module))


def cached_by_class(function: Callable[[type], Result]) -> Callable[[type], Result]:
    """functools.cache, for whose wrapper mypy does not take a class to be hashable."""
    return functools.cache(function)


@cached_by_class
def is_immutable(kind: type) -> bool:
    """Whether a snapshot holds values of this type themselves, with no node."""
    names = {name_of(base) for base in kind.__mro__}
    if kind in PRIMITIVES or kind in (bytes, complex, range, *TIMES) or issubclass(kind, (enum.Enum, pathlib.PurePath)):
        return True
    return bool(
        names & {"numpy:number", "numpy:bool", "numpy:bool_", "numpy:str_", "torch:dtype", "torch:device", "torch:Size"}
    )


def _text(data: Any) -> str:
    return base64.b64encode(data).decode()


def _encode_rare(value: Any) -> Any:
    kind = type(value)
    if isinstance(value, enum.Enum):
        return {"enum": [name_of(kind), _encode(value.value) if is_immutable(type(value.value)) else None, value.name]}
    if isinstance(value, pathlib.PurePath):
        return {"path": str(value)}
    if kind in TIMES:
        return {kind.__name__: value.total_seconds() if kind is datetime.timedelta else value.isoformat()}
    if kind is bytes:
        return {"bytes": _text(value)}
    if kind is complex:
        return {"complex": [value.real, value.imag]}
    if kind is range:
        return {"range": [value.start, value.stop, value.step]}
    if name_of(kind) in ("torch:dtype", "torch:device", "torch:Size"):
        return {kind.__name__: list(value) if kind.__name__ == "Size" else str(value)}
    is_scalar = not arrays.is_array(value)
    value = sys.modules["numpy"].asarray(value) if is_scalar else value
    return {"scalar" if is_scalar else "array": [arrays.layout_of(value), _text(arrays.bytes_of(value))]}


def _encode(value: Any) -> Any:
    kind = type(value)
    if kind in PRIMITIVES:
        return value
    if kind is Ref:
        return {"ref": value.index}
    if kind is list or kind is tuple:
        items = list(value) if PRIMITIVES.issuperset(map(type, value)) else list(map(_encode, value))
        return items if kind is list else {"tuple": items}
    if kind is dict:
        return {"dict": [_encode(list(value)), _encode(list(value.values()))]}
    return _encode_rare(value)


def _member(name: str, value: Any, member: str) -> Any:
    kind = look_up(name)
    is_enum = isinstance(kind, type) and issubclass(kind, enum.Enum)
    return (kind.__members__[member] if member in kind.__members__ else kind(value)) if is_enum else value


_DECODERS: dict[str, Any] = {
    "tuple": tuple,
    "dict": lambda parts: dict(zip(*parts)),
    "enum": lambda parts: _member(*parts),
    "path": pathlib.Path,
    "datetime": datetime.datetime.fromisoformat,
    "date": datetime.date.fromisoformat,
    "timedelta": lambda seconds: datetime.timedelta(seconds=seconds),
    "bytes": base64.b64decode,
    "complex": lambda parts: complex(*parts),
    "range": lambda parts: range(*parts),
    "dtype": lambda name: getattr(sys.modules["torch"], name.removeprefix("torch.")),
    "device": lambda name: sys.modules["torch"].device(name),
    "Size": lambda sizes: sys.modules["torch"].Size(sizes),
    "array": lambda parts: arrays.from_bytes(parts[0], bytearray(base64.b64decode(parts[1]))),
    "scalar": lambda parts: _DECODERS["array"](parts)[()],
}


def dumps(value: Any) -> bytes:
    return json.dumps(_encode(value), separators=(",", ":")).encode()


def loads(text: bytes) -> Any:
    decoders = {**_DECODERS, "ref": functools.cache(Ref)}
    return json.loads(text, object_pairs_hook=lambda pairs: decoders[pairs[0][0]](pairs[0][1]))

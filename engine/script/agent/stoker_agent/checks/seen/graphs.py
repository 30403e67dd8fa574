"""The autograd graph of a loss. It shows what the script has computed, whether by modules, functions or by hand."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Generator
from typing import Any, TypeVar

from ... import lines
from ...core import events
from ...lines import Line
from ...pytorch import graph
from ...pytorch.graph import Node, kind_of
from ...pytorch.groups import Tensor
from .. import torch

Found = TypeVar("Found")

# These only move, pick or convert values.
RESHAPING = frozenset(
    {"View", "UnsafeView", "Reshape", "ReshapeAlias", "Transpose", "T", "Permute", "Slice", "Select", "Index"}
    | {"Squeeze", "Unsqueeze", "Clone", "ToCopy", "Alias", "Expand"}
)
SUMMING = frozenset({"Mean", "Sum", "Add", "Mul", "Div", "Stack", "_DDPSink"})
LABEL_LOSSES = frozenset({"NllLoss", "NllLoss2D"})
BINARY_LOSSES = frozenset({"BinaryCrossEntropy", "BinaryCrossEntropyWithLogits"})
DISTANCES = frozenset({"MseLoss", "L1Loss", "SmoothL1Loss", "HuberLoss"})
ELEMENTWISE = frozenset(
    {"Sub", "Rsub", "Neg", "Pow", "Abs", "Sqrt", "Log", "Exp", "Where", "Clamp", "Minimum", "Maximum", "Min", "Max"}
    | {"MaskedFill", "Gather", "Norm", "LinalgVectorNorm"}
)
IN_LOSS = RESHAPING | SUMMING | LABEL_LOSSES | BINARY_LOSSES | DISTANCES | ELEMENTWISE
MOST_LOSS_NODES = 200
# A GAN makes a few backward passes before the same one comes again.
MOST_TRACED_PASSES = 8


def all_nodes(backward: events.Backward) -> list[Node]:
    return graph.walk(graph.roots_of(backward.tensors))


def loss_nodes(backward: events.Backward, through: frozenset[str] = IN_LOSS) -> list[Node]:
    """The nodes from the loss back to the model's last layers, which are included."""
    left = iter(range(MOST_LOSS_NODES, 0, -1))
    return graph.walk(graph.roots_of(backward.tensors), lambda node: kind_of(node) in through and next(left, 0))


def is_compiled(nodes: list[Node]) -> bool:
    return any(kind_of(node) == "CompiledFunction" for node in nodes)


def producer(node: Node, position: int = 0) -> Node:
    """The operation that has made one of a node's inputs, however it was reshaped since. It may be None."""
    node = node.next_functions[position][0]
    while kind_of(node) in RESHAPING:
        node = node.next_functions[0][0]
    return node


def shape_of(node: Node, output: int = 0) -> tuple[int, ...] | None:
    """Of the operation's result. Older versions of PyTorch do not tell."""
    described = getattr(node, "_input_metadata", None)
    return tuple(described[output].shape) if described and not described[output].is_nested_tensor else None


@functools.cache
def _may_recompute() -> bool:
    return bool(lines.search(r"checkpoint\w*\(|checkpointing|saved_tensors_hooks|save_on_cpu"))


def saved(node: Node, name: str) -> Tensor | None:
    """A tensor that the node keeps for the backward pass. One that would have to be computed again is left alone."""
    raw: Any = getattr(node, f"_raw_saved_{name}", None)
    if raw is None or (raw.unpack_hook if hasattr(raw, "unpack_hook") else _may_recompute()):
        return None
    try:
        tensor = getattr(node, f"_saved_{name}")
    except RuntimeError:  # it has been freed, or changed in place
        return None
    return tensor.data if type(tensor) in (torch().Tensor, torch().nn.Parameter) else None


def signed(value: int) -> int:
    """A node gives its negative integers as unsigned ones."""
    return value - (1 << 64) if value >= 1 << 63 else value


def line_of(node: Node) -> Line | None:
    """The user's line that made a node, if that happened within `traced`."""
    places = (re.match(r'\s*File "(.*)", line (\d+)', text) for text in reversed(node.metadata.get("traceback_", ())))
    return next((Line(each[1], int(each[2])) for each in places if each and lines.is_users(each[1])), None)


class _Tracing:
    """Anomaly detection records the stack at which each node is made. It must be off during the backward pass."""

    def __init__(self) -> None:
        self._users = 0
        self._was_on = False

    def __enter__(self) -> None:
        self._users += 1
        if self._users == 1:
            self._was_on = torch().is_anomaly_enabled()
            if not self._was_on:
                torch().set_anomaly_enabled(True, False)

    def __exit__(self, *_: object) -> None:
        self._users -= 1
        if not self._users and not self._was_on:
            torch().set_anomaly_enabled(False, True)


_tracing = _Tracing()


def traced(find: Callable[[events.Backward], Found | None]) -> Generator[Any, Any, Found | None]:
    """Looks again for what `find` has found, in graphs whose nodes know their lines. That slows the forward pass."""
    for _ in range(MOST_TRACED_PASSES):
        yield events.after_backward
        with _tracing:
            backward = yield events.before_backward
        if result := find(backward):
            return result
    return None


def first_finding(find: Callable[[events.Backward], Found | None], passes: int) -> Generator[Any, Any, Found | None]:
    """Tries `find` on that many backward passes. What it finds is found again with its lines."""
    for _ in range(passes):
        if find((yield events.before_backward)):
            return (yield from traced(find))
    return None

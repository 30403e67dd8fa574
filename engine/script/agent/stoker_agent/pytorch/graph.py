"""Reading the autograd graph behind a tensor, without running or changing it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from .groups import Tensor

Node = Any


def kind_of(node: Node) -> str:
    """The operation: "Softmax" for a SoftmaxBackward0."""
    return type(node).__name__.partition("Backward")[0]


def inputs_of(node: Node) -> list[Node]:
    """None stands for an input that needs no gradient."""
    return [each for each, _ in node.next_functions]


def roots_of(tensors: Any) -> list[Node]:
    """Takes the first argument of `backward`."""
    listed = tensors if isinstance(tensors, (list, tuple)) else [tensors]
    return [each.grad_fn for each in listed if getattr(each, "grad_fn", None) is not None]


def walk(roots: Iterable[Node], enters: Callable[[Node], object] | None = None) -> list[Node]:
    """The nodes from the roots back, the nearest first. The walk does not go on past a node that `enters` rejects."""
    nodes = list(dict.fromkeys(roots))
    seen = {None, *nodes}
    for node in nodes:  # it grows meanwhile
        for each, _ in node.next_functions if enters is None or enters(node) else ():
            if each not in seen:
                seen.add(each)
                nodes.append(each)
    return nodes


def leaves_of(nodes: list[Node]) -> list[Tensor]:
    """The tensors that a backward pass gives a gradient."""
    return [node.variable for node in nodes if type(node).__name__ == "AccumulateGrad"]

"""Checks of how the loss is computed."""

from __future__ import annotations

from .. import lines
from ..core import events
from ..pytorch import graph
from ..pytorch.graph import Node, kind_of
from . import COMPILED, POOR_LEARNING, Finding, NotChecked, Watch, check
from .seen import graphs

PASSES = 7  # a GAN's generator may have only every sixth
PROBABILITIES = {"Softmax": "softmax", "Sigmoid": "sigmoid"}
# The operations by which a script asks for all pairs of two vectors.
PAIRING = ("Unsqueeze", "T", "Transpose", "Permute")


def _loss_taking_logits(node: Node, in_sum: set[Node]) -> str:
    """nll_loss with no reduction is also a way to pick each row's probability."""
    kind = kind_of(node)
    if kind in graphs.LABEL_LOSSES and node in in_sum and node._saved_reduction:
        return "nll_loss"
    names = {
        "LogSoftmax": "cross_entropy or log_softmax",
        "BinaryCrossEntropyWithLogits": "a binary cross-entropy with logits",
        "Logsumexp": "a distribution's logits",
    }
    return names.get(kind, "")


def _double_softmax(backward: events.Backward) -> Finding | None:
    in_sum = set(graphs.loss_nodes(backward, graphs.SUMMING))
    for node in graphs.loss_nodes(backward, graphs.IN_LOSS | {"LogSoftmax"}):
        loss = _loss_taking_logits(node, in_sum)
        given = graphs.producer(node) if loss else None
        if name := PROBABILITIES.get(kind_of(given)):
            if name == "sigmoid" and kind_of(node) == "Logsumexp":
                continue
            wants = "log-probabilities" if loss == "nll_loss" else "logits"
            return Finding(
                f"The output of a {name} goes into a loss that takes {wants}, which flattens the gradient.",
                f"It reaches {loss} at {graphs.line_of(node)}.",
                "Use log_softmax here."
                if loss == "nll_loss"
                else f"Remove this {name}, and give the loss the raw scores.",
                lines.refine(graphs.line_of(given), f"(?i)(?<!log_){name}", rf"(?<!Log){name.title()}(2d)?\("),
            )
    return None


@check("double-softmax")
def double_softmax() -> Watch:
    finding = yield from graphs.first_finding(_double_softmax, PASSES)
    if finding:
        return finding
    nodes = graphs.loss_nodes((yield events.before_backward), graphs.IN_LOSS | {"LogSoftmax"})
    return NotChecked(COMPILED) if graphs.is_compiled(nodes) else None


def _widened(node: Node) -> tuple[int, ...] | None:
    """The shape of a column or a vector that this operation has spread over a square, against the other of the two."""
    kind, made = kind_of(node), graphs.shape_of(node)
    if kind not in ("Sub", "Rsub", "Mul", "Expand") or not made or made != (made[0], made[0]) or made[0] < 2:
        return None
    inputs = [(each, output) for each, output in node.next_functions if each is not None]
    shapes = [graphs.shape_of(*each) for each in inputs]
    narrow = {(made[0], 1), (made[0],)}
    if len(inputs) != 1 or shapes[0] not in narrow or kind_of(inputs[0][0]) == "AccumulateGrad":
        return None
    if kind == "Mul":
        other = graphs.saved(node, "self" if node.next_functions[0][0] is None else "other")
        return shapes[0] if other is not None and {tuple(other.shape), shapes[0]} == narrow else None
    return shapes[0]


def _asks_for_pairs(line: lines.Line | None) -> bool:
    code = lines.code_of(line) if line else ""
    return code.count("None") + code.count("unsqueeze") > 1 or any(
        word in code for word in (".T", ".t()", "expand", "(1, -1)", "[None")
    )


def _loss_broadcast(backward: events.Backward) -> Finding | None:
    nodes = graphs.loss_nodes(backward)
    in_distance = {each for node in nodes if kind_of(node) in graphs.DISTANCES for each in graph.inputs_of(node)}
    for node in nodes:
        shape = _widened(node) if kind_of(node) != "Expand" or node in in_distance else None
        if (
            shape
            and (node in in_distance or kind_of(graph.inputs_of(node)[0]) not in PAIRING)
            and not _asks_for_pairs(graphs.line_of(node))
        ):
            size = shape[0]
            other = f"({size},)" if len(shape) == 2 else f"({size}, 1)"
            return Finding(
                "The loss compares every prediction with every target, because their shapes broadcast.",
                f"{shape} against {other} has made a matrix of {size} by {size}.",
                "Give both the same shape, with squeeze(-1) or unsqueeze(-1).",
                graphs.line_of(node),
                explains=("overfitting", *POOR_LEARNING),
            )
    return None


@check("loss-broadcast")
def loss_broadcast() -> Watch:
    backward = yield events.before_backward
    roots = graph.roots_of(backward.tensors)
    if graphs.is_compiled(graphs.loss_nodes(backward, graphs.SUMMING)):
        return NotChecked(COMPILED)
    if roots and graphs.shape_of(roots[0]) is None:
        return NotChecked("this version of PyTorch does not tell the shapes in its graph")
    del backward, roots
    return (yield from graphs.first_finding(_loss_broadcast, PASSES))

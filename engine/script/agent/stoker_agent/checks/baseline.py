"""Tells the host the loss of a model that ignores its inputs, so that `stoker why` can see a run that learns nothing.

That is the entropy of the labels, or the variance of the targets. It is sent only for a script that validates, and
whose loss is a plain mean of one of those two kinds.
"""

from __future__ import annotations

import itertools
from typing import Any

from ..core import events
from ..core.agent import agent
from ..pytorch.graph import kind_of
from ..pytorch.groups import Tensor
from . import subscriber_for, torch
from .seen import graphs, validations

MOST_PASSES, MOST_TARGETS, MOST_VALIDATIONS = 200, 50_000, 3
FEWEST_TARGETS, TARGETS_PER_CLASS = 200, 20
MEAN = 1  # PyTorch's code for that reduction

_targets: list[Tensor] = []
_kinds: set[str] = set()


def _note_targets(backward: events.Backward) -> None:
    nodes = graphs.loss_nodes(backward, frozenset({"Mul", "Div", "_DDPSink"}))
    node: Any = nodes[-1] if nodes else None
    kind = kind_of(node)
    is_plain = kind in ("NllLoss", "MseLoss", *graphs.BINARY_LOSSES) and node._saved_reduction == MEAN
    has_weights = is_plain and any(graphs.saved(node, name) is not None for name in ("weight", "pos_weight"))
    targets = graphs.saved(node, "target") if is_plain and not has_weights else None
    _kinds.add(kind)
    if targets is None or len(_kinds) > 1 or not targets.dim() or targets.dim() > 2:
        _subscriber.retire()
        return
    ignored = graphs.signed(node._saved_ignore_index) if kind == "NllLoss" else None
    _targets.append(
        targets.reshape(len(targets), -1).clone() if ignored is None else targets.masked_fill(targets == ignored, -1)
    )
    if len(_targets) == MOST_PASSES or targets.numel() * len(_targets) > MOST_TARGETS:
        _subscriber.unsubscribe(_note_targets)


def _loss_of(targets: Tensor) -> float | None:
    if "MseLoss" in _kinds:
        return float(targets.float().var(0).mean())
    if "NllLoss" not in _kinds:
        share = targets.float().mean(0).clamp(1e-6, 1 - 1e-6)
        return float(-(share * share.log() + (1 - share) * (1 - share).log()).mean())
    counts = targets[targets >= 0].unique(return_counts=True)[1]
    shares = counts / counts.sum()
    return float(-(shares * shares.log()).sum()) if counts.sum() >= TARGETS_PER_CLASS * len(counts) else None


def _report(validation: validations.Validation) -> None:
    """Each of the first validations brings a better estimate."""
    has_enough = sum(map(len, _targets)) >= FEWEST_TARGETS and len({each.shape[1:] for each in _targets}) == 1
    if validation.is_over and has_enough and agent.rank == 0 and (loss := _loss_of(torch().cat(_targets).cpu())):
        agent.send_report({"baseline": loss})
    if validation.is_over and next(_validations) == MOST_VALIDATIONS:
        _subscriber.retire()


_validations = itertools.count(1)
_subscriber = subscriber_for("finding the baseline", _targets.clear)
_subscriber.subscribe(events.before_backward, _note_targets)
_subscriber.subscribe(validations.validated, _report)

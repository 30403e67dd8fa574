"""Checks of the order of the training data."""

from __future__ import annotations

import itertools
import weakref
from typing import Any

from .. import lines
from ..core import events
from ..lines import Line
from ..pytorch.graph import kind_of
from ..resume.place import frames
from . import POOR_LEARNING, Finding, NotChecked, Watch, check, suspicions, torch
from .seen import graphs, made

FEWEST_ROWS, FEWEST_BATCHES = 4, 4  # in a batch, and before anything is said
SHORTEST_RUN = 16  # of rows with one label
MOST_BATCHES, MOST_PASSES = 2000, 100


def _labels_in(backward: events.Backward) -> list[int] | None:
    """The classes of a batch's rows, if its loss has one for each."""
    for node in graphs.loss_nodes(backward):
        kind = kind_of(node)
        targets = graphs.saved(node, "target") if kind == "NllLoss" or kind in graphs.BINARY_LOSSES else None
        if targets is not None and FEWEST_ROWS <= targets.numel() == len(targets):
            labels = targets.reshape(-1).tolist()
            return list(map(int, labels)) if all(label == int(label) >= 0 for label in labels) else None
    return None


def _all_labels(dataset: Any) -> list[Any]:
    """Those of the usual kinds of data set, without running any of its code."""
    held = getattr(dataset, "__dict__", {})
    if isinstance(dataset, torch().utils.data.Subset):
        of_whole = _all_labels(dataset.dataset)
        return [of_whole[int(at)] for at in dataset.indices] if of_whole else []
    found: list[Any] = [held.get(name) for name in ("targets", "labels", "y")] + list(held.get("tensors", ())[-1:])
    labels: Any = next((each for each in found if isinstance(each, list) or getattr(each, "ndim", 0) in (1, 2)), [])
    labels = labels if isinstance(labels, list) else labels.reshape(-1).tolist()
    return labels if all(type(each) in (int, float) for each in labels[:100]) else []


def _runs_of(labels: list[Any]) -> list[tuple[Any, int]]:
    return [(label, len(list(run))) for label, run in itertools.groupby(labels)]


def _is_one_class_after_another(runs: list[tuple[Any, int]]) -> bool:
    return len(runs) == len(dict(runs)) and all(length >= SHORTEST_RUN for _, length in runs[1:-1])


def _loop_line() -> Line | None:
    loops = [
        (level, loop)
        for level in frames.levels()
        for loop in level.route.loops()
        if lines.is_users(level.frame.f_code.co_filename)
    ]
    return Line(loops[-1][0].frame.f_code.co_filename, loops[-1][1].lineno) if loops else lines.user_line()


@check("not-shuffled")
def not_shuffled() -> Watch:
    """A rare class also gives batches of one label, so it waits for a second class, or reads all the labels."""
    labels: list[int] = []
    dataset, batches = None, 0
    while batches < MOST_BATCHES:
        record = yield events.before_backward, events.batch
        if isinstance(record, events.Batch):
            dataset = record.iterator._dataset
            continue
        batch, batches = _labels_in(record), batches + 1
        if batch is None:
            if batches == 1 and graphs.is_compiled(graphs.loss_nodes(record)):
                return NotChecked("the loss is compiled")
            return None
        if isinstance(dataset, torch().utils.data.IterableDataset) or len(set(batch)) > 3:
            return None
        runs = _runs_of(labels := labels + batch)
        if not _is_one_class_after_another(runs) or runs[0][1] < min(len(labels), SHORTEST_RUN):
            return None
        known = _all_labels(dataset) if batches == FEWEST_BATCHES else []
        if known[: len(labels)] == labels:
            runs = _runs_of(known)
            if not _is_one_class_after_another(runs) or len(runs) == 1:
                return None
        suspicions.add("not-shuffled")
        if (
            batches >= FEWEST_BATCHES
            and len(runs) > 1
            and runs[1][1] >= max(SHORTEST_RUN, min(runs[0][1] // 2, 4 * len(batch)))
        ):
            (first, first_rows), (second, second_rows) = runs[:2]
            return Finding(
                "The training data is not shuffled, so the batches hold one class after another.",
                f"The first {first_rows} rows have the label {first}, and the next {second_rows} the label {second}.",
                "Give the DataLoader shuffle=True."
                if dataset is not None
                else "Draw a new permutation of the rows for each epoch.",
                made.line_of(dataset) or _loop_line(),
                explains=("lr-too-high", "overfitting", *POOR_LEARNING),
            )
    return None


def _distributed_sampler(loader: Any) -> Any:
    """Takes a loader or its iterator. A subclass that draws its own order is left alone."""
    outer, own = loader._index_sampler, torch().utils.data.DistributedSampler.__iter__
    samplers: tuple[Any, Any] = outer, getattr(outer, "sampler", None)
    return next((each for each in samplers if getattr(type(each), "__iter__", None) is own and each.shuffle), None)


@check("same-order", until_then="")
def same_order() -> Watch:
    """Only a pass that has been trained on counts, and not a look at one batch, or a validation."""
    trained: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()  # each sampler's epoch in such a pass
    begun: dict[Any, tuple[int, Line | None]] = {}  # the passes that have not been trained on yet
    latest, uses, passes = None, 0, 0
    while passes < MOST_PASSES:
        record = yield (made.iterated, events.batch, events.after_backward) if begun else made.iterated
        if isinstance(record, events.Batch):
            latest = _distributed_sampler(record.iterator)
        elif record is not None:
            passes, sampler = passes + 1, _distributed_sampler(record)
            if sampler is not None:
                begun, uses = {sampler: (sampler.epoch, lines.user_line())}, 0
        elif latest in begun and (uses := uses + 1) == 2:
            epoch, line = begun.pop(latest)
            if latest not in trained:
                trained[latest] = epoch
            elif trained[latest] != epoch:
                return None
            else:
                return Finding(
                    "Every epoch has the rows in the same order, because the DistributedSampler is not told the epoch.",
                    f"Its epoch was {epoch} in two passes of training.",
                    "Call sampler.set_epoch(epoch) before this loop.",
                    line,
                    explains=(),
                )
        elif latest not in begun:
            begun = {}
    return None

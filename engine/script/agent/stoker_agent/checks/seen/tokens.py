"""The token ids of a training batch, as an embedding has got them, with their targets and their padding."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from ...core import events
from ...pytorch.graph import Node, kind_of
from ...pytorch.groups import Tensor
from .. import OPENING, subscriber_for, torch
from . import calls, graphs
from .calls import Call

FEWEST_IDS, FEWEST_POSITIONS = 5, 4  # segment ids and masks have fewer
AGREEING_SHARE = 0.95
LONGEST_SHIFT = 2
FEWEST_PADS = 3  # in the shortest row
SMALL_VOCABULARY, FEWEST_PADDED_ROWS = 32, 4  # among so few ids, one row may end in a run by chance
RESERVED_IDS = 4  # at either end of a vocabulary


class Tokens(NamedTuple):
    """All tensors are on the CPU, and have a row for each sequence."""

    ids: Tensor
    is_transposed: bool  # the embedding has got the sequences as columns
    is_padding: Tensor | None
    targets: Tensor | None = None  # of the outputs from the first position on; there may be one column fewer
    is_learnt: Tensor | None = None  # for each target: it counts in the loss
    shift: int | None = None  # by how many positions the targets are ahead of the ids, if they are the same text


class Batch(NamedTuple):
    sequences: list[Tokens]  # a translation model has two
    calls: list[Call]
    backward: events.Backward


# The ids that some batch has shown to be no padding: with the size of their table, and the way in which it was read.
_ordinary: set[tuple[int, int, bool, bool]] = set()


def _padding_of(ids: Tensor, is_transposed: bool, size: int, padding_id: int | None) -> Tensor | None:
    """Padding is a special id that fills the ends, or the starts, of rows to different depths."""
    for is_left in (False, True):
        rows = ids if is_left else ids.flip(1)
        filler = int(rows[:, 0].mode().values) if padding_id is None else padding_id
        for candidate in dict.fromkeys([filler, int(rows[(rows[:, 1] == rows[:, 0]).int().argmax(), 0])]):
            is_filler, key = rows == candidate, (candidate, size, is_transposed, is_left)
            runs = is_filler.int().cumprod(1).bool()
            depths = runs.sum(1)
            is_reserved = not RESERVED_IDS <= candidate < size - max(RESERVED_IDS, size // 50)
            is_sorted = candidate > size // 2 and not is_left and _ends_sorted(ids, depths)
            if not is_reserved or _is_scattered((is_filler & ~runs).sum(1), depths):
                _ordinary.add(key)
            is_chance = size < SMALL_VOCABULARY and int((depths > 0).sum()) < FEWEST_PADDED_ROWS
            is_special = candidate == padding_id or not (key in _ordinary or is_sorted or is_chance)
            # A whole row of one id is the start token of texts that lie the other way.
            if is_special and depths.max() - depths.min() >= FEWEST_PADS and depths.max() < rows.shape[1]:
                return runs if is_left else runs.flip(1)
    return None


def _is_scattered(counts: Tensor, depths: Tensor) -> bool:
    """Within the texts, the padding's id may start or end their parts, equally often in each that has not been cut off.
    A digit comes by chance."""
    whole = set(counts[depths > 0].tolist())
    return len(whole) > 1 or int(counts.max()) > min(2, max(whole, default=1) + 1)


def _ends_sorted(ids: Tensor, depths: Tensor) -> bool:
    """A task of sorting also ends its rows with runs of the largest id."""
    ends = [row[: len(row) - depth][-4:] for row, depth in zip(ids.tolist(), depths.tolist())]
    return all(end == sorted(end) for end in ends)


def _agrees(ids: Tensor, targets: Tensor, counts: Tensor, shift: int) -> bool:
    width = min(targets.shape[1], ids.shape[1] - shift)
    counted = counts[:, :width]
    matches = (ids[:, shift : shift + width] == targets[:, :width])[counted]
    return len(matches) >= 2 * FEWEST_POSITIONS and float(matches.float().mean()) >= AGREEING_SHARE


def _layouts(flat: Tensor, rows: Tensor, is_transposed: bool) -> Iterator[Tensor]:
    """The ways in which flat targets may lie, the likelier first."""
    count, width = len(rows), len(flat) // len(rows)
    if len(flat) % count == 0 and rows.shape[1] - width in (0, 1):
        ways = [flat.view(count, width), flat.view(width, count).t()]
        yield from ways[::-1] if is_transposed else ways


def losses_in(backward: events.Backward) -> Iterator[tuple[Node, Tensor, Tensor]]:
    """Each loss over labels, with its flat targets and whether each counts."""
    for node in graphs.loss_nodes(backward):
        targets = graphs.saved(node, "target") if kind_of(node) in graphs.LABEL_LOSSES else None
        if targets is not None:
            targets, weights = targets.reshape(-1).cpu(), graphs.saved(node, "weight")
            counts = targets != graphs.signed(node._saved_ignore_index)
            yield node, targets, counts if weights is None else counts & (weights.cpu()[targets * counts] != 0)


def read(ids: Tensor, size: int, padding_id: int | None, losses: list[tuple[Node, Tensor, Tensor]]) -> Tokens:
    ways = [
        Tokens(rows, is_transposed, _padding_of(rows, is_transposed, size, padding_id))
        for rows, is_transposed in ((ids, False), (ids.t(), True))
        if rows.shape[1] >= FEWEST_POSITIONS
    ]
    aligned = [
        way._replace(targets=targets, is_learnt=counts)
        for way in sorted(ways, key=lambda way: way.is_padding is None)
        for _, flat, flat_counts in losses
        for targets, counts in zip(*(_layouts(each, way.ids, way.is_transposed) for each in (flat, flat_counts)))
    ]
    for shift in (1, 0, LONGEST_SHIFT):
        for way in aligned:
            is_text: Tensor = way.is_learnt
            if way.is_padding is not None:
                is_text = is_text & ~way.is_padding[:, : is_text.shape[1]]
            if _agrees(way.ids, way.targets, is_text, shift):
                return way._replace(shift=shift)
    return (aligned or sorted(ways, key=lambda way: way.is_padding is None))[0]


def _is_text(ids: Tensor) -> bool:
    """Positions count upwards, and are the same in each row."""
    return len(ids.unique()) >= FEWEST_IDS and not any(
        bool((rows.diff() == 1).float().mean() > 0.5 and (rows[:, :2] == rows[:1, :2]).all()) for rows in (ids, ids.t())
    )


# Each batch of the opening, and then None.
seen: events.Event[Batch | None] = events.Event()


class Observer:
    def __init__(self) -> None:
        self.looked_up: list[tuple[Tensor, int, int | None]] = []  # ids, the size of their table, and its padding id
        self._calls: list[Call] = []
        self._passes = 0

    def note_module(self, forward: events.Forward) -> None:
        module = forward.module
        if isinstance(module, torch().nn.Embedding) and forward.inputs and torch().is_grad_enabled():
            self.looked_up = [*self.looked_up[-7:], (forward.inputs[0], module.num_embeddings, module.padding_idx)]

    def note_call(self, call: Call) -> None:
        self._calls = [*self._calls[-3:], call] if call.has_grad else self._calls

    def _in_graph(self, backward: events.Backward) -> list[tuple[Tensor, int, int | None]]:
        """For a script that calls torch.nn.functional.embedding."""
        nodes = [node for node in graphs.all_nodes(backward) if kind_of(node) == "Embedding"]
        return [(graphs.saved(node, "indices"), node._saved_weight_sym_argsize_0, None) for node in nodes]

    def look(self, backward: events.Backward) -> None:
        looked_up, called = self.looked_up or self._in_graph(backward), self._calls
        self.forget()
        self._passes += 1
        texts = [
            (ids.cpu(), size, padding_id)
            for ids, size, padding_id in looked_up
            if type(ids) is torch().Tensor and ids.dim() == 2 and max(ids.shape) >= FEWEST_POSITIONS
        ]
        texts = [each for each in texts if _is_text(each[0])]
        losses = list(losses_in(backward)) if texts else []
        seen.emit(Batch([read(ids, size, padding_id, losses) for ids, size, padding_id in texts], called, backward))
        if self._passes == OPENING - 2 or (self._passes == 4 and not looked_up):
            _subscriber.retire()

    def forget(self) -> None:
        self.looked_up, self._calls = [], []


def _end() -> None:
    _observer.forget()
    seen.emit(None)


_observer = Observer()
_subscriber = subscriber_for("reading the tokens", _end)


def _start(_: Any) -> None:
    """Not before there is an optimizer, since a script may compile its model first."""
    _subscriber.unsubscribe(_start)
    _subscriber.subscribe(events.forward, _observer.note_module)
    _subscriber.subscribe(calls.ended, _observer.note_call)


_subscriber.subscribe(events.optimizer_made, _start)
_subscriber.subscribe(events.training_began, _start)  # of a script that has no optimizer
_subscriber.subscribe(events.before_backward, _observer.look)

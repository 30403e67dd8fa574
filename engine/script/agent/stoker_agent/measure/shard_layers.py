"""What layers.py does, for a model that is sharded. Each rank samples its part of each layer, and rank 0 joins them.

The ranks must sample the same updates, so they go by the count and not by the clock. On a GPU, such an update waits.
"""

from __future__ import annotations

import base64
import math
import time
import weakref
from typing import Any

from ..core import events, fetch
from ..core.agent import agent
from ..core.link import Message
from ..core.subscribers import Budget, Subscriber
from ..distributed import exchange, shards
from ..pytorch import names
from ..pytorch.groups import Group, Tensor
from ..pytorch.updates import Step
from .layers import stride_for

SHARE_OF_RUN, LONGEST_GAP = 0.1, 500  # of updates, between two samples
WAIT_SECONDS = 2.0  # for the other ranks' samples


def _square(tensor: Tensor) -> float:
    return tensor.float().norm().item() ** 2


class ShardSampler:
    def __init__(self, group: Group) -> None:
        self.parameters, self.due = group.parameters, 0
        self._replicas = shards.Replicas(group.live_models())
        pieces = group.pieces()
        self._layers: dict[str, list[shards.Piece]] = {}
        for piece, layer in zip(pieces, names.layer_names([piece.name for piece in pieces])):
            self._layers.setdefault(layer, []).append(piece)
        self._strides = {name: stride_for(sum(each.size for each in own)) for name, own in self._layers.items()}
        # For each piece with a gradient: its layer's totals, the piece, its stride, and a sample of its values.
        self._taken: list[tuple[Message, shards.Piece, int, Tensor]] = []
        self._totals: dict[str, Message] = {}

    def before_step(self, step: Step) -> None:
        self.due = step.group.updates + min(int(SHARE_OF_RUN * step.group.updates), LONGEST_GAP)
        self._totals = {name: {"samples": [], "square": 0.0, "change": 0.0, "weight": 0.0} for name in self._layers}
        for name, pieces in self._layers.items():
            for piece in (piece for piece in pieces if piece.parameter.grad is not None):
                totals, replicas = self._totals[name], self._replicas.of(piece.parameter)
                stride, scale = self._strides[name] * replicas, 1.0 if step.scale is None else step.scale.item()
                gradient = piece.of(piece.parameter.grad)
                totals["square"] += _square(gradient) / scale**2 / replicas
                totals["samples"].append(base64.b64encode(fetch.to_bytes(gradient[::stride].float() / scale)).decode())
                self._taken.append((totals, piece, stride, piece.of(piece.parameter)[::stride].clone()))

    def after_step(self, step: Step) -> None:
        if not self._totals:
            return
        for totals, piece, stride, before in self._taken:
            totals["change"] += _square(piece.of(piece.parameter)[::stride].float() - before)
            totals["weight"] += _square(before)
        topic = f"layers-{step.group.name}"
        exchange.put_for_ranks(topic, agent.rank, [step.group.updates, self._totals])
        self._taken, self._totals = [], {}
        gathered = [] if agent.rank else _gather(topic, step.group.updates)
        if gathered:
            step.report["layers"] = [self._join(name, [each[name] for each in gathered]) for name in self._layers]

    def _join(self, name: str, parts: list[Message]) -> Message:
        sample = b"".join(base64.b64decode(each) for part in parts for each in part["samples"])
        square, change, weight = (sum(part[key] for part in parts) for key in ("square", "change", "weight"))
        if not sample or not math.isfinite(square):
            return {"name": name}
        return {
            "name": name,
            "stride": self._strides[name],
            "sample": base64.b64encode(sample).decode(),
            "norm": math.sqrt(square),
            "ratio": math.sqrt(change / weight) if weight else math.nan,
        }


def _gather(topic: str, update: int) -> list[Any]:
    """Every rank's totals of that update, or [] if one is too late."""
    gathered: list[Any] = []
    deadline = time.monotonic() + WAIT_SECONDS
    while len(gathered) < agent.ranks:
        value = exchange.get_from_rank(topic, len(gathered))
        if value and value[0] == update:
            gathered.append(value[1])
        elif time.monotonic() > deadline:
            return []
        else:
            time.sleep(0.001)
    return gathered


_samplers: weakref.WeakKeyDictionary[Group, ShardSampler] = weakref.WeakKeyDictionary()


def _before_step(step: Step) -> None:
    group, every = step.group, agent.histograms_every
    if step.square is None or not every or (group.updates + 1) % every:
        return
    if group not in _samplers or _samplers[group].parameters is not group.parameters:
        _samplers[group] = ShardSampler(group)
    if agent.histograms_exact or group.updates >= _samplers[group].due:
        _samplers[group].before_step(step)


def _after_step(step: Step) -> None:
    if step.square is not None and step.group in _samplers:
        _samplers[step.group].after_step(step)


subscriber = Subscriber("sampling the layers' shards", Budget(first_seconds=10.0, share=1.0))
subscriber.subscribe(events.before_step, _before_step)
subscriber.subscribe(events.after_step, _after_step)

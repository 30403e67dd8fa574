"""Measures each update's gradient norm, as it was before the script clipped it. Sets `step.norm`."""

from __future__ import annotations

import weakref
from operator import is_
from typing import Any

from ..core import events, fetch
from ..core.agent import agent
from ..core.events import Clip
from ..core.subscribers import Subscriber
from ..distributed import shards
from ..pytorch.groups import Group, Tensor
from ..pytorch.updates import Step
from .norms import Norm, gradients_of, norm

# The clips since the last backward pass, each with the names of the groups that have stepped since the clip.
_clips: list[tuple[Clip, set[str]]] = []
_norms: weakref.WeakKeyDictionary[Group, Norm] = weakref.WeakKeyDictionary()


def _note_clip(clip: Clip) -> None:
    _clips[:] = [pair for pair in _clips if pair[0].parameters[0] is not clip.parameters[0]]
    _clips.append((clip._replace(total_norm=clip.total_norm.detach()), set()))


def _with_gradient(parameters: list[Tensor]) -> dict[int, Tensor]:
    return {id(each): each for each in parameters if each.grad is not None}


def _covers_exactly(clip: Clip, group: Group) -> bool:
    """Whether the clip and the group have the same gradients. Either may also have frozen parameters."""
    if len(clip.parameters) == len(group.parameters) and all(map(is_, clip.parameters, group.parameters)):
        return group.has_gradient()
    clipped, own = gradients_of(clip.parameters), gradients_of(group.parameters)
    return bool(own) and set(map(id, clipped)) == set(map(id, own))


def _norm_from_clips(group: Group, clips: list[Clip]) -> Any:
    """A clip may cover a part of the group, all of it, or other groups too."""
    if clips[-1].is_euclidean and _covers_exactly(clips[-1], group):
        return clips[-1].total_norm
    left, parts = _with_gradient(group.parameters), []
    for clip in reversed(clips):
        clipped = _with_gradient(clip.parameters)
        own = [left.pop(key) for key in clipped if key in left]
        if own and len(own) == len(clipped) and clip.is_euclidean:
            parts.append(clip.total_norm)
        elif own:
            parts.append(norm(own) * ((clip.total_norm + 1e-6) / clip.max_norm).clamp(min=1))
    if left:
        parts.append(norm(list(left.values())))
    return sum(part**2 for part in parts) ** 0.5 if len(parts) > 1 else parts[0] if parts else None


def _unclipped_norm(group: Group) -> Any:
    clips = [clip for clip, stepped in _clips if group.name not in stepped]
    if clips:
        for _, stepped in _clips:
            stepped.add(group.name)
        return _norm_from_clips(group, clips)
    known = _norms.get(group)
    if known is None or known.parameters is not group.parameters:
        known = _norms[group] = Norm(group.parameters)
    return known.measure()


class ShardNorm:
    """Measures this rank's part of a sharded gradient's squared norm. Values that several ranks have count once."""

    def __init__(self, group: Group) -> None:
        self.parameters = group.parameters
        self._replicas = shards.Replicas(group.live_models())
        alike: dict[int, list[Tensor]] = {}
        for each in group.parameters:
            alike.setdefault(self._replicas.of(each), []).append(each)
        self._norms = {replicas: Norm(parameters) for replicas, parameters in alike.items()}

    def _of_clip(self, clip: Clip) -> Any:
        """torch's function gives a DTensor for DTensors, and otherwise the norm of this rank's values alone."""
        total = clip.total_norm
        replicas = (
            agent.ranks
            if clip.is_global
            else self._replicas.of(total if shards.is_distributed(total) else clip.parameters[0])
        )
        return shards.local_part(total).float() ** 2 / replicas

    def measure(self, clip: Clip | None) -> Any:
        if clip:
            return self._of_clip(clip)
        sizes = ((norm.measure(), replicas) for replicas, norm in self._norms.items())
        return sum(size * size / replicas for size, replicas in sizes if size is not None)


_shard_norms: weakref.WeakKeyDictionary[Group, ShardNorm] = weakref.WeakKeyDictionary()


def _measure_shard(step: Step) -> None:
    """After a clip of only some of the weights, or of more, the norm is the one after clipping."""
    group, known = step.group, _shard_norms.get(step.group)
    if known is None or known.parameters is not group.parameters:
        known = _shard_norms[group] = ShardNorm(group)
    clip = _clips.pop()[0] if _clips else None
    is_whole = (
        clip and clip.is_euclidean and _with_gradient(clip.parameters).keys() == _with_gradient(group.parameters).keys()
    )
    step.own_square = known.measure(clip if is_whole else None)


def _measure(step: Step) -> None:
    if step.group.has_shards:
        size = None if step.square is None else step.square.sqrt()
    else:
        size = _unclipped_norm(step.group)
    if size is None:
        return
    is_deferred = hasattr(size, "is_cpu") and fetch.is_deferred(size)
    size = size if step.scale is None else size / step.scale
    step.norm = size if is_deferred else float(size)
    # Who deals with a non-finite gradient: the GradScaler, the host after the update, or nonfinite.py before it.
    # device_guard.py turns "late" into "held".
    step.report["guard"] = "scaler" if step.in_scaler else "late" if is_deferred else "done"
    if agent.rank == 0:
        agent.fetcher.put(step.report, "norm", step.norm)


subscriber = Subscriber("measuring the gradient's norm", on_retire=_clips.clear)
subscriber.subscribe(events.before_backward, lambda _: _clips.clear())
subscriber.subscribe(events.replayed_backward, lambda _: _clips.clear())
subscriber.subscribe(events.clipped, _note_clip)
subscriber.subscribe(events.before_summing, _measure_shard)
subscriber.subscribe(events.before_step, _measure)

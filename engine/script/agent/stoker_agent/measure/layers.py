"""Samples each layer now and then, for the gradient histograms and the update ratios."""

from __future__ import annotations

import math
import sys
import time
import weakref

from ..core import events
from ..core.agent import agent
from ..core.link import Message
from ..core.subscribers import Budget, Subscriber
from ..pytorch.groups import Group, Tensor
from ..pytorch.updates import Step
from .norms import norm, real_values

SAMPLE_SIZE = 4096  # values of a layer
LEAST_SECONDS = 0.5  # between two samples
SHARE_OF_TIME = 0.0025  # the most that sampling takes
SHARE_OF_RUN = 0.002  # samples grow rarer as the run grows


def stride_for(count: int) -> int:
    """A prime, so that the sample does not keep to a few columns of a matrix."""
    stride = -(-count // SAMPLE_SIZE)
    while stride > 3 and any(stride % factor == 0 for factor in range(2, math.isqrt(stride) + 1)):
        stride += 1
    return max(stride, 1)


def _sample(tensors: list[Tensor], stride: int) -> Tensor:
    parts = [real_values(each).reshape(-1)[::stride] for each in tensors]
    return sys.modules["torch"].cat([part.to(parts[0].device).float() for part in parts])


class Sampler:
    """Takes the samples of one group, rarely enough to cost the script next to nothing."""

    def __init__(self) -> None:
        self._began = self.due = time.monotonic()
        self._seconds = 0.0
        self._layers: list[Message] = []  # the reports of all layers. One with no gradient has no sample.
        # For each layer: its report, its parameters, and a sample of their values before the step.
        self.taken: list[tuple[Message, list[Tensor], Tensor]] = []

    def before_step(self, step: Step) -> None:
        started = time.monotonic()
        self.taken, self._layers = [], []
        for name, parameters in step.group.layers.items():
            layer: Message = {"name": name}
            self._layers.append(layer)
            if name in step.group.layer_types:
                layer["type"] = step.group.layer_types[name]
            parameters = [each for each in parameters if each.grad is not None]
            count = sum(each.numel() for each in parameters)
            if not count:
                continue
            stride = stride_for(count)
            sample, size = _sample([each.grad for each in parameters], stride), norm(parameters)
            if step.scale is not None:
                sample, size = sample / step.scale, size / step.scale
            layer["stride"] = stride
            agent.fetcher.put(layer, "sample", sample)
            agent.fetcher.put(layer, "norm", size)
            self.taken.append((layer, parameters, _sample(parameters, stride)))
        self._seconds = time.monotonic() - started

    def after_step(self, step: Step) -> None:
        """Adds how far the step has moved each layer's weights, and puts the layers into the step's report."""
        started = time.monotonic()
        taken, self.taken = self.taken, []
        for layer, parameters, before in () if step.group.is_by_hand else taken:
            agent.fetcher.put(layer, "ratio", (_sample(parameters, layer["stride"]) - before).norm() / before.norm())
        step.report["layers"] = self._layers
        now = time.monotonic()
        seconds = self._seconds + now - started
        self.due = now + max(LEAST_SECONDS, seconds / SHARE_OF_TIME, (now - self._began) * SHARE_OF_RUN)


_samplers: weakref.WeakKeyDictionary[Group, Sampler] = weakref.WeakKeyDictionary()


def _before_step(step: Step) -> None:
    group, every = step.group, agent.histograms_every
    if agent.rank or not every or (group.updates + 1) % every or group.has_shards:
        return
    if isinstance(step.norm, float) and not math.isfinite(step.norm):
        return
    if group not in _samplers:
        _samplers[group] = Sampler()
    if agent.histograms_exact or time.monotonic() >= _samplers[group].due:
        _samplers[group].before_step(step)


def _after_step(step: Step) -> None:
    sampler = _samplers.get(step.group)
    if sampler and sampler.taken:
        sampler.after_step(step)


# The samplers keep to SHARE_OF_TIME by themselves, unless the user has asked for samples at exact steps.
subscriber = Subscriber("sampling the layers", Budget(first_seconds=10.0, share=1.0))
subscriber.subscribe(events.before_step, _before_step)
subscriber.subscribe(events.after_step, _after_step)

"""Measuring a gradient: its norm at every update, and now and then a sample of each layer."""

from __future__ import annotations

import math
import sys
import time
from typing import Any

from . import fetch
from .groups import Group, Tensor
from .link import Message

SAMPLE_SIZE = 4096  # values of a layer
LEAST_SECONDS = 0.5  # between two samples
SHARE_OF_TIME = 0.0025  # the most that sampling takes
SHARE_OF_RUN = 0.002  # samples grow rarer as the run grows
DOT_FROM = 1 << 12  # values, from which a CPU's dot product is faster than its norm


def _values(gradient: Tensor) -> Tensor:
    gradient = gradient.coalesce().values() if gradient.is_sparse else gradient
    return sys.modules["torch"].view_as_real(gradient) if gradient.is_complex() else gradient


def norm(parameters: list[Tensor]) -> Any:
    """A float, or a tensor if reading it would wait. None if there is no gradient."""
    torch = sys.modules["torch"]
    gradients = [gradient for gradient in (each.grad for each in parameters) if gradient is not None]
    if not gradients:
        return None
    if fetch.is_deferred(gradients[0]):
        norms = torch._foreach_norm([_values(each.detach()) for each in gradients])
        return torch.linalg.vector_norm(torch.stack([each.to(norms[0].device) for each in norms]).float())
    squares, small = 0.0, []
    for gradient in gradients:
        if gradient.dtype is not torch.float32 or gradient.is_sparse:
            wide = torch.float64 if gradient.element_size() > 4 else torch.float32
            values = _values(gradient.detach())
            squares += torch.linalg.vector_norm(values.to(wide)).item() ** 2
        elif gradient.numel() >= DOT_FROM:
            flat = gradient.reshape(-1)
            squares += flat.dot(flat).item()
        else:
            small.append(gradient)
    if small:  # in one call, since a call costs more than their arithmetic
        squares += torch.linalg.vector_norm(torch._utils._flatten_dense_tensors(small)).item() ** 2
    return math.sqrt(squares)


def first_nonfinite_layer(group: Group) -> str:
    """The last one, since the backward pass starts there."""
    layers = reversed(group.layers.items())
    return next((name for name, parameters in layers if not math.isfinite(norm(parameters) or 0.0)), "")


def _stride(count: int) -> int:
    """A prime, so that the sample does not keep to a few columns of a matrix."""
    stride = -(-count // SAMPLE_SIZE)
    while stride > 3 and any(stride % factor == 0 for factor in range(2, math.isqrt(stride) + 1)):
        stride += 1
    return max(stride, 1)


def _sample(tensors: list[Tensor], stride: int) -> Tensor:
    parts = [_values(each.detach()).reshape(-1)[::stride] for each in tensors]
    return sys.modules["torch"].cat([part.to(parts[0].device).float() for part in parts])


class Sampler:
    """Takes the samples of one group, at a pace that costs the script next to nothing."""

    def __init__(self) -> None:
        self._began = self._due = time.monotonic()
        self._seconds = 0.0
        self._taken: list[tuple[Message, list[Tensor], int, Tensor]] = []

    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def before_step(self, group: Group, scale: Tensor | None) -> None:
        started = time.monotonic()
        self._taken = []
        for name, parameters in group.layers.items():
            parameters = [each for each in parameters if each.grad is not None]
            count = sum(each.numel() for each in parameters)
            if not count:
                continue
            stride = _stride(count)
            sample, size = _sample([each.grad for each in parameters], stride), norm(parameters)
            if scale is not None:
                sample, size = sample / scale, size / scale
            layer = {"name": name, "stride": stride, "sample": sample, "norm": size}
            self._taken.append((layer, parameters, stride, _sample(parameters, stride)))
        self._seconds = time.monotonic() - started

    def after_step(self) -> list[Message]:
        """The layers that before_step sampled, each with how far the step moved its weights."""
        if not self._taken:
            return []
        started = time.monotonic()
        taken, self._taken = self._taken, []
        for layer, parameters, stride, before in taken:
            layer["ratio"] = (_sample(parameters, stride) - before).norm() / before.norm()
        now = time.monotonic()
        seconds = self._seconds + now - started
        self._due = now + max(LEAST_SECONDS, seconds / SHARE_OF_TIME, (now - self._began) * SHARE_OF_RUN)
        return [layer for layer, _, _, _ in taken]

"""The Euclidean norm of many gradients, in few calls.

A call into PyTorch costs more than the arithmetic on a small tensor, and a deep model has thousands of them.
So the parameters are sorted once into lists, and each update makes one call for a whole list.
"""

from __future__ import annotations

import math
import sys
from operator import attrgetter
from typing import Any

from ..core import fetch
from ..distributed.shards import local_part
from ..pytorch.groups import Tensor

# Gradients with fewer values than this are concatenated first.
JOIN_BELOW = 2048
# PyTorch concatenates fewer values than this on one thread, which has the least overhead.
MOST_JOINED = 1 << 15
# From this many values on, a CPU's dot product is faster and more accurate than its norm.
DOT_FROM = 1 << 15

_grad = attrgetter("grad")


def gradients_of(parameters: list[Tensor]) -> list[Tensor]:
    """Of a DTensor's gradient, it gives this rank's part."""
    gradients = [gradient for gradient in map(_grad, parameters) if gradient is not None]
    return gradients if set(map(type, gradients)) <= {sys.modules["torch"].Tensor} else list(map(local_part, gradients))


def real_values(tensor: Tensor) -> Tensor:
    tensor = local_part(tensor).detach()
    tensor = tensor.coalesce().values() if tensor.is_sparse else tensor
    return sys.modules["torch"].view_as_real(tensor) if tensor.is_complex() else tensor


def _norm_on_cpu(gradient: Tensor) -> float:
    torch = sys.modules["torch"]
    if gradient.dtype is torch.float32 and not gradient.is_sparse:
        flat = gradient.reshape(-1)
        return math.sqrt(flat.dot(flat).item())
    values = real_values(gradient)
    return torch.linalg.vector_norm(values if values.element_size() >= 4 else values.float()).item()


class Norm:
    """Measures the gradient of one list of parameters, update after update."""

    def __init__(self, parameters: list[Tensor]) -> None:
        self.parameters = parameters
        self._sort()

    def _sort(self) -> None:
        torch = sys.modules["torch"]
        self._joined: list[list[Tensor]] = []  # each list's gradients can be concatenated
        self._batched: list[Tensor] = []  # for one call of _foreach_norm
        self._single: list[Tensor] = []  # sparse ones, and on a CPU the large and the 16-bit ones
        self._unused: list[Tensor] = []  # these have no gradient
        self._is_deferred = False
        devices = set()
        filling: dict[Any, tuple[list[Tensor], int]] = {}
        for parameter in self.parameters:
            gradient = parameter.grad
            if gradient is None:
                self._unused.append(parameter)
                continue
            gradient = local_part(gradient)
            count, is_deferred = gradient.numel(), fetch.is_deferred(gradient)
            devices.add(gradient.device)
            self._is_deferred |= is_deferred
            if gradient.is_sparse or gradient.is_complex():
                self._single.append(parameter)
            elif count < JOIN_BELOW and gradient.dim() and gradient.element_size() >= 4:  # 16 bits would overflow
                key = gradient.device, gradient.dtype, gradient.shape[1:]
                members, total = filling.get(key, ([], MOST_JOINED))
                if total + count >= MOST_JOINED and not (is_deferred and members):
                    members, total = [], 0
                    self._joined.append(members)
                members.append(parameter)
                filling[key] = members, total + count
            elif is_deferred or (count < DOT_FROM and gradient.dtype in (torch.float32, torch.float64)):
                self._batched.append(parameter)
            else:
                self._single.append(parameter)
        self._devices = devices

    def measure(self) -> Any:
        """Returns a float, a tensor if reading it would wait for a device, or None if there is no gradient."""
        if self._unused and gradients_of(self._unused):
            self._sort()
        try:
            return self._measure()
        except RuntimeError:  # a gradient has changed its shape, layout or device
            self._sort()
            return self._measure()

    def _measure(self) -> Any:
        torch = sys.modules["torch"]
        joined = [torch.cat(gradients) for gradients in map(gradients_of, self._joined) if gradients]
        batched, single = gradients_of(self._batched), gradients_of(self._single)
        tensors = joined + batched + single
        if not tensors:
            return None
        if tensors[0].device not in self._devices:
            self._sort()
            return self._measure()
        if self._is_deferred:
            with torch.no_grad():
                norms = torch._foreach_norm([*joined, *batched, *map(real_values, single)])
                norms = [each.to(norms[0].device) for each in norms] if len(self._devices) > 1 else norms
                # An autocast for one 16-bit type refuses to stack the other.
                is_half = any(each.element_size() == 2 for each in norms)
                return torch.linalg.vector_norm(
                    torch.stack([each.float() for each in norms] if is_half else norms).float()
                )
        norms = map(torch.Tensor.item, torch._foreach_norm(batched)) if batched else ()
        return math.hypot(*norms, *map(_norm_on_cpu, joined + single))


def norm(parameters: list[Tensor]) -> Any:
    """Norm.measure, for parameters that are measured only once."""
    return Norm(parameters).measure()

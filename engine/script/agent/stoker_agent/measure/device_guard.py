"""Keeps a non-finite gradient from the weights on a GPU, without waiting for the GPU.

The GPU itself decides, and the host hears of it with the update's report. A fused optimizer is told to skip its step,
as a GradScaler would tell it. Any other gets a gradient of zeros, so only momentum and weight decay move the weights.
"""

from __future__ import annotations

import sys
from typing import Any

from ..core import events
from ..core.agent import agent
from ..core.subscribers import Subscriber
from ..pytorch.groups import Tensor
from ..pytorch.updates import Step
from .norms import gradients_of

_INTEGERS = {1: "int8", 2: "int16", 4: "int32", 8: "int64"}

_told: list[Any] = []  # the optimizer that has our `found_inf`


def _zero_unless(is_finite: Tensor, gradients: list[Tensor]) -> None:
    """NaN times 0 is NaN, so this multiplies the bits as integers. That takes a few launches for all tensors."""
    torch = sys.modules["torch"]
    kinds: dict[tuple[Any, int], list[Tensor]] = {}
    for gradient in gradients:
        values = gradient._values() if gradient.is_sparse else gradient
        values = torch.view_as_real(values) if values.is_complex() else values
        kinds.setdefault((values.device, values.element_size()), []).append(values)
    for (device, size), tensors in kinds.items():
        integer = getattr(torch, _INTEGERS[size])
        torch._foreach_mul_([each.view(integer) for each in tensors], is_finite.to(device, integer))


def _can_skip(optimizer: Any) -> bool:
    is_fused = all(group.get("fused") for group in optimizer.param_groups)
    return is_fused and getattr(optimizer, "_step_supports_amp_scaling", False) and not hasattr(optimizer, "found_inf")


def _forget(_: Step | None = None) -> None:
    while _told:
        vars(_told.pop()).pop("found_inf", None)


def _guard(step: Step) -> None:
    _forget()
    if step.report.get("guard") != "late":
        return
    # Ranks have the same gradient but not the same loss, and they must all decide alike.
    has_loss = hasattr(step.loss, "is_cpu") and agent.ranks == 1
    step.is_finite = (step.norm + step.loss.to(step.norm.device) if has_loss else step.norm).isfinite()
    optimizer = step.group.optimizer()
    if _can_skip(optimizer):
        vars(optimizer)["found_inf"] = (~step.is_finite).float()
        _told.append(optimizer)
    else:
        _zero_unless(step.is_finite, gradients_of(step.group.parameters))
    step.report["guard"] = "held"


subscriber = Subscriber("the guard against non-finite updates on a GPU", on_retire=_forget)
subscriber.subscribe(events.before_step, _guard)
subscriber.subscribe(events.after_step, _forget)

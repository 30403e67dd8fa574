"""Measures each update's loss: the sum of what `backward` was called on since the last update. Sets `step.loss`."""

from __future__ import annotations

import sys
from typing import Any

from ..core import events, fetch
from ..core.agent import agent
from ..core.subscribers import Subscriber
from ..pytorch.groups import Group, Tensor
from ..pytorch.updates import Step


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple)) else [value]


def _loss_of(tensor: Any, gradient: Any) -> Tensor | None:
    """The loss in one argument of `backward`, or None.

    If a gradient is given, it weighs a tensor of one number, or of one for each example. A larger tensor is an
    activation, as in pipelining.
    """
    if not (hasattr(tensor, "is_cpu") and tensor.is_floating_point()):
        return None
    tensor = tensor.to_local() if hasattr(tensor, "to_local") else tensor
    if gradient is None:
        return tensor if tensor.numel() == 1 else None
    if sum(size > 1 for size in tensor.shape) > 1 or getattr(gradient, "numel", int)() != tensor.numel():
        return None
    return (tensor.detach().reshape(-1) * gradient.detach().reshape(-1).to(tensor.device)).sum()


def _are_untrained(inputs: Any, groups: list[Group]) -> bool:
    """Whether a pass is for the gradient of other tensors than the weights, such as a saliency map's."""
    torch = sys.modules["torch"]
    if not groups or not isinstance(inputs, (list, tuple, torch.Tensor)):
        return False
    return not any(
        isinstance(each, torch.nn.Parameter) or id(each) in group.names for each in _listed(inputs) for group in groups
    )


def _are_cleared(groups: list[Group]) -> bool:
    """Whether the script has set each gradient to None, which it can do without zero_grad."""
    return bool(groups) and not any(map(Group.has_gradient, groups))


class Loss:
    def __init__(self) -> None:
        self._sum: Any = None
        self._is_cleared = False
        self._scale: Tensor | None = None  # of the GradScaler that has scaled this update's loss

    def note_scale(self, scaler: Any) -> None:
        self._scale = scaler._scale

    def note_zero_grad(self, _: Any) -> None:
        """The sum is dropped only if another pass follows, since the call may be for a second optimizer."""
        self._is_cleared = True

    def add_pass(self, backward: events.Backward) -> None:
        if backward.inputs is not None and _are_untrained(backward.inputs, agent.groups()):
            return
        if self._sum is not None and (self._is_cleared or _are_cleared(agent.groups())):
            self._sum = None
        self._is_cleared = False
        tensors, scale = _listed(backward.tensors), self._scale
        gradients = [None] * len(tensors) if backward.gradients is None else _listed(backward.gradients)
        for loss in map(_loss_of, tensors, gradients):
            if loss is None:
                continue
            if fetch.is_deferred(loss):
                value = loss.detach().reshape(()).float() / (1.0 if scale is None else scale.reshape(()))
            else:
                value = loss.item() / (1.0 if scale is None else scale.item())
            self._sum = value if self._sum is None else self._sum + value

    def report(self, step: Step) -> None:
        step.loss, self._sum, self._scale = self._sum, None, None
        if step.loss is not None and agent.rank == 0:
            agent.fetcher.put(step.report, "loss", step.loss)

    def forget(self, _: Step | None) -> None:
        """Drops the losses of any further passes that the optimizer has made within its step."""
        self._sum = None


_loss = Loss()
subscriber = Subscriber("measuring the loss")
subscriber.subscribe(events.loss_scaled, _loss.note_scale)
subscriber.subscribe(events.zero_grad, _loss.note_zero_grad)
subscriber.subscribe(events.before_backward, _loss.add_pass)
subscriber.subscribe(events.replayed_backward, lambda backward: _loss.add_pass(backward))
subscriber.subscribe(events.before_step, _loss.report)
subscriber.subscribe(events.after_step, _loss.forget)
subscriber.subscribe(events.restored, lambda _: _loss.forget(None))

"""Asks the host what to do before a non-finite loss or gradient reaches the weights.

It can do so only on the CPU. On a GPU, reading the norm would make every update wait: see device_guard.py.
"""

from __future__ import annotations

import math

from ..core import barrier, events
from ..core.agent import agent
from ..core.subscribers import Subscriber
from ..pytorch.groups import Group
from ..pytorch.updates import Step
from .norms import norm

_is_allowed = False  # the host has let a non-finite update through, and none has been finite since


def _first_nonfinite_layer(group: Group) -> str:
    """First in the backward pass, which starts from the last layer."""
    layers = reversed(group.layers.items())
    return next((name for name, parameters in layers if not math.isfinite(norm(parameters) or 0.0)), "")


def _guard(step: Step) -> None:
    global _is_allowed
    if step.norm is None and isinstance(step.loss, float) and agent.ranks == 1 and not step.in_scaler:
        step.report["guard"] = "done"  # the norm is not measured, so the loss alone decides
    if step.report.get("guard") != "done":
        return
    # Ranks have the same gradient but not the same loss, and they must all decide alike.
    is_loss_finite = step.loss is None or agent.ranks > 1 or math.isfinite(step.loss)
    if is_loss_finite and math.isfinite(step.norm or 0.0):
        _is_allowed = False
    elif not _is_allowed:
        what, layer = "gradient" if is_loss_finite else "loss", _first_nonfinite_layer(step.group)
        answer = barrier.wait_with_ranks(nonfinite=what, layer=layer, mid_update=True)
        # If the host has died instead of answering, the update is skipped.
        _is_allowed = not answer.get("skip", bool(agent.lost_hosts and not answer))
        if not _is_allowed:
            step.group.skip_update()


subscriber = Subscriber("the guard against non-finite updates")
subscriber.subscribe(events.before_step, _guard)

"""Holds on to the latest training pass, and keeps the one behind a spike or a non-finite loss.

A pass is what lies between two calls of `backward`. It is held by references, with no copy and no graph. The labels and
the predictions are those that the loss has saved for its own gradient, so they are exactly what the model is scored on.
"""

from __future__ import annotations

import math
import weakref
from collections import deque
from time import perf_counter
from typing import Any, NamedTuple

from .. import lines
from ..checks.seen import calls, graphs
from ..core import events, fetch
from ..core.agent import agent
from ..core.link import Message
from ..core.subscribers import Budget, Subscriber
from ..pytorch import graph
from ..pytorch.groups import Tensor
from ..pytorch.updates import Step

MOST_CALLS = 4  # of models, in one pass
MOST_LOSS_NODES = 12  # between the loss and the operation that compares with the labels
LOSSES = graphs.LABEL_LOSSES | graphs.BINARY_LOSSES | graphs.DISTANCES
MOST_HELD_VALUES = 1 << 20  # of an output. A larger one would add to the script's peak memory.
MOST_UNJUDGED = 4  # passes whose loss is still on its way from a GPU

SETTLING_PASSES, QUIET_PASSES, MOST_KEPT = 10, 20, 50
SPIKE_FACTOR, SPIKE_DEVIATIONS, MEMORY = 2, 6, 0.98


class Scores(NamedTuple):
    """What a loss has compared."""

    kind: str  # the operation, such as "NllLoss"
    targets: Tensor
    outputs: Tensor | None  # None if they were too large to hold; the next two then stand in for them
    losses: Tensor | None = None
    predictions: Tensor | None = None  # of the first few targets
    ignored: int = -100


class Called:
    """A model's call. It keeps neither the model nor the output's graph alive, since no backward pass may follow."""

    __slots__ = ("model", "autocast", "args", "kwargs", "line", "output")

    def __init__(self, call: calls.Call, line: lines.Line | None) -> None:
        self.model, self.autocast, self.line = weakref.ref(call.module), call.autocast, line
        self.args = [each.data if getattr(each, "grad_fn", None) else each for each in call.args]
        self.kwargs = call.kwargs and {
            name: each.data if getattr(each, "grad_fn", None) else each for name, each in call.kwargs.items()
        }
        output = call.output if hasattr(call.output, "grad_fn") else next(calls.tensors_in(call.output), None)
        self.output = output.data if output is not None and output.numel() <= MOST_HELD_VALUES else None


class Pass:
    def __init__(self, called: list[Called]) -> None:
        self.step, self.loss, self.called = agent.step + 1, math.nan, called
        self.scores: Scores | None = None


def _loss_node(root: graph.Node) -> graph.Node:
    nodes = [root]
    for node in nodes:  # it grows meanwhile
        kind = graph.kind_of(node)
        if kind in LOSSES:
            return node
        if kind in graphs.IN_LOSS and len(nodes) < MOST_LOSS_NODES:
            nodes += graph.inputs_of(node)
    return None


def _scores_in(node: graph.Node) -> Scores | None:
    kind, targets, outputs = graph.kind_of(node), graphs.saved(node, "target"), graphs.saved(node, "self")
    if targets is None or outputs is None:
        return None
    ignored = graphs.signed(node._saved_ignore_index) if kind in graphs.LABEL_LOSSES else -100
    if outputs.numel() <= MOST_HELD_VALUES or kind in graphs.DISTANCES:  # the latter are as large as their targets
        return Scores(kind, targets, outputs, None, None, ignored)
    if kind != "NllLoss":
        return Scores(kind, targets, None, ignored=ignored)
    picked = outputs.gather(1, targets.clamp(0, outputs.shape[1] - 1)[:, None])[:, 0]
    return Scores(kind, targets, None, -picked, outputs[: MOST_HELD_VALUES // outputs.shape[1]].argmax(1), ignored)


class Spikes:
    """Tells a spike from the loss's recent level. It is quicker to do so than the host's alarm."""

    def __init__(self) -> None:
        self._count = self._quiet_until = 0
        self._mean = self._variance = self._peak = self._latest = 0.0

    def is_spike(self, loss: float) -> bool:
        limit = max(SPIKE_FACTOR * self._mean, self._mean + SPIKE_DEVIATIONS * self._variance**0.5, self._peak / 4)
        is_high = self._count >= SETTLING_PASSES and self._mean > 0 and loss > limit
        self._count += 1
        weight, gap = max(1 - MEMORY, 1 / self._count), (limit if is_high else loss) - self._mean
        self._mean += weight * gap
        self._variance = (1 - weight) * (self._variance + weight * gap * gap)
        self._peak = max(self._peak, self._mean)
        if not is_high or (self._count < self._quiet_until and loss < SPIKE_FACTOR * self._latest):
            return False
        self._quiet_until, self._latest = self._count + QUIET_PASSES, loss
        return True


class Passes:
    def __init__(self) -> None:
        self.latest: Pass | None = None
        self._last: Pass | None = None  # it differs from `latest` in an update of several passes
        self._calls: list[Called] = []  # since the last backward pass
        self._lines: dict[type, lines.Line | None] = {}  # at which each class of model was first called
        self._has_nonfinite = self._had_bad_gradient = False
        self._spikes, self._kept = Spikes(), 0
        self._unjudged: deque[tuple[Pass, Tensor, Any]] = deque()
        self._scale: Tensor | None = None
        self._budget = Budget(first_seconds=2.0, share=0.002)

    def note_call(self, call: calls.Call) -> None:
        if not call.has_grad or agent.barrier:
            return
        kind = type(call.module)
        if kind not in self._lines:
            self._lines[kind] = lines.user_line()
        if len(self._calls) == MOST_CALLS:
            del self._calls[0]
        self._calls.append(Called(call, self._lines[kind]))

    def note_scale(self, scaler: Any) -> None:
        self._scale = scaler._scale

    def note_backward(self, backward: events.Backward) -> None:
        loss = backward.tensors[0] if isinstance(backward.tensors, (list, tuple)) else backward.tensors
        called, self._calls = self._calls, []
        if agent.barrier or agent.run_up or getattr(loss, "grad_fn", None) is None or loss.numel() != 1:
            return
        this, node = Pass(called), _loss_node(loss.grad_fn)
        this.scores = node and _scores_in(node)
        # A GAN's first pass has the real images. A later one has only what it generated.
        if not self.latest or self.latest.step != this.step:
            self.latest = this
        self._last = this
        if not fetch.is_deferred(loss):
            self._judge(this, loss.item() / (1.0 if self._scale is None else self._scale.item()), backward)
            return
        value = loss.detach().float() if self._scale is None else loss.detach().float() / self._scale
        self._unjudged.append((this, *fetch.start_copy(value)))
        for _ in range(sum(event is None or event.query() for _, _, event in self._unjudged)):  # they come in order
            earlier, copy, _ = self._unjudged.popleft()
            self._judge(earlier, copy.item(), None)
        if len(self._unjudged) > MOST_UNJUDGED:
            self._unjudged.popleft()

    def _judge(self, this: Pass, loss: float, backward: events.Backward | None) -> None:
        this.loss, had_nonfinite, self._has_nonfinite = loss, self._has_nonfinite, not math.isfinite(loss)
        if not self._has_nonfinite:
            if self._spikes.is_spike(loss):
                self._keep(this, "spike")
        elif not had_nonfinite:
            self.latest = this
            self._keep(this, "non-finite")
            if backward:
                self._find_origin(this, backward)

    def _keep(self, this: Pass, reason: str) -> None:
        from . import batch

        self._kept += 1
        if self._kept <= MOST_KEPT and (reason != "spike" or self._budget.has_time()):
            began = perf_counter()
            described = _describing.run(batch.describe, this, reason)
            self._budget.spent += perf_counter() - began
            if described:
                agent.send({"batch": described})

    def _find_origin(self, this: Pass, backward: events.Backward | None) -> None:
        from . import origin

        _tracing.run(origin.report, this, backward)

    def note_gradient(self, step: Step) -> None:
        """It comes before the guard against non-finite updates, which may pause the run."""
        is_nonfinite = isinstance(step.norm, float) and not step.in_scaler and not math.isfinite(step.norm)
        is_new, self._had_bad_gradient = is_nonfinite and not self._had_bad_gradient, is_nonfinite
        if is_new and self._last and not self._has_nonfinite and agent.ranks == 1:
            self._keep(self._last, "non-finite")
            self._find_origin(self._last, None)
        self._last = self._scale = None

    def describe_latest(self) -> Message:
        from . import batch

        is_crash = (agent.barrier or {}).get("offer") == "crashed"
        this = Pass(self._calls) if is_crash and self._calls else self.latest
        if this is None:
            raise RuntimeError("the script has not trained on a batch yet")
        return batch.describe(this, "")

    def forget(self) -> None:
        self.latest, self._last, self._calls, self._spikes = None, None, [], Spikes()
        self._unjudged.clear()


passes = Passes()
_describing = Subscriber("describing a batch")
_tracing = Subscriber("finding the origin of a non-finite value", Budget(first_seconds=600.0, share=0.5))
subscriber = Subscriber("holding the latest batch", on_retire=passes.forget)
subscriber.subscribe(calls.ended, passes.note_call)
subscriber.subscribe(events.loss_scaled, passes.note_scale)
subscriber.subscribe(events.before_backward, passes.note_backward)
subscriber.subscribe(events.before_step, passes.note_gradient)
subscriber.subscribe(events.restored, lambda _: passes.forget())

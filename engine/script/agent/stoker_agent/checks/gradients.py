"""Checks of what the script does with its gradients."""

from __future__ import annotations

import math
import re
import weakref
from collections import Counter
from typing import Any

from .. import lines
from ..core import events
from ..core.agent import agent
from ..lines import user_line
from ..pytorch import graph
from ..pytorch.groups import Group, Tensor, parameters_of
from ..pytorch.updates import Step, updates
from . import NO_OPTIMIZER, OPENING, POOR_LEARNING, Finding, NotChecked, Watch, check, spaced_values, suspicions, torch
from .seen import graphs

WATCHED_UPDATES = 10
REPEATS = 3  # a mistake in the order of calls must be seen in this many updates in a row
# An optimizer that has not stepped for this many backward passes is probably finished with.
MOST_PASSES = 256
# An optimizer is never stepped if its gradients are cleared this often. A GAN's critic may make 100 updates first.
CLEARINGS_ALONE, CLEARINGS_BESIDE_ANOTHER = 20, 120
SAMPLE_SIZE = 4096


def _sample(tensor: Tensor) -> Tensor:
    """Values from all over the tensor, since a batch reaches only a few rows of an embedding."""
    return spaced_values(tensor, SAMPLE_SIZE).clone()


def _weight_with_gradient(parameters: list[Tensor]) -> Tensor | None:
    """A large one, from the model's end."""
    dense = (each for each in reversed(parameters) if each.grad is not None and not each.grad.is_sparse)
    real = [each for each in dense if each.is_floating_point()]
    return max(real, key=lambda each: min(each.numel(), SAMPLE_SIZE), default=None)


def _signs(weight: Tensor | None) -> Tensor | None:
    """Of its gradient, unless that is all zero. Clipping and unscaling keep them."""
    signs = None if weight is None or weight.grad is None else _sample(weight.grad).nan_to_num().sign()
    return signs if signs is not None and signs.any() else None


def _are_same(first: Tensor | None, second: Tensor | None) -> bool:
    return first is not None and second is not None and torch().equal(first, second)


def _not_cleared(count: int, line: lines.Line | None, owner: str) -> Finding | None:
    if 2 * count < WATCHED_UPDATES:
        return None
    return Finding(
        "The gradients are not cleared, so each update adds to the earlier ones.",
        f"Seen in {count} of {WATCHED_UPDATES} updates.",
        f"Call {owner}.zero_grad() before backward().",
        line,
        explains=("lr-too-high", *POOR_LEARNING),
    )


def _no_zero_grad_by_hand(weight: Tensor) -> Watch:
    """With no optimizer, an update is any move of the weights between two backward passes."""
    survivals = 0
    for _ in range(WATCHED_UPDATES):
        signs, before = _signs(weight), _sample(weight)
        yield events.before_backward
        survivals += _are_same(signs, _signs(weight)) and not torch().equal(before, _sample(weight))
        yield events.after_step
    return _not_cleared(survivals, user_line(), "model")


@check("no-zero-grad", for_each_optimizer=True)
def no_zero_grad(group: Group) -> Watch:
    """Follows the gradient of one weight from each update to the next.

    It goes by values and not by calls of zero_grad, since there are many ways to clear a gradient. A gradient
    has survived if it was not zero, if backward passes alone have changed it since, and if the next update
    applied the result. A GAN's discriminator fails that test, because its gradient is cleared before its own pass.
    """
    yield events.after_step
    line, weight = user_line(), _weight_with_gradient(group.parameters)
    if weight is None:
        return None
    if group.is_by_hand:
        return (yield from _no_zero_grad_by_hand(weight))
    survivals: list[Tensor] = []  # a truth value for each update
    times_cleared = 0
    while len(survivals) + times_cleared < WATCHED_UPDATES:
        if 2 * times_cleared > WATCHED_UPDATES:  # as in almost every script
            return None
        first = latest = None if weight.grad is None else _sample(weight.grad)
        is_untouched, passes = True, 0
        kept = weakref.ref(weight.grad) if weight.grad is not None else lambda: None
        while isinstance((yield events.before_backward, events.before_step), events.Backward):
            passes += 1
            if passes > MOST_PASSES:
                return None
            if latest is None or weight.grad is None:
                latest = None
                continue
            is_untouched = is_untouched & (_sample(weight.grad) == latest).all()
            yield events.after_backward
            latest = None if weight.grad is None else _sample(weight.grad)
        if first is None or latest is None or weight.grad is None or weight.grad is not kept():
            times_cleared += 1
            yield events.after_step
            continue
        # Clipping and unscaling keep the signs.
        is_applied, before = (_sample(weight.grad).sign() == latest.sign()).all(), _sample(weight)
        yield events.after_step
        has_moved = (_sample(weight) != before).any()
        survivals.append(is_untouched & is_applied & has_moved & first.any() & (latest != first).any())
    return _not_cleared(sum(map(bool, survivals)), line, "optimizer")


def _steps_of_all() -> int:
    return sum(group.updates for group in agent.groups())


class _Update:
    """What has happened to one optimizer's gradient since its last step."""

    def __init__(self, group: Group) -> None:
        self.group, self.weight = group, None
        self.stacks: list[Any] = []  # of the backward passes whose gradient is still there
        self.lost: list[Any] = []  # of those whose gradient has been cleared
        self.signs: Tensor | None = None
        self.cleared_at: lines.Line | None = None
        self.has_passed_since = False  # the clearing
        self.version = 0
        self.steps = _steps_of_all()

    def note_pass(self) -> None:
        self.weight = _weight_with_gradient(self.group.parameters) if self.weight is None else self.weight
        self.signs, self.has_passed_since = _signs(self.weight), True
        if self.weight is not None and self.signs is not None:
            self.stacks.append(lines.user_stack())
            self.version = self.version if self.lost or self.stacks[1:] else self.weight._version

    def note_clearing(self, cleared: Any) -> None:
        held = parameters_of(cleared) if hasattr(cleared, "param_groups") else cleared.parameters()
        if self.stacks and any(each is self.weight for each in held):
            self.lost, self.stacks, self.cleared_at = self.lost + self.stacks, [], user_line()
            self.has_passed_since = False

    def loss(self) -> str:
        """At the step: "all" of the gradient has been lost, a "part" of an accumulation, or nothing."""
        if self.weight is None or not self.lost or self.weight._version != self.version:
            return ""
        if not self.stacks:
            has_gradient = _signs(_weight_with_gradient(self.group.parameters)) is not None
            return "" if has_gradient or self.has_passed_since else "all"
        is_accumulation = self.stacks[-1] in self.lost and _are_same(self.signs, _signs(self.weight))
        is_alone = _steps_of_all() == self.steps  # or the lost passes were another optimizer's
        return "part" if is_accumulation and is_alone else ""


@check("gradient-discarded", for_each_optimizer=True)
def gradient_discarded(group: Group) -> Watch:
    """Only a pass from the same line as the applied one counts as a part of an accumulation. A GAN's discriminator,
    an adversarial attack and SAM clear gradients from other lines on purpose."""
    if group.is_by_hand:
        return NotChecked(NO_OPTIMIZER)
    losses: list[str] = []
    while len(losses) < REPEATS or (len(losses) < OPENING and any(losses[-2:])):
        yield events.after_step
        update, passes = _Update(group), 0
        while not isinstance(record := (yield events.after_backward, events.zero_grad, events.before_step), Step):
            passes += record is None
            if passes > MOST_PASSES:
                return None
            if record is None:
                update.note_pass()
            else:
                update.note_clearing(record)
        losses.append(update.loss())
        if losses[-REPEATS:] == ["all"] * REPEATS:
            return Finding(
                "The gradients are cleared between backward() and step(), so no update learns anything.",
                f"In {REPEATS} updates in a row, the optimizer found no gradient.",
                "Move this call before backward(), or after step().",
                update.cleared_at,
            )
        if losses[-REPEATS:] == ["part"] * REPEATS:
            return Finding(
                "The gradients are cleared in the middle of an accumulation, so most batches are thrown away.",
                f"Each update applied {len(update.stacks)} of its {len(update.stacks + update.lost)} backward passes.",
                "Clear the gradients only after step().",
                update.cleared_at,
            )
    return None


def _idle_optimizers() -> list[Any]:
    return [each for each in updates.optimizers() if not updates.has_stepped(each)]


def _may_step_later() -> bool:
    """Whether the source has a step of the optimizer whose zero_grad the script is calling."""
    line = user_line()
    name = re.search(r"(\w+)\.zero_grad", lines.code_of(line)) if line else None
    return not name or bool(lines.search(rf"{name[1]}.*step|step.*{name[1]}"))


@check("no-step")
def no_step() -> Watch:
    """Goes by the optimizer's own zero_grad, since a script may take gradients for other ends before it trains."""
    clearings: Counter[int] = Counter()
    first: dict[int, tuple[Tensor, Tensor]] = {}  # for each optimizer: a weight, and a sample of its values
    passes, line, has_passed = 0, None, False
    while passes < OPENING or (
        _idle_optimizers() and (clearings or not updates.trainings) and passes < 4 * MOST_PASSES
    ):
        record = yield events.before_backward, events.zero_grad
        if isinstance(record, events.Backward):
            passes, has_passed, line = passes + 1, True, user_line()
            leaves = graph.leaves_of(graphs.all_nodes(record)) if passes == CLEARINGS_ALONE - 2 else []
            if not all(isinstance(each, torch().nn.Parameter) for each in leaves) and not updates.trainings:
                passes, clearings = 0, Counter()  # the gradient of an input, as in an adversarial attack
            continue
        idle = _idle_optimizers()
        clearings = Counter({id(each): clearings[id(each)] for each in idle if id(each) in clearings})
        for optimizer in idle if has_passed else ():
            weight = (
                first[id(optimizer)][0] if id(optimizer) in first else _weight_with_gradient(parameters_of(optimizer))
            )
            if weight is None or weight.grad is None:
                continue
            if optimizer is not record and (passes % 16 or updates.trainings):  # alone, it need never be cleared
                continue
            clearings[id(optimizer)] += 1
            count, sample = clearings[id(optimizer)], first.setdefault(id(optimizer), (weight, _sample(weight)))[1]
            if count == CLEARINGS_ALONE // 2 or (count == 2 and not _may_step_later()):
                suspicions.add("no-step")
            is_due = count == CLEARINGS_ALONE and not (updates.trainings and _may_step_later())
            if is_due or count >= CLEARINGS_BESIDE_ANOTHER:
                if not torch().equal(sample, _sample(weight)):
                    return None
                return Finding(
                    "The optimizer is never stepped, so its weights stay as they began.",
                    f"After {passes} calls of backward(), no weight has moved.",
                    "Call optimizer.step() after backward().",
                    line,
                )
        has_passed = False
    return None


def _clips_of(group: Group, clip: events.Clip) -> bool:
    is_limited = isinstance(clip.max_norm, (int, float)) and math.isfinite(clip.max_norm) and clip.max_norm < 1e4
    return is_limited and any(id(each) in group.names for each in clip.parameters)


def _is_still_scaled(scaler: Any, group: Group, clip: events.Clip) -> bool:
    """A limit that has been multiplied by the scale is right."""
    if scaler is None or scaler.get_scale() <= max(1, 8 * clip.max_norm):
        return False
    stages = [state["stage"].name for state in scaler._per_optimizer_states.values()]
    return group.has_gradient() and "UNSCALED" not in stages and "STEPPED" not in stages


@check("clip-misplaced", for_each_optimizer=True)
def clip_misplaced(group: Group) -> Watch:
    """A clip is in time if the gradient that the optimizer gets is the one that was clipped."""
    faults: list[tuple[str, lines.Line | None]] = []
    yield events.before_step
    while len(faults) < OPENING and (len(faults) < REPEATS or any(fault for fault, _ in faults[-2:])):
        fault, line, signs, weight, scaler, passes = "", None, None, None, None, 0
        wanted = events.clipped, events.clamped, events.loss_scaled, events.before_step
        while not isinstance(record := (yield wanted), Step) and (passes := passes + 1) < MOST_PASSES:
            if not isinstance(record, events.Clip):
                scaler = record
            elif _clips_of(group, record):
                weight = _weight_with_gradient([each for each in record.parameters if id(each) in group.names])
                signs, line = _signs(weight), user_line()
                fault = "scaled" if _is_still_scaled(scaler, group, record) else "early"
        # With no optimizer, the step is taken to be at the end of the backward pass, and so before the clip.
        is_in_time = signs is not None if group.is_by_hand else _are_same(signs, _signs(weight))
        has_gradient = _signs(_weight_with_gradient(group.parameters)) is not None
        faults.append(("" if fault == "early" and (is_in_time or not has_gradient) else fault, line))
        if fault and faults[-REPEATS:] == [(fault, line)] * REPEATS:
            break
    else:
        return None
    if fault == "scaled":
        return Finding(
            "The gradients are clipped while the GradScaler's factor is still in them, so they end up far too small.",
            f"The factor is {scaler and scaler.get_scale():g}, and unscale_() had not been called.",
            "Call scaler.unscale_(optimizer) before this line.",
            line,
        )
    return Finding(
        "The gradients are clipped before backward() or after step(), so the clipping does nothing.",
        f"In {REPEATS} updates in a row, the optimizer got a gradient that had not been clipped.",
        "Move this call between backward() and step().",
        line,
        explains=("lr-too-high",),
    )

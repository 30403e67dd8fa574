"""The check of a learning-rate scheduler's pace. A tick is one call of the scheduler's `step`."""

from __future__ import annotations

import ast
import dis
import math
import re
import weakref
from collections.abc import Callable
from typing import Any

from .. import lines
from ..core import events
from ..core.agent import agent
from ..lines import Line
from ..pytorch.groups import Group
from ..resume.place import frames
from . import OPENING, POOR_LEARNING, Finding, NotChecked, Watch, check, subscriber_for
from .seen import made

Curve = Callable[[int], float]  # the rate after that many ticks, as a share of the optimizer's own

GONE = 1e-3  # of the peak
FEWEST_UPDATES_IN_EPOCH = 4
MOST_UPDATES = 100_000  # that the check waits for a first tick
POINTS = 200
EXPLAINS = ("lr-zero", "lr-too-high", *POOR_LEARNING)


def _is_pure(function: Any) -> bool:
    """Whether calling the script's function changes nothing."""
    code: Any = getattr(getattr(function, "func", function), "__code__", None)
    stores = ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR", "STORE_SUBSCR")
    return (
        bool(code)
        and not any(step.opname in stores for step in dis.get_instructions(code))
        and not re.search(r"print|rand|info|append|write|next|pop", " ".join(code.co_names))
    )


def _curve_of(scheduler: Any) -> Curve | None:
    """None for a kind that has no fixed end, such as warm restarts, or that is unknown."""
    own = vars(scheduler)
    curves: dict[str, Curve] = {
        "StepLR": lambda ticks: own["gamma"] ** (ticks // own["step_size"]),
        "MultiStepLR": lambda ticks: own["gamma"] ** sum(each <= ticks for each in own["milestones"].elements()),
        "ExponentialLR": lambda ticks: own["gamma"] ** ticks,
        "CosineAnnealingLR": lambda ticks: (1 + math.cos(math.pi * ticks / own["T_max"])) / 2,
        "PolynomialLR": lambda ticks: max(0.0, 1 - ticks / own["total_iters"]) ** own["power"],
        "LinearLR": lambda ticks: (
            own["start_factor"] + (own["end_factor"] - own["start_factor"]) * min(1, ticks / own["total_iters"])
        ),
        "OneCycleLR": lambda ticks: max(
            0.0, min(0.04 + 3.2 * ticks / own["total_steps"], (1 - ticks / own["total_steps"]) / 0.7)
        ),
    }
    if type(scheduler).__name__ == "LambdaLR" and _is_pure(own["lr_lambdas"][0]):
        return lambda ticks: float(own["lr_lambdas"][0](ticks))
    return curves.get(type(scheduler).__name__) if own.get("gamma", 0) <= 1 else None


def _shape(curve: Curve, most: int) -> tuple[int, int | None]:
    """The tick of the peak, and the first after it at which the rate is gone, as far as `most`."""
    ticks = sorted(
        {
            *range(min(most, POINTS)),
            *(round(most ** (at / POINTS)) for at in range(POINTS + 1)),
            *(most * at // POINTS for at in range(POINTS + 1)),
        }
    )
    peak, highest = 0, -math.inf
    for tick in ticks:
        try:
            rate = curve(tick)
        except (ArithmeticError, ValueError, LookupError, AssertionError):  # the script's function has no value there
            break
        if rate > highest:
            peak, highest = tick, rate
        elif rate <= GONE * highest and highest > 0:
            return peak, tick
    return peak, None


def _too_fast(scheduler: Any, curve: Curve, ticks_per_update: float) -> str:
    """The evidence, if a scheduler that is stepped at every update was planned otherwise."""
    steps, epochs = agent.plan["steps"], agent.plan.get("epochs", 0)
    total = round(steps * ticks_per_update)
    _, end = _shape(curve, total)
    in_epoch = steps / epochs if epochs else 0
    if in_epoch < FEWEST_UPDATES_IN_EPOCH and ticks_per_update < 1.5:
        return ""
    milestones = getattr(scheduler, "milestones", None)
    if milestones and max(milestones) <= min(epochs, total / 8):
        return f"Its last milestone is passed at update {max(milestones)} of {steps}."
    is_cosine = type(scheduler).__name__ == "CosineAnnealingLR"
    if end is None or end > total * 0.55 or (is_cosine and abs(scheduler.T_max - in_epoch) <= 1):
        return ""
    is_in_epochs = epochs > 1 and 0.75 * epochs <= end <= epochs + 1
    is_by_micro_batch = ticks_per_update >= 1.5 and abs(end - steps) <= 0.06 * steps + 1
    is_early = (
        epochs > 1
        and end <= (in_epoch + 1 if "gamma" not in vars(scheduler) else 5 * in_epoch)
        and not lines.search(r"max_(train_)?(steps|iter)")
    )
    if not (is_in_epochs or is_by_micro_batch or is_early):
        return ""
    fate = "reaches its floor, and then rises and falls again and again," if is_cosine else "is gone"
    return f"The rate {fate} after {round(end / ticks_per_update)} of {steps} updates."


def _too_slow(scheduler: Any, curve: Curve, updates_per_tick: int) -> str:
    """The evidence, if a scheduler that is stepped seldom was planned in updates."""
    steps, epochs = agent.plan["steps"], agent.plan.get("epochs", 0)
    ticks = epochs or steps // updates_per_tick
    peak, end = _shape(curve, 2 * steps)
    end = getattr(scheduler, "T_max", None) or getattr(scheduler, "total_steps", None) or end
    is_one_cycle = type(scheduler).__name__ == "OneCycleLR"
    if (
        end
        and "gamma" not in vars(scheduler)
        and end >= 3 * ticks
        and (abs(end - steps) <= max(epochs, 0.05 * steps) or is_one_cycle)
    ):
        return f"It is planned over about {end} steps, and will get {ticks}."
    if 20 <= peak <= steps and peak >= 3 * ticks and curve(ticks) < curve(peak) / 2:
        return f"Its warm-up takes {peak} steps, and it will get {ticks}."
    return ""


def _may_be_stepped_later(step_line: Line | None) -> bool:
    """Whether the source has any call of a `step` that is not clearly an optimizer's, or a library runs the loop."""
    receivers = [
        (Line(file, node.lineno), ast.unparse(node.value))
        for file, node in lines.nodes_in()
        if isinstance(node, ast.Attribute) and node.attr == "step" and isinstance(node.ctx, ast.Load)
    ]
    others = [
        name
        for line, name in receivers
        if line != step_line
        and ("sched" in name.lower() or not re.search(r"(?i)opt|scaler|env|args|self$|trainer|state", name))
    ]
    return bool(others or agent.loop.name) or any(
        not lines.is_users(level.frame.f_code.co_filename) for level in frames.levels()
    )


_schedulers: weakref.WeakSet[Any] = weakref.WeakSet()
_subscriber = subscriber_for("noting the schedulers")
_subscriber.subscribe(made.ticked, lambda tick: _schedulers.add(tick.scheduler))
_subscriber.subscribe(events.after_step, lambda _: _subscriber.retire() if agent.step > OPENING else None)


@check("scheduler-pace", for_each_optimizer=True)
def scheduler_pace(group: Group) -> Watch:
    yield events.after_step
    step_line = lines.user_line()
    own = [each for each in _schedulers if each.optimizer is group.optimizer()]
    scheduler, curve = (own[0], _curve_of(own[0])) if len(own) == 1 else (None, None)
    if scheduler is None or not (curve or type(scheduler).__name__ in ("CosineAnnealingWarmRestarts", "CyclicLR")):
        return None
    ticks, line = [0], None  # for each update: the ticks that have followed it
    first = 0  # the update that the first tick followed
    while len(ticks) < OPENING - 2 or not first or len(ticks) < first + 2:
        record = yield made.ticked, events.after_step
        if not isinstance(record, made.Tick):
            ticks.append(0)
        elif record.scheduler is scheduler:
            ticks[-1], line, first = ticks[-1] + 1, record.line, first or len(ticks)
        if len(ticks) == OPENING - 2 and not any(ticks) and not _may_be_stepped_later(step_line):
            return Finding(
                "This scheduler is never stepped, so the learning rate stays where it began.",
                f"It got no step in {len(ticks)} updates, and the source has no call of its step().",
                "Call scheduler.step() after each update or each epoch, whichever it is planned in.",
                made.line_of(scheduler),
                EXPLAINS,
            )
        if len(ticks) > MOST_UPDATES:
            return None
    if curve is None:
        return None
    if "steps" not in agent.plan or len(agent.groups()) > 1 and group.updates != agent.step:
        return NotChecked("the length of the run is not known")
    line, made_ticks = line or made.line_of(scheduler), ticks[:-1]
    # Accelerate steps a scheduler once for each rank.
    ticks_per_update = sum(made_ticks) / len(made_ticks) / (agent.ranks if min(made_ticks) >= agent.ranks else 1)
    if all(made_ticks) and (evidence := _too_fast(scheduler, curve, ticks_per_update)):
        summary = "The scheduler is stepped more often than it was planned for."
        fix = "Step it once an epoch, or give it the number of steps that it really gets."
        return Finding(summary, f"It is stepped at every batch. {evidence}", fix, line, EXPLAINS)
    gaps = [at for at, count in enumerate(made_ticks) if count]
    gap = gaps[1] - gaps[0] if len(gaps) > 1 else gaps[0] + 1
    if gap >= FEWEST_UPDATES_IN_EPOCH and (evidence := _too_slow(scheduler, curve, gap)):
        summary = "The scheduler is planned in updates, but stepped once an epoch, so the rate hardly moves."
        return Finding(summary, evidence, "Step it after every update.", line, EXPLAINS)
    return None

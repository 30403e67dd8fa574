"""Checks: functions that watch the script for one mistake each.

A check is a generator under the decorator `check`. It yields the event that it wants next, or a tuple of
events, and is resumed with that event's record. It returns a Finding, NotChecked, or None if all is well:

    @check("an-id")
    def an_id() -> Watch:
        mode = yield events.mode_set
        if is_wrong(mode):
            return Finding("What is wrong.", "What was seen.", "How to fix it.", user_line())
        return None

A false alarm costs more than a miss, so a check reports only what is wrong beyond doubt. It must change no number and
draw from no random generator. It should end within the opening, which is the first few updates, or at the first
validation: only then may it wait for a GPU. While it waits for an event, its variables must not keep a model or a graph
alive. Each is a subscriber, so one that fails or is slow retires alone.

    seen/         what several checks look at: the model's calls, the autograd graph, the validations
    shortcut.py   `stoker check`: takes the script to its first validation, and ends it
    baseline.py   the loss of a model that ignores its inputs, for the findings from curves
"""

from __future__ import annotations

import functools
import sys
import weakref
from collections.abc import Callable, Generator
from typing import Any, NamedTuple, TypeVar, Union

from .. import lines
from ..core import events
from ..core.agent import agent
from ..core.subscribers import Budget, Subscriber
from ..lines import Line
from ..pytorch.groups import Group, Tensor
from ..pytorch.stepping import is_capturing
from ..pytorch.updates import Step

OPENING = 12  # updates
IGNORE_COMMENT = "stoker: ignore"
# Meta-learning makes an optimizer for every batch, so a check follows only the first few.
MOST_OPTIMIZERS = 8
POOR_LEARNING = ("lr-too-low", "no-signal", "cut-short")

TOO_SHORT = "the run was too short"
NO_VALIDATION = "no validation was seen"
NO_OPTIMIZER = "the script has no optimizer"
COMPILED = "the model is compiled"
CAPTURED = "the model runs in a CUDA graph"
TOO_SLOW = "it would take too much of the script's time"


class Finding(NamedTuple):
    summary: str
    evidence: str
    fix: str
    line: Line | None
    # The findings from curves that this one makes pointless, and that `stoker why` then leaves out.
    # Give () for a mistake that has no bearing on what the model learns.
    explains: tuple[str, ...] = POOR_LEARNING


class NotChecked(NamedTuple):
    reason: str  # it follows the word "because"


Outcome = Union[Finding, NotChecked, None]  # noqa: UP007  (Python 3.9 evaluates this)
Watch = Generator[Any, Any, Outcome]
Check = TypeVar("Check", bound=Callable[..., Watch])

# The ids of the checks that have seen signs of their mistake, and need more updates. `stoker check` waits for them.
suspicions: set[str] = set()
found: set[str] = set()
_obstacles: dict[str, str] = {}  # for each check: why it has not been made, or ""
_is_told = False


def subscriber_for(name: str, on_retire: Callable[[], object] | None = None) -> Subscriber:
    return Subscriber(name, Budget(first_seconds=1.0, share=0.0002), on_retire, warns_if_slow=False)


def _note_obstacle(cause: str, obstacle: str) -> None:
    if _obstacles.get(cause) not in (obstacle, ""):
        _obstacles[cause] = obstacle
        if _is_told:
            agent.send_report({"checks": {cause: obstacle}})


def _tell_obstacles(_: Any) -> None:
    global _is_told
    _telling.retire()
    _is_told = agent.is_reporter()
    if _is_told:
        agent.send_report({"checks": _obstacles})


def _report(cause: str, finding: Finding) -> None:
    record = {"id": cause, "step": agent.step, **finding._asdict()}
    del record["line"]
    record.update(lines.describe(finding.line))
    if IGNORE_COMMENT in record.get("source", ""):
        return
    found.add(cause)
    agent.send_report({"finding": record})


class _Runner:
    """Drives one generator. With a group, the generator sees no other group's steps."""

    def __init__(self, cause: str, subscriber: Subscriber, watch: Watch, group: Group | None = None) -> None:
        self._cause, self._subscriber, self._group = cause, subscriber, group
        self._watch: Watch | None = watch
        self._handlers: dict[events.Event[Any], Callable[[Any], None]] = {}

    def resume(self, record: Any) -> None:
        is_others = self._group and isinstance(record, Step) and record.group is not self._group
        if self._watch is None or is_others or self._watch.gi_running or is_capturing():  # type: ignore[attr-defined]
            return
        try:
            wanted = self._watch.send(record)
        except StopIteration as end:
            self.stop()
            suspicions.discard(self._cause)
            _note_obstacle(self._cause, end.value.reason if isinstance(end.value, NotChecked) else "")
            if isinstance(end.value, Finding):
                _report(self._cause, end.value)
            return
        self._listen(wanted if isinstance(wanted, tuple) else (wanted,))

    def _listen(self, wanted: tuple[events.Event[Any], ...]) -> None:
        for event in wanted:
            if event not in self._handlers and self._watch:
                self._handlers[event] = functools.partial(self.resume)
                self._subscriber.subscribe(event, self._handlers[event])
        for event in [event for event in self._handlers if event not in wanted]:
            self._subscriber.unsubscribe(self._handlers.pop(event))

    def stop(self) -> None:
        """Lets go of the generator, and so of any weights that it holds."""
        self._watch = self._group = None
        self._listen(())


def _start_for_each_optimizer(
    cause: str, subscriber: Subscriber, function: Callable[[Group], Watch], runners: list[_Runner]
) -> None:
    followed: weakref.WeakSet[Group] = weakref.WeakSet()

    def start(group: Group) -> None:
        if group.is_sharded:
            _note_obstacle(cause, "the model is sharded")
            return
        runners.append(_Runner(cause, subscriber, function(group), group))
        weakref.finalize(group.optimizer(), runners[-1].stop).atexit = False
        runners[-1].resume(None)

    def start_new(_: Any) -> None:
        for group in agent.groups():
            if group not in followed and len(runners) < MOST_OPTIMIZERS and group.optimizer():
                followed.add(group)
                start(group)

    subscriber.subscribe(events.training_began, start_new)
    subscriber.subscribe(events.groups_changed, functools.partial(start_new))


def check(
    cause: str, for_each_optimizer: bool = False, until_then: str = TOO_SHORT, looks_inside: bool = False
) -> Callable[[Check], Check]:
    """Starts the check at once. `cause` is the id of its finding, which has a line in stoker(1).

    With for_each_optimizer, the check instead starts as each optimizer joins the training, and is given its Group.
    `until_then` says why it has not been made, if the run ends first; "" suits a check that waits for something that
    a script need never do. A check that looks inside the model ends if the script compiles it.
    """

    def start(function: Check) -> Check:
        runners: list[_Runner] = []

        def end(obstacle: str) -> None:
            for runner in runners:
                runner.stop()
            suspicions.discard(cause)
            _note_obstacle(cause, obstacle)

        def give_up(obstacle: str) -> None:
            subscriber.retire()
            _note_obstacle(cause, obstacle)

        subscriber = subscriber_for(
            f"the check {cause}", lambda: end("it has failed" if subscriber.has_time() else TOO_SLOW)
        )
        _obstacles[cause] = until_then
        if looks_inside:
            subscriber.subscribe(events.compiling, lambda _: give_up(COMPILED))
        subscriber.subscribe(events.replayed_backward, lambda _: give_up(CAPTURED))
        if for_each_optimizer:
            _start_for_each_optimizer(cause, subscriber, function, runners)
        else:
            runners.append(_Runner(cause, subscriber, function()))
            subscriber.run(runners[0].resume, None)
        return function

    return start


def skip(event: events.Event[Any], count: int) -> Generator[Any, Any, None]:
    """`yield from skip(events.after_step, 3)` lets three updates pass."""
    for _ in range(count):
        yield event


def spaced_values(tensor: Tensor, count: int) -> Tensor:
    """About that many values, from all over the tensor. The result may share its memory."""
    return tensor.detach().reshape(-1)[:: tensor.numel() // count | 1]


def torch() -> Any:
    return sys.modules["torch"]


_telling = subscriber_for("the list of checks")
_telling.subscribe(events.after_backward, _tell_obstacles)

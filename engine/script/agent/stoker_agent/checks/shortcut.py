"""`stoker check`: after the opening, takes the script to a validation and a second epoch, and then has it ended.

The script's loops are shortened, by the least that will do: first a counter jumps to where the script validates, then
the epochs are cut, and last the training itself, for a script that validates only at its end.
"""

from __future__ import annotations

import ast
import operator
import os
import re
import sys
import time
from collections import ChainMap
from collections.abc import Iterator
from typing import Any

from .. import lines
from ..core import events
from ..core.agent import agent
from ..core.subscribers import Budget, Subscriber
from ..resume import progress
from ..resume.place import frames, value_stack
from ..resume.state import iterators
from . import OPENING, found, suspicions
from .seen import calls, validations

VALIDATING = r"(?i)eval|valid|val_|test|estimate|no_grad|inference_mode"
AFTERWARDS = 4  # updates after a validation or an epoch's end, which some checks need
MOST_SHORTENINGS, EPOCH_CUTS = 9, 3
SUSPICION_SECONDS, VALIDATION_SECONDS, VALIDATION_CALLS = 10.0, 1.5, 12
MOST_PASSES_WITH_NO_UPDATE = 1500
KILL_SECONDS = 10.0


def _end_loader(iterator: Any) -> None:
    def ended() -> None:
        del iterator._next_data
        raise StopIteration

    iterator._next_data = ended


def _shorten(iterator: Any, left: int) -> None:
    """Leaves an iterator at most that many items. A DataLoader gets none."""
    kind = iterators.kind_of(iterator)
    if kind == "loader":
        _end_loader(iterator)
    elif kind in ("range", "sequence") and (surplus := operator.length_hint(iterator) - left) > 0:
        is_relative = kind == "range" and sys.version_info >= (3, 12)
        iterator.__setstate__(surplus + (0 if is_relative else iterator.__reduce__()[2]))
    for inner in iterators.inner_of(iterator, kind):
        _shorten(inner, left)


class Loop:
    """One of the loops that the script is in."""

    def __init__(self, level: frames.Level, statement: Any, iterator: Any) -> None:
        self.frame, self.statement, self.iterator = level.frame, statement, iterator
        self.variables = ChainMap(
            value_stack.variables(level.frame) if level.route.function else {}, level.frame.f_globals
        )

    def counters(self) -> Iterator[Any]:
        """The loop's variable, if it goes through a range, and whatever its body increases by one."""
        if isinstance(self.statement, ast.For) and self._range() is not None:
            yield self.statement.target
        for node in ast.walk(self.statement):
            if isinstance(node, ast.AugAssign) and getattr(node.value, "value", None) == 1:
                yield node.target

    def _range(self) -> Any:
        iterator = self.iterator
        while iterator is not None and iterators.kind_of(iterator) == "generator":  # a progress bar
            iterator = next(iter(iterators.inner_of(iterator, "generator")), None)
        return iterator if iterators.kind_of(iterator) == "range" else None

    def value_of(self, node: Any) -> Any:
        return progress.value_of(node, self.variables)

    def move(self, counter: Any, value: int) -> None:
        """Moves a counter forward, but not out of its range."""
        if counter is getattr(self.statement, "target", None):
            left = operator.length_hint(self._range())
            _shorten(self._range(), max(1, left - (value - self.value_of(counter))))
        elif isinstance(counter, ast.Attribute):
            setattr(self.value_of(counter.value), counter.attr, value)
        elif isinstance(counter, ast.Name):
            value_stack.set_variables(self.frame, {counter.id: value})
            if counter.id in self.frame.f_code.co_names and counter.id in self.frame.f_globals:
                self.frame.f_globals[counter.id] = value

    def cut(self, left: int) -> None:
        """A `while` loop's counter goes to just below the number that it is compared with."""
        if self.iterator is not None:
            _shorten(self.iterator, left)
            return
        for counter in self.counters():
            for node in ast.walk(self.statement):
                if not isinstance(node, ast.Compare) or lines.name_of(node.left) != lines.name_of(counter):
                    continue
                limit, now = self.value_of(node.comparators[0]), self.value_of(counter)
                if type(limit) is int and type(now) is int and limit - 2 > now:
                    self.move(counter, limit - 2)


def _loops() -> list[Loop]:
    """The outermost comes first."""
    levels = [level for level in frames.levels() if level.route.loops()]
    return [Loop(level, *pair) for level in levels for pair in zip(level.route.loops(), level.iterators())]


def _periods(name: str) -> Iterator[Any]:
    """The N of each `if name % N == 0` in the user's source that seems to lead to a validation."""
    for _, node in lines.nodes_in():
        if isinstance(node, ast.If) and re.search(VALIDATING, ast.unparse(node)):
            parts = (each for each in ast.walk(node.test) if isinstance(each, ast.BinOp))
            for part in parts:
                if isinstance(part.op, ast.Mod) and name in map(lines.name_of, ast.walk(part.left)):
                    yield part.right


def _jump(loops: list[Loop]) -> Loop | None:
    """Moves a counter to just before its next validation. Returns its loop."""
    for loop in reversed(loops):
        for counter in loop.counters():
            now = loop.value_of(counter)
            periods = [each.value_of(node) for node in _periods(lines.name_of(counter)) for each in loops]
            period = min((each for each in periods if type(each) is int and each > 1), default=0)
            if period and type(now) is int:
                loop.move(counter, max(now, (now // period + 1) * period - 2))
                return loop
    return None


class Shortcut:
    def __init__(self) -> None:
        self._updates = self._passes = self._shortenings = 0
        self._due = OPENING  # the update after which to act again
        self._held_since = 0.0
        self._has_validated = self._has_cut_epoch = self._has_cut_training = self._is_hurried = False
        self._training_loops: set[Any] = set()
        self._training_iterator = self._iterator = None
        self._calls, self._calls_began = 0, 0.0  # with no gradient, since the last backward pass

    def _hurry(self, is_hurried: bool) -> None:
        """While the script is hurried, an exception may be our doing, and is not held against it."""
        if is_hurried != self._is_hurried:
            agent.send({"hurried": is_hurried})
        self._is_hurried = is_hurried
        agent.is_hurried |= is_hurried

    def finish(self) -> None:
        """The host kills all of the script. Other ranks go on until then, since rank 0 may need them."""
        if agent.rank == 0:
            validations.end_stretch()
            agent.fetcher.flush()
            agent.send({"checked": True})
            agent.receive(wait=True, seconds=KILL_SECONDS)
            os._exit(0)

    def _is_held(self) -> bool:
        """Ranks must act at the same update, so they do not go by the clock."""
        self._held_since = self._held_since or time.monotonic()
        if agent.ranks > 1:
            return False
        return bool(suspicions) and time.monotonic() < self._held_since + SUSPICION_SECONDS

    def _shorten_framework(self) -> None:
        if not self._has_validated and "eval" not in agent.loop.refusals():
            self._hurry(False)
            agent.loop.evaluate()
        if self._training_iterator is not None:
            self._hurry(True)
            _end_loader(self._training_iterator)
        self._has_validated = self._has_cut_epoch = True
        self._due = self._updates + 2 * AFTERWARDS  # a framework reads some batches ahead

    def _shorten_loops(self, loops: list[Loop]) -> None:
        self._hurry(True)
        jumped = None if self._shortenings or self._has_validated else _jump(loops)
        self._shortenings += 1
        self._due = self._updates + (AFTERWARDS if self._shortenings == 1 else 1)
        if jumped is loops[-1]:
            return
        if len(loops) > 1:
            loops[-1].cut(left=0 if self._has_cut_epoch else 1)
            self._due += not self._has_cut_epoch
            self._has_cut_epoch = True
        if not self._has_validated and self._shortenings > (EPOCH_CUTS if len(loops) > 1 else 0):
            if not lines.search(r"no_grad|inference_mode|\.eval\("):
                self.finish()
            self._has_cut_training = True
            for loop in loops:
                loop.cut(left=1 if loop is loops[-1] else 0)

    def after_update(self, _: None) -> None:
        self._updates, self._passes = self._updates + 1, 0
        loops = [] if agent.loop.name else _loops()
        self._training_loops.update(loop.statement for loop in loops)
        self._training_iterator = self._iterator
        if self._updates < self._due or (not self._shortenings and self._is_held()):
            return
        is_done = self._has_validated and (self._has_cut_epoch or (len(loops) < 2 and not agent.loop.name))
        if is_done or self._shortenings >= MOST_SHORTENINGS or not (loops or agent.loop.has_callback):
            self.finish()
        elif loops:
            self._shorten_loops(loops)
        else:
            self._shorten_framework()

    def note_pass(self, _: None) -> None:
        self._passes, self._calls = self._passes + 1, 0
        if self._passes > MOST_PASSES_WITH_NO_UPDATE or ("no-step" in found and not self._updates):
            self.finish()

    def note_validation(self, validation: validations.Validation) -> None:
        if self._updates < OPENING // 2 or not any(place.makes_metric() for place in validation.places):
            return
        if (
            self._has_cut_training
            and not validation.is_over
            and validation.is_announced()
            and not self._is_in_validation()
        ):
            self.finish()
        self._has_validated = True
        self._due = max(self._due, self._updates + AFTERWARDS)

    def _is_in_validation(self) -> bool:
        return any(loop.statement not in self._training_loops for loop in _loops())

    def note_batch(self, batch: events.Batch) -> None:
        self._iterator = batch.iterator
        if (
            self._updates
            and events.forward.switch is None
            and batch.iterator._dataset is not getattr(self._training_iterator, "_dataset", None)
        ):
            self._has_validated = True  # the model is compiled, so its calls are not seen
            self._limit_validation()

    def note_call(self, call: calls.Call) -> None:
        if not call.has_grad:
            self._limit_validation()

    def _limit_validation(self) -> None:
        """Before the first update, a loop is known to be a validation only by its function's name."""
        self._calls += 1
        if self._calls == 1:
            self._calls_began = time.monotonic()
            self._hurry(self._has_cut_training and self._has_validated)
        is_long = agent.ranks > 1 or time.monotonic() > self._calls_began + VALIDATION_SECONDS
        if not is_long or self._calls % VALIDATION_CALLS:
            return
        if agent.loop.name and self._iterator is not self._training_iterator:
            self._hurry(True)
            _end_loader(self._iterator)
        for loop in [] if agent.loop.name else _loops()[-1:]:
            is_known = self._updates or re.search(VALIDATING, loop.frame.f_code.co_name)
            if is_known and loop.statement not in self._training_loops:
                self._hurry(True)
                loop.cut(left=0)

    def hear(self, event: str, _: Any) -> None:
        """A script whose training has been cut must not publish its model."""
        if self._has_cut_training and event in (
            "socket.getaddrinfo",
            "http.client.send",
            "subprocess.Popen",
            "os.system",
        ):
            self._has_cut_training = False
            self.finish()


shortcut = Shortcut()
_subscriber = Subscriber("shortening the script", Budget(first_seconds=60.0, share=1.0), shortcut.finish)
_subscriber.subscribe(events.between_updates, shortcut.after_update)
_subscriber.subscribe(events.after_backward, shortcut.note_pass)
_subscriber.subscribe(events.batch, shortcut.note_batch)
_subscriber.subscribe(calls.ended, shortcut.note_call)
_subscriber.subscribe(validations.validated, shortcut.note_validation)
sys.addaudithook(shortcut.hear)

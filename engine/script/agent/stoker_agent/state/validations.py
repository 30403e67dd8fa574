"""Noticing that the script has validated, so that the host can save its best weights before they move.

The agent does not parse what is printed; the host does. A hint is enough here: a word such as "val"
in the output or in a logged name, or any output after `model.eval()`. Rank 0 then offers its weights
to the host, and waits for the answer, just before they change: at the next step, or when the script loads
other weights or makes another optimizer.
"""

from __future__ import annotations

import contextlib
import re
import sys
import time
import weakref
from collections.abc import Iterable
from typing import Any

from ..core import barrier, events, patching, tracebacks
from ..core.agent import agent
from ..core.subscribers import Budget, Subscriber
from ..pytorch.groups import Group

ROLE_WORDS = r"e?val(?:id\w*|uat\w*)?|dev|test"
# How long the host may take to answer, which it cannot while it is suspended.
ANSWER_SECONDS = 3.0
# An offer that brings the host no new score is charged this many times its length.
FALSE_ALARM_COST = 20


def saving_budget() -> Budget:
    """The time that one kind of automatic saving may take from the script."""
    return Budget(first_seconds=5.0, share=0.05)


class Validations:
    def __init__(self) -> None:
        self._search = re.compile("(?!)").search
        self._is_watching = False
        self._is_unflushed = self._was_evaluated = False
        self._hint: Budget | None = None  # if there has been a hint: the budget that pays for the offer
        self._weights: list[weakref.ref[Any]] = []  # the first and the last trained weight
        self._versions: list[int | None] | None = (
            None  # those weights' versions at the first hint since the last update
        )
        # A progress bar that shows "val_loss" all the time must not use up the time for true validations.
        self._after_eval, self._by_word = saving_budget(), saving_budget()

    def follow(self, groups: list[Group]) -> None:
        trained = [each for group in groups for each in group.parameters if each.requires_grad]
        self._weights = [weakref.ref(each) for each in trained[:1] + trained[-1:]]

    def _read_versions(self) -> list[int | None]:
        return [getattr(weight(), "_version", None) for weight in self._weights]

    def _take_hint(self, budget: Budget) -> None:
        self._hint = budget
        self._versions = self._versions or self._read_versions()

    def watch_output(self, _: None) -> None:
        if agent.rank:
            return
        monitor = re.findall(r"[^\W_]+", agent.monitor.lower())[-1:]
        words = "|".join([ROLE_WORDS, *(re.escape(word) for word in monitor if word != "loss")])
        self._search = re.compile(rf"(?<![a-z])(?i:{words})(?![a-z])").search
        if not self._is_watching:
            self._is_watching = True
            for stream in (sys.__stdout__, sys.__stderr__):
                with contextlib.suppress(AttributeError):
                    self._watch_stream(stream)

    def _watch_stream(self, stream: Any) -> None:
        """`write` may be called while Python shuts down, so it uses no global name on its usual path."""
        original, note, printed = stream.write, self._note_text, events.printed
        tell = patching.Hook(printed.emit)

        def write(text: Any) -> Any:
            try:
                count = original(text)
                note(text)
                if printed.is_wanted():
                    tell.call(text)
            except BaseException as error:
                tracebacks.hide_frames(error)
                raise
            return count

        for function in (
            write,
            Validations._note_text,
            Validations._take_hint,
            Validations._read_versions,
            events.Event.is_wanted,
        ):
            patching.keep_uncompiled(function)
        patching.replace(stream, "write", write)

    def _note_text(self, text: str) -> None:
        self._is_unflushed = True
        if self._was_evaluated:
            self._take_hint(self._after_eval)
        elif not self._hint and self._search(text):
            self._take_hint(self._by_word)

    def note_names(self, names: Iterable[str]) -> None:
        if any(map(self._search, names)):
            self._take_hint(self._after_eval)

    def note_mode(self, mode: events.Mode) -> None:
        self._was_evaluated |= not mode.training

    def flush(self, always: bool = False) -> None:
        """Python holds its output back when that goes to a pipe, and the host would give it a later step."""
        if self._is_unflushed or always:
            self._is_unflushed = False
            with contextlib.suppress(AttributeError, OSError, ValueError, RuntimeError):
                sys.__stdout__.flush()  # type: ignore[union-attr]

    def _offer(self) -> None:
        budget, self._hint = self._hint, None
        is_sharded = budget and any(group.is_sharded for group in agent.groups())  # rank 0 cannot save it alone
        if budget and agent.rank == 0 and agent.step and budget.has_time() and not is_sharded:
            self.flush()
            began = time.monotonic()
            is_scored = barrier.offer("validated", ANSWER_SECONDS, mid_update=True).get("scored")
            budget.spent += (time.monotonic() - began) * (1 if is_scored else FALSE_ALARM_COST)

    def _disown_score(self) -> None:
        """Tells the host that this step's score is not of the weights that the model has from here on."""
        if self._versions is not None:
            self._hint = self._versions = None
            self.flush()
            barrier.offer("replaced", ANSWER_SECONDS)

    def before_step(self, _: Any) -> None:
        self.flush()
        self._offer()
        self._versions, self._was_evaluated = None, False

    def check_weights(self) -> None:
        """Notices if the script has changed the weights in place since it validated, as reset_parameters does."""
        pairs = zip(self._versions or (), self._read_versions())
        if any(now not in (then, None) for then, now in pairs):
            self._disown_score()

    def settle(self) -> None:
        """Makes the offer now, since the next step may be of another model."""
        if self._hint and barrier.can_offer():
            self.check_weights()
            self._offer()

    def before_training(self, _: None) -> None:
        self.settle()
        self.flush(always=True)

    def at_end(self) -> None:
        self.check_weights()
        self.flush(always=True)

    def before_loading(self, module: Any) -> None:
        if self._versions is None or not barrier.can_offer():
            return
        if any(each is weight() for each in module.parameters() for weight in self._weights):
            self.settle()
            self._disown_score()


validations = Validations()
subscriber = Subscriber("saving the best weights")
subscriber.subscribe(events.before_training, validations.before_training)
subscriber.subscribe(events.training_described, lambda training: validations.follow(training.groups))
subscriber.subscribe(events.groups_changed, validations.follow)
subscriber.subscribe(events.training_began, validations.watch_output)
subscriber.subscribe(events.optimizer_made, lambda _: validations.settle())
subscriber.subscribe(events.metrics_logged, validations.note_names)
subscriber.subscribe(events.mode_set, validations.note_mode)
subscriber.subscribe(events.before_loading, validations.before_loading)
subscriber.subscribe(events.before_backward, lambda _: validations.flush())
subscriber.subscribe(events.before_step, validations.before_step)

"""Moves the clock from phase to phase, and tells the host where each second has gone.

The clock starts after the first update, so that loading, compiling and the first batch do not count.
"""

from __future__ import annotations

import ast
import re
import sys
from _thread import get_ident
from time import perf_counter
from typing import Any

from .. import lines
from ..checks.seen import calls, made
from ..core import events
from ..core.agent import agent
from ..core.link import Message
from ..core.subscribers import Subscriber
from ..lines import Line
from ..pytorch.stepping import is_worker
from .clock import DeviceStamps, Phase, clock
from .gaps import gaps

# A member of an enum is slow to look up, and these are used many times in each update.
DATA, FORWARD, BACKWARD, OPTIMIZER, VALIDATION, SAVING, _, _, BEFORE_FORWARD, AFTER_FORWARD, PAUSED = Phase

FIRST_REPORT_SECONDS, REPORT_SECONDS = 0.3, 1.0
MOST_UNREAD = 20_000  # phases, in a stretch in which nothing settles them
CALLS_TO_DOUBT = 4  # with no backward pass, after which the calls may not be training
VALIDATES = re.compile(r"(?i)(?<![a-z])(e?val(?!ue)|test|dev(?!ice)|held|estimate_|accuracy)")
FRAMEWORK_SETTINGS = {
    "validation": r"\b(eval_steps|val_check_interval)\b",
    "saving": r"\b(save_steps|every_n_train_steps)\b",
}


class Timer:
    def __init__(self) -> None:
        self._thread = get_ident()
        self._is_started = False
        self._due = 0.0
        self._spans: list[tuple[Phase, float]] = []
        self._outer: list[Phase] = []  # the phases that loading, saving and waiting have broken into
        self._loop_stack: tuple[Line, ...] = ()  # of the first backward pass
        self._validates_at: dict[Any, bool] = {}  # for each caller of the model: whether its names say so
        self._was_set_to_eval = self._has_epoch_ended = False  # since the last backward pass
        self._loader: Any = None  # of a pass that has just begun: its data set's id, its place, and its first wait
        self._training_data = 0
        self._calls = 0  # of models, since the last backward pass
        self._pass_began = 0.0
        # For the host's findings: see engine/script/watch/waiting.h.
        self._places: dict[str, Message] = {}

    def training_thread(self) -> int:
        return get_ident() if is_worker() else self._thread

    def _is_timed(self) -> bool:
        """Another thread's loading or saving holds nothing up."""
        return get_ident() == self._thread and not agent.barrier

    def _break_in(self, begins: bool, phase: Phase) -> None:
        if begins:
            self._outer.append(clock.phase)
            clock.enter(phase)
        elif self._outer:
            clock.enter(self._outer.pop())

    def note_loading(self, begins: bool) -> None:
        if get_ident() == self._thread and not agent.barrier:
            self._break_in(begins, DATA)
            if not begins and clock.unread() > MOST_UNREAD:
                clock.enter(clock.phase, settles=True)
                self._report()

    def note_waiting(self, begins: bool) -> None:
        if get_ident() == self._thread:
            self._break_in(begins, PAUSED)

    def note_saving(self, begins: bool) -> None:
        if get_ident() != self._thread or is_worker():
            return
        if begins and not agent.barrier and clock.phase is not SAVING:
            self._count("saving", lines.user_line())
        self._break_in(begins, SAVING)

    def note_pass(self, _: Any) -> None:
        clock.is_new_pass, self._pass_began = True, perf_counter()

    def note_batch(self, batch: events.Batch) -> None:
        if not clock.is_new_pass:
            return
        dataset, clock.is_new_pass = batch.iterator._dataset, False
        line = made.line_of(dataset) or made.line_of(batch.iterator._index_sampler) or lines.user_line()
        place = {**lines.describe(line), "workers": batch.iterator._num_workers}
        self._loader = id(dataset), place, perf_counter() - self._pass_began

    def note_loader_end(self, iterator: Any) -> None:
        if id(iterator._dataset) == self._training_data and not clock.is_validating:
            self._has_epoch_ended = True
        elif clock.is_validating:
            clock.rename(DATA, VALIDATION)

    def note_epoch_end(self, _: None) -> None:
        self._has_epoch_ended = True

    def note_mode(self, mode: events.Mode) -> None:
        if not self._is_timed() or not any(calls.unwrapped(mode.module) is each for each in _trained_models()):
            return
        self._was_set_to_eval = not mode.training
        if mode.training and clock.phase is VALIDATION:
            clock.is_validating = False
            clock.enter(BEFORE_FORWARD, settles=True)
        elif not mode.training and clock.phase is BEFORE_FORWARD:
            clock.enter(VALIDATION)

    def _count(self, what: str, line: Line | None) -> None:
        """Counts the steps at which the script has saved, or has validated in the middle of an epoch."""
        place = self._places.setdefault(what, {"count": 0, "first_step": agent.step})
        if place.get("step") != agent.step:
            if agent.loop.name and not place["count"]:
                line = lines.first(FRAMEWORK_SETTINGS[what]) or line
            place.update({} if place["count"] else lines.describe(line), count=place["count"] + 1, step=agent.step)

    def _line_in_loop(self) -> Line | None:
        """The training loop's line that has led here or, if the validation is written out there, its `if`."""
        stack, functions = lines.user_stack(), [frame.f_code.co_name for frame in lines.user_frames()]
        depth = next((place for place, name in enumerate(functions) if name in gaps.loop_functions), None)
        route = lines.route_to(stack[0]) if depth == 0 else None
        conditions = [step.statement for step in route.steps if isinstance(step.statement, ast.If)] if route else []
        if conditions:
            return Line(stack[0].file, conditions[0].lineno)
        return None if depth is None else stack[depth]

    def _is_named_validation(self) -> bool:
        stack = lines.user_stack()
        if stack not in self._validates_at:
            own = [line for line in stack if line not in self._loop_stack]
            routes = [route for route in map(lines.route_to, own) if route]
            headers = [loop.iter for route in routes[:1] for loop in route.loops()[-1:] if hasattr(loop, "iter")]
            names = [*map(lines.code_of, own), *(route.function for route in routes[:-1]), *map(ast.unparse, headers)]
            self._validates_at[stack] = bool(VALIDATES.search(" ".join(names)))
        return self._validates_at[stack]

    def _begins_validation(self, call: calls.Call) -> bool:
        """A teacher, a target network and an acting policy also run without a gradient, and count as forward."""
        if not gaps.passes:
            return False
        reads_other_data = self._loader is not None and self._loader[0] != self._training_data
        is_named = self._is_named_validation() or (reads_other_data and not call.has_grad)
        if is_named and not self._has_epoch_ended:
            self._count("validation", self._line_in_loop())
        return is_named or (self._was_set_to_eval and not call.has_grad)

    def begin_call(self, call: calls.Call) -> None:
        if not self._is_timed():
            return
        self._calls += 1
        if not (call.has_grad and call.module.training):
            clock.is_validating = clock.is_validating or self._begins_validation(call)
        elif clock.is_validating or self._calls == CALLS_TO_DOUBT:  # a script may forget both eval() and no_grad
            clock.is_validating = self._is_named_validation() and (clock.is_validating or self._begins_validation(call))
        if clock.is_validating:
            clock.rename(DATA, VALIDATION)
        if not clock.is_validating and self._was_set_to_eval:
            clock.rename(VALIDATION, BEFORE_FORWARD)
        clock.enter(VALIDATION if clock.is_validating else FORWARD, settles=True)

    def end_call(self, _: calls.Call) -> None:
        if not self._is_timed():
            return
        clock.enter(VALIDATION if clock.is_validating else AFTER_FORWARD, settles=True)
        if perf_counter() > self._due + REPORT_SECONDS:
            self._report()

    def begin_backward(self, _: Any) -> None:
        if not gaps.passes:
            self._thread, self._loop_stack = get_ident(), lines.user_stack()
            gaps.loop_functions = {frame.f_code.co_name for frame in lines.user_frames()}
        if self._loader is not None:
            self._training_data, place, seconds = self._loader
            starts = self._places.get("loader", {}).get("start_seconds")
            self._places["loader"] = {**place, "start_seconds": 0.0 if starts is None else starts + seconds}
            self._loader = None
        gaps.passes, self._calls = gaps.passes + 1, 0
        clock.is_validating = clock.is_new_pass = self._was_set_to_eval = self._has_epoch_ended = False
        clock.enter(BACKWARD, settles=True)

    def end_backward(self, _: None) -> None:
        clock.enter(BEFORE_FORWARD, settles=True)

    def begin_step(self, _: Any) -> None:
        clock.enter(OPTIMIZER, settles=True)

    def end_step(self, _: Any) -> None:
        if not self._is_started:
            self._start()
        clock.enter(BEFORE_FORWARD, settles=True)
        if perf_counter() > self._due:
            self._report()

    def _start(self) -> None:
        is_on_gpu = agent.groups()[0].parameters[0].is_cuda
        clock.start(agent.heartbeat(), DeviceStamps(sys.modules["torch"].cuda) if is_on_gpu else None)
        self._is_started, self._due = True, perf_counter() + FIRST_REPORT_SECONDS

    def _report(self, is_last: bool = False) -> None:
        """While the gaps are being sampled, the report waits for the result."""
        self._due = perf_counter() + REPORT_SECONDS
        self._spans += clock.read()
        if not is_last:
            gaps.sample_if_due(self._spans, self._thread)
        if self._spans and (is_last or not gaps.is_sampling):
            seconds, self._spans = gaps.share_out(self._spans), []
            agent.send({"time": seconds, "step": agent.step, "places": self._places})

    def end_training(self, _: bool) -> None:
        clock.is_validating = False
        clock.enter(PAUSED, settles=True)
        self._report(is_last=True)
        self._is_started = False


def _trained_models() -> list[Any]:
    return [model for group in agent.groups() for model in group.live_models()]


timer = Timer()
subscriber = Subscriber("timing the phases")
subscriber.subscribe(events.loading, timer.note_loading)
subscriber.subscribe(events.waiting, timer.note_waiting)
subscriber.subscribe(events.saving, timer.note_saving)
subscriber.subscribe(made.iterated, timer.note_pass)
subscriber.subscribe(events.batch, timer.note_batch)
subscriber.subscribe(events.loader_ended, timer.note_loader_end)
subscriber.subscribe(events.epoch_ended, timer.note_epoch_end)
subscriber.subscribe(events.mode_set, timer.note_mode)
subscriber.subscribe(calls.beginning, timer.begin_call, is_first=True)
subscriber.subscribe(calls.ended, timer.end_call)
subscriber.subscribe(events.before_backward, timer.begin_backward, is_first=True)
subscriber.subscribe(events.after_backward, timer.end_backward)
subscriber.subscribe(events.before_step, timer.begin_step, is_first=True)
subscriber.subscribe(events.step_returning, timer.end_step)
subscriber.subscribe(events.training_ended, timer.end_training, is_first=True)

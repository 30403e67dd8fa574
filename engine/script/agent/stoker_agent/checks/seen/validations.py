"""Finding the script's validations, with samples of their inputs and of training's.

Between two backward passes lies a *stretch*. The calls of a model in it that train nothing are a validation if they
read another data set, or if the script names them so: in what it prints, or in the names on its stack.
"""

from __future__ import annotations

import ast
import contextlib
import functools
import re
from typing import Any, NamedTuple

from ... import lines
from ...core import events
from ...core.agent import agent
from ...lines import Line
from ...pytorch.groups import Tensor
from ...pytorch.updates import Step
from ...resume.progress import is_round_number
from .. import spaced_values, subscriber_for, torch
from . import calls, graphs
from .calls import Call

HELD_OUT = re.compile(r"(?<![A-Za-z])(?i:val(id)?(at\w+|set|loader|data\w*)?|test\w*|dev|held|holdout|va|te)(?![a-z])")
TRAINING_DATA = re.compile(r"(?i)\b(train_?(loader|data\w*|set|dl|ds|iter|x)|x_?tr(ain)?)\b")
METRIC = re.compile(
    r"(?i)(loss|acc|err|auc|f1|mse|mae|r2|ppl|perplexity|bleu|precision|recall|iou|dice|prec@)\D{0,40}\d"
)
MAKES_METRIC = re.compile(r"(?i)loss|criterion|correct|accura|metric|score|error|argmax\(.*==|\.eq\(")
DROPOUTS = ("dropout", "dropout1d", "dropout2d", "dropout3d", "alpha_dropout")

MOST_ROWS, MOST_ROW_VALUES, MOST_VALUES = 512, 128, 8192  # in the samples of one call
MOST_TRAINING_ROWS, MOST_TRAINING_CALLS = 4096, 128
FIRST_CALLS, MOST_CALLS = 24, 200  # from one place in one stretch. After the first ones, the samples grow rarer.
# A place that makes such calls in this many stretches, none of them a validation, is a teacher or a target network.
MOST_ROUTINE_STRETCHES = 40
MOST_TEXT = 2000
MARK = "stoker_caller"


class Sample(NamedTuple):
    """Of one call's inputs. The tensors are still on their device."""

    model: int  # the id of the module
    shape: tuple[int, ...]  # of the first input
    rows: list[Tensor]  # for each input: some values of each row
    values: Tensor | None  # some values of the first input, if it has floats

    def row_keys(self) -> list[tuple[Any, ...]]:
        """A row of token ids loses its padding, which depends on its batch."""
        parts = [map(tuple if each.is_floating_point() else _unpadded, each.tolist()) for each in self.rows]
        return list(zip(*parts))


def _unpadded(row: list[int]) -> tuple[int, ...]:
    while len(row) > 1 and row[-1] == row[-2]:
        row.pop()
    return tuple(row[:-1] if len(row) > 8 else row)


def sample_of(call: Call) -> Sample | None:
    inputs = [each.detach() for each in call.inputs() if each.numel() and not each.is_complex()]
    if not inputs:
        return None
    first, rows = inputs[0], []
    if not first.is_floating_point():  # beside token ids there may be a recurrent layer's state
        inputs = [each for each in inputs if len(each) == len(first) or not each.is_floating_point()]
    for each in inputs[:3] if all(len(each) == len(first) for each in inputs) else ():
        flat = each[:MOST_ROWS].reshape(min(len(each), MOST_ROWS), -1)
        stride = flat.shape[1] // MOST_ROW_VALUES | 1 if each.is_floating_point() else 1
        rows.append(flat[:, ::stride][:, : 2 * MOST_ROW_VALUES].clone())
    values = spaced_values(first, MOST_VALUES).clone() if first.is_floating_point() else None
    return Sample(id(calls.unwrapped(call.module)), tuple(first.shape), rows, values)


class Live(NamedTuple):
    """A layer that was in its training behaviour."""

    what: str
    line: Line | None


class Source(NamedTuple):
    """The data behind a DataLoader's iterator."""

    dataset: Any
    sampler: Any


class Place:
    """The calls that one stack has made in one stretch, on one data set."""

    def __init__(self, stack: tuple[Line, ...], source: Source | None, module: Any) -> None:
        self.stack, self.source = stack, source
        self.samples: list[Sample] = []
        self.count = 0
        self.is_announced = False  # the script has since printed or logged a metric under a word such as "val"
        self.live: list[Live] = []
        self.is_training_mode: bool = module.training
        self.has_layer_in_training_mode = any(each.training for each in module.modules())

    def names(self) -> str:
        """The code that leads here: the calls on the stack, their functions' names, and their loops' headers."""
        routes = [route for route in map(lines.route_to, self.stack) if route]
        loops = [ast.unparse(loop.iter) for route in routes[:1] for loop in route.loops()[-1:] if hasattr(loop, "iter")]
        return " ".join([*map(lines.code_of, self.stack[:3]), *(route.function for route in routes[:2]), *loops])

    def code(self) -> str:
        scope = lines.scope_around(self.stack[0]) if self.stack else None
        return ast.unparse(scope) if scope else ""

    def is_named_held_out(self) -> bool:
        return bool(HELD_OUT.search(self.names())) and not TRAINING_DATA.search(self.names())

    def makes_metric(self) -> bool:
        return self.is_announced or bool(MAKES_METRIC.search(self.code()))


class Validation(NamedTuple):
    places: list[Place]
    is_over: bool  # otherwise it will come again, when its stretch ends

    def is_announced(self) -> bool:
        return any(place.is_announced for place in self.places)


validated: events.Event[Validation] = events.Event()


class Observer:
    def __init__(self) -> None:
        self.training: list[Sample] = []
        self.training_sources: list[Source] = []
        self.training_line: Line | None = None
        self._training_rows = 0
        self._trained_from: set[Any] = set()  # the callers of training's passes
        self._routine: dict[Any, int] = {}
        self._sources: list[Source] = []  # of the batches that the script is working on
        self._has_used_batch = False
        self._latest: tuple[Any, Sample | None] | None = None  # the stretch's latest call with a gradient
        self._places: dict[Any, Place] = {}
        self._text = ""  # printed since the latest call
        self._unreported: set[Place] = set()  # those that have been called since the script last printed a line
        self._patches = contextlib.ExitStack()
        self._caller: Line | None = None  # of the call under way, if it belongs to a place
        self._has_marked = False

    def is_trained_on(self, source: Source) -> bool:
        return any(each.dataset is source.dataset and each.sampler is source.sampler for each in self.training_sources)

    def note_batch(self, batch: events.Batch) -> None:
        if self._has_used_batch:
            self._sources, self._has_used_batch = [], False
        sampler = batch.iterator._index_sampler
        self._sources = [*self._sources[-3:], Source(batch.iterator._dataset, sampler)]
        if not self.is_trained_on(self._sources[-1]):
            _attention.set(True)

    def note_end_of_pass(self, iterator: Any) -> None:
        """Accelerate and Lightning read ahead, so the last batch may be yet to be used."""
        if self._has_used_batch:
            self._sources = [each for each in self._sources if each.dataset is not iterator._dataset]

    def _watch_functions(self, place: Place) -> None:
        """For one call, notes the functions that are told that they are training."""
        functional = torch().nn.functional

        def watch(name: str, what: str, is_live: Any) -> None:
            original = getattr(functional, name)

            @functools.wraps(original)
            def watched(*args: Any, **kwargs: Any) -> Any:
                if is_live(*args, **kwargs) and len(place.live) < 8:
                    place.live.append(Live(what, lines.user_line()))
                return original(*args, **kwargs)

            setattr(functional, name, watched)
            self._patches.callback(setattr, functional, name, original)

        for name in DROPOUTS:
            watch(name, "Dropout", functools.partial(_drops, name != "alpha_dropout"))
        watch("batch_norm", "Batch norm", _uses_batch_statistics)
        watch("scaled_dot_product_attention", "Dropout", _attention_drops)

    def begin_call(self, call: Call) -> None:
        self._has_used_batch = True
        caller = lines.user_line()
        others = [each for each in self._sources if not self.is_trained_on(each)]
        if call.has_grad:
            is_sampled = self._training_rows < MOST_TRAINING_ROWS and len(self.training) < MOST_TRAINING_CALLS
            is_raw = is_sampled and not any(each.requires_grad for each in call.inputs())
            sample = sample_of(call) if is_raw else None
            self._latest = caller, sample or (self._latest[1] if self._latest else None)
            if (caller in self._trained_from and not others) or not self._trained_from:
                return
        if not self._trained_from or self._routine.get(caller, 0) >= MOST_ROUTINE_STRETCHES and not others:
            return
        source, stack = others[-1] if others else None, lines.user_stack()
        key = stack, source and id(source.sampler), id(call.module)
        place = self._places.get(key) or self._places.setdefault(key, Place(stack, source, call.module))
        if "\n" in self._text:
            self._unreported, self._text = set(), ""
        self._unreported.add(place)
        self._caller = caller
        place.count += 1
        is_due = place.count <= FIRST_CALLS or place.count % (place.count // FIRST_CALLS + 1) == 0
        if is_due and len(place.samples) < MOST_CALLS and (sample := sample_of(call)):
            place.samples.append(sample)
        if place.count == 1 and place.samples:
            recurrent = (each for each in call.module.modules() if isinstance(each, torch().nn.RNNBase))
            place.live += [
                Live("Dropout", None) for each in recurrent if each.training and each.dropout and each.num_layers > 1
            ]
            self._watch_functions(place)

    def end_call(self, call: Call) -> None:
        """Marks the output's node, so that the next backward pass shows whether the call was a part of training."""
        self._patches.close()
        caller, self._caller = self._caller, None
        for output in calls.tensors_in(call.output) if caller and call.has_grad else ():
            if output.grad_fn:
                output.grad_fn.metadata[MARK], self._has_marked = caller, True

    def note_backward(self, backward: events.Backward) -> None:
        nodes = graphs.all_nodes(backward) if self._has_marked else []
        self._has_marked = False
        for caller in {node.metadata[MARK] for node in nodes if MARK in node.metadata}:
            self._note_trainer(caller)
        self.end_stretch(has_trained=True)

    def _note_trainer(self, caller: Line | None) -> None:
        if caller not in self._trained_from:  # its calls in this stretch were taken for others
            self._places = {key: each for key, each in self._places.items() if each.stack[:1] != (caller,)}
        self._trained_from.add(caller)

    def note_text(self, text: str) -> None:
        if all(place.is_announced for place in self._unreported):
            return
        self._text = (self._text + text)[-MOST_TEXT:]
        if "\n" in text and HELD_OUT.search(self._text) and METRIC.search(self._text):
            for place in self._unreported:
                place.is_announced = True
            self._emit(is_over=False)

    def note_names(self, names: list[str]) -> None:
        self.note_text("".join(f"{name.replace('eval', 'val')} 0\n" for name in names))

    def _emit(self, is_over: bool) -> bool:
        places = [
            place
            for place in self._places.values()
            if place.samples
            and not (place.source and self.is_trained_on(place.source))
            and (place.source or place.is_announced or place.is_named_held_out())
        ]
        if places:
            validated.emit(Validation(places, is_over))
        return bool(places)

    def end_stretch(self, has_trained: bool) -> None:
        if has_trained and self._latest:
            caller, sample = self._latest
            self._note_trainer(caller)
            self.training_sources += [each for each in self._sources if not self.is_trained_on(each)]
            del self.training_sources[:-8]
            if sample:
                self.training.append(sample)
                self.training_line = self.training_line or caller
                self._training_rows += sample.shape[0]
        if self._places and not self._emit(is_over=True):
            for caller in {place.stack[0] for place in self._places.values() if place.stack}:
                self._routine[caller] = self._routine.get(caller, 0) + 1
        self._places, self._latest, self._text, self._unreported = {}, None, "", set()

    def forget(self) -> None:
        self._patches.close()
        self.training, self.training_sources, self._sources, self._places, self._latest = [], [], [], {}, None
        self._training_rows = 0


def _drops(by_default: bool, input: Any = None, p: Any = 0.5, training: Any = None, *_: Any, **__: Any) -> bool:
    return bool((by_default if training is None else training) and p)


def _uses_batch_statistics(*args: Any, **kwargs: Any) -> bool:
    given = {**dict(zip(("input", "running_mean", "running_var", "weight", "bias", "training"), args)), **kwargs}
    return given.get("running_mean") is not None and bool(given.get("training"))


def _attention_drops(*args: Any, **kwargs: Any) -> bool:
    return bool(kwargs.get("dropout_p") or any(args[4:5]))


def _switch(is_wanted: bool) -> None:
    if not is_wanted:
        _subscriber.retire()


def end_stretch() -> None:
    """For when no backward pass will follow."""
    _subscriber.run(observer.end_stretch, has_trained=False)


class Attention:
    """Watching the model's calls costs time. Once training has been sampled, they are watched only when a validation
    is likely: after eval(), on other data, at the end of an epoch, and at round numbers of updates."""

    def __init__(self) -> None:
        self._is_on = False
        self._handlers: list[tuple[events.Event[Any], Any]] = [
            (calls.beginning, observer.begin_call),
            (calls.ended, observer.end_call),
            (events.printed, observer.note_text),
            (events.before_backward, observer.note_backward),
        ]

    def set(self, is_on: bool) -> None:
        for event, handler in self._handlers if is_on != self._is_on else ():
            if is_on:
                _subscriber.subscribe(event, handler)
            else:
                _subscriber.unsubscribe(handler)
        self._is_on = is_on

    def note_step(self, step: Step) -> None:
        self.set(step.group.updates <= MOST_TRAINING_CALLS or is_round_number(agent.step))


observer = Observer()
validated.switch = _switch
_subscriber = subscriber_for("finding the validations", observer.forget)
_attention = Attention()
_attention.set(True)
_subscriber.subscribe(events.after_step, _attention.note_step)
_subscriber.subscribe(events.epoch_ended, lambda _: _attention.set(True))
_subscriber.subscribe(events.mode_set, lambda mode: None if mode.training else _attention.set(True))
_subscriber.subscribe(events.batch, observer.note_batch)
_subscriber.subscribe(events.loader_ended, observer.note_end_of_pass)
_subscriber.subscribe(events.metrics_logged, observer.note_names)
_subscriber.subscribe(events.training_ended, lambda _: end_stretch())
_subscriber.subscribe(events.optimizer_made, lambda _: end_stretch() if agent.step else None)
_subscriber.subscribe(events.before_training, lambda _: observer.forget() if agent.step else None)
_subscriber.subscribe(events.compiling, lambda _: _subscriber.retire())

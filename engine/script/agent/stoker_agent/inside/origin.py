"""Finds the module, and the user's line, that first made a non-finite value.

The weights have not moved yet, so a copy of the model is run again on the same inputs, one operation at a time. Each
non-finite tensor carries its origin on to the next. The -inf of a mask is meant, and gives way to any other origin.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from .. import lines
from ..checks.seen import calls, graphs, probes
from ..core import events
from ..core.agent import agent
from ..lines import Line
from ..pytorch import graph, names
from ..pytorch.groups import Tensor
from .passes import Called, Pass

MARK = "_stoker_origin"


class Origin(NamedTuple):
    place: str  # it follows the words "first in"
    how: str  # a sentence
    line: Line | None
    is_mask: bool = False


def _is_nonfinite(value: Any) -> bool:
    is_dense = isinstance(value, sys.modules["torch"].Tensor) and not value.is_sparse and not value.is_nested
    return is_dense and value.is_floating_point() and not bool(value.isfinite().all())


def _word_for(tensor: Tensor) -> str:
    return "NaN" if tensor.isnan().any() else "an infinity"


class Trace:
    """Of one model's call."""

    def __init__(self, model: Any, caller: Line | None) -> None:
        self.in_backward: Origin | None = None
        self._caller, self._modules = caller, ["the model"]
        for name, module in model.named_modules():
            self._follow(module, f"{names.own_name(name) or 'the model'} ({type(module).__name__})")
        for name, weight in model.named_parameters():
            if _is_nonfinite(weight):
                setattr(weight, MARK, Origin(name, f"The weight {name} has {_word_for(weight)} already.", caller))

    def _follow(self, module: Any, name: str) -> None:
        module.register_forward_pre_hook(lambda *_: self._modules.append(name))
        module.register_forward_hook(lambda *_: self._modules.pop() and None)

    def _watch_gradient(self, node: graph.Node, origin: Origin) -> None:
        def check(made: Any, given: Any) -> None:
            if not self.in_backward and any(map(_is_nonfinite, made)) and not any(map(_is_nonfinite, given)):
                self.in_backward = origin

        node.register_hook(check)

    def operate(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        given = list(calls.tensors_in([*args, *kwargs.values()]))
        bad = [each for each in given if _is_nonfinite(each)]
        origins = [origin for each in bad if (origin := getattr(each, MARK, None)) and not origin.is_mask]
        result, name = function(*args, **kwargs), getattr(function, "__name__", "").strip("_")
        for made in calls.tensors_in(args[0] if name == "setitem" else result):
            place, line = self._modules[-1], lines.user_line() or self._caller
            if made.grad_fn:
                how = f"The gradient of {name}() is not finite there, though its result is."
                self._watch_gradient(made.grad_fn, Origin(place, how, line))
            if _is_nonfinite(made):
                is_told = any(isinstance(each, float) and math.isinf(each) for each in (*args, *kwargs.values()))
                is_mask = bool(is_told or bad) and not made.isnan().any()
                source = "an infinity" if bad or is_told else "finite values"
                own = Origin(place, f"There, {name}() made {_word_for(made)} from {source}.", line, is_mask)
                setattr(made, MARK, origins[0] if origins else own)
        return result


def _run_again(call: Called, caller: Line | None, has_bad_loss: bool) -> Origin | None:
    torch, original = sys.modules["torch"], calls.unwrapped(call.model())
    if original is None or probes.has_effects(original):
        return None
    base: Any = torch.overrides.TorchFunctionMode

    class Tracer(base):
        def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            return trace.operate(function, args, kwargs or {})

    with probes.unnoticed(call.autocast), torch.set_grad_enabled(not has_bad_loss):
        model = probes.copy_of(original)
        for copied, module in zip(model.modules(), original.modules()):
            copied.training = module.training
        model.requires_grad_(not has_bad_loss)
        trace = Trace(model, caller)
        args, kwargs = probes.copied([call.args, call.kwargs], {})
        with Tracer():
            outputs = list(calls.tensors_in(model(*args, **kwargs)))
        total = sum((each * torch.rand_like(each)).sum() for each in outputs if each.grad_fn)
        if getattr(total, "grad_fn", None):
            torch.autograd.grad(total, list(model.parameters()), allow_unused=True)
    return next(filter(None, (getattr(each, MARK, None) for each in outputs)), trace.in_backward)


def _in_graph(backward: events.Backward, call: Called) -> Origin | None:
    """For a model that does not do the same again. The first saved NaN shows after which weights it arose."""
    known = {id(each): names.own_name(name) for name, each in calls.unwrapped(call.model()).named_parameters()}
    for node in sorted(graph.walk(graph.roots_of(backward.tensors)), key=lambda node: node._sequence_nr()):
        for name in (name.removeprefix("_saved_") for name in dir(node) if name.startswith("_saved_")):
            saved = graphs.saved(node, name)
            if saved is not None and _is_nonfinite(saved):
                before = graph.walk(graph.inputs_of(node)[1:2] if graph.kind_of(node) == "Addmm" else [node])
                weights = [known[id(each)] for each in graph.leaves_of(before) if id(each) in known]
                place = weights[0].rpartition(".")[0] if weights else "the model"
                return Origin(f"{place} or just after", "A second pass was finite, so the graph was read.", call.line)
    return None


def _find(this: Pass, backward: events.Backward | None) -> Origin:
    """With no `backward`, the loss was finite and its gradient is not."""
    here = lines.user_line()
    loss_line = (lines.assignment_of("loss", here) if here else None) or here
    for call in this.called:
        bad = next(filter(_is_nonfinite, calls.tensors_in([*call.args, *call.kwargs.values()])), None)
        if bad is not None and (bad.isnan().any() or bad.isposinf().any()):
            how = f"The model was given {_word_for(bad)}: see `stoker ctl RUN batch {this.step}`."
            return Origin("the batch's inputs", how, call.line)
        try:
            origin = _run_again(call, call.line, backward is not None)
        except probes.Impossible:
            origin = None
        if not origin and backward and call.model() is not None and _is_nonfinite(call.output):
            origin = _in_graph(backward, call)
        if origin:
            return origin
    if this.scores and _is_nonfinite(this.scores.targets):
        return Origin("the batch's labels", f"A label is {_word_for(this.scores.targets)}.", loss_line)
    if backward is None:
        return Origin("the loss's gradient", "The loss is finite, and the model's own gradient is too.", loss_line)
    return Origin("the loss", "The model's output is finite, and the loss that is made from it is not.", loss_line)


def report(this: Pass, backward: events.Backward | None) -> None:
    if not this.called:
        return
    origin = _find(this, backward)
    record = {"id": "non-finite", "step": this.step, "summary": origin.place, "evidence": origin.how, "explains": []}
    agent.send({"origin": {**record, **lines.describe(origin.line)}})

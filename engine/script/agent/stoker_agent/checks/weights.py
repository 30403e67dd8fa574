"""Checks of which weights are trained."""

from __future__ import annotations

import functools
import re
import weakref
from collections.abc import Generator, Iterator
from typing import Any, NamedTuple

from .. import lines
from ..core import events, patching
from ..core.agent import agent
from ..lines import Line
from ..pytorch import graph, names
from ..pytorch.groups import Group, Tensor, parameters_of
from ..pytorch.updates import Step, updates
from . import COMPILED, OPENING, Finding, NotChecked, Watch, check, skip, subscriber_for, suspicions, torch
from .seen import calls, graphs, made

WATCHED_UPDATES = 5
HEAD = re.compile(r"(?i)head|pool|aux|cls|classif|value|critic|target|teacher|momentum|ema|frozen")
CUT = r"\.detach_?\(|\.data\b|torch\.tensor\(|\.numpy\(|\.item\(|\.tolist\("
LOADING = r"(?i)(torch|hub|jit)\.load|\bload_(state|weight|check|model|pre|file)|\.copy_\(|reservoir|froz|freez"
NO_GRAD = r"no_grad|inference_mode|set_grad_enabled"

_loaded: weakref.WeakValueDictionary[int, Tensor] = weakref.WeakValueDictionary()  # by load_state_dict


def _note_parameter(_: Any, __: str, parameter: Tensor | None) -> None:
    """Keeps the line that asked for a module, and not one in a constructor."""
    if parameter is not None:
        frames = (frame for frame in lines.user_frames() if frame.f_code.co_name != "__init__")
        made.note(parameter, next(map(lines.line_of, frames), None))


def _watch_new_parameters(_: Any) -> None:
    if not _handles:
        hook = patching.callback(_note_parameter, _subscriber)
        _handles.append(torch().nn.modules.module.register_module_parameter_registration_hook(hook))


_handles: list[Any] = []
_subscriber = subscriber_for("noting new and loaded weights", lambda: [handle.remove() for handle in _handles])
_subscriber.subscribe(events.optimizer_made, _watch_new_parameters)
_subscriber.subscribe(
    events.before_loading, lambda module: _loaded.update({id(each): each for each in module.parameters()})
)
_subscriber.subscribe(events.after_step, lambda _: _subscriber.retire() if agent.step > OPENING else None)
_subscriber.subscribe(events.compiling, lambda _: _subscriber.retire())


@functools.cache
def _mentions_pretraining() -> bool:
    return bool(lines.search(r"pretrained|weights\s*=\s*([\"']|.*_Weights)"))


def _is_pretrained(weight: Tensor) -> bool:
    return id(weight) in _loaded or hasattr(weight, "_is_hf_initialized")


def _sums(weights: list[Tensor]) -> list[float]:
    return [float(each.detach().reshape(-1)[:4096].abs().double().sum()) for each in weights]


def _shapes(weights: Any) -> list[tuple[int, ...]]:
    return [tuple(each.shape) for each in weights]


def _names_in(models: list[Any], weights: list[Tensor]) -> str:
    """Of the modules that hold them, as in "fc1, fc2 and 3 more"."""
    wanted = set(map(id, weights))
    held = [
        name.rpartition(".")[0] or name
        for model in models
        for name, each in model.named_parameters()
        if id(each) in wanted
    ]
    held = list(dict.fromkeys(map(names.own_name, held))) or [f"{len(weights)} weights"]
    return ", ".join(held[:3]) + (f" and {len(held) - 3} more" if len(held) > 3 else "")


def _unregistered(models: list[Any], weights: list[Tensor]) -> tuple[str, Line | None] | None:
    """An attribute that holds some of those weights in a plain list or dictionary."""
    wanted = set(map(id, weights))
    for module in (module for model in models for module in model.modules()):
        for name, held in vars(module).items():
            items = held.values() if type(held) is dict else held if type(held) in (list, tuple) else ()
            for item in items if not name.startswith("_") else ():
                own = item.parameters() if isinstance(item, torch().nn.Module) else [item]
                if any(id(each) in wanted for each in own) and not HEAD.search(name):
                    return name, lines.first(rf"self\.{name}\b[^=(.\[]*=")
    return None


def _downstream(nodes: list[graph.Node], weights: list[Tensor], trained: set[int]) -> list[Tensor]:
    """Those of the weights whose layers take what trained weights have made."""
    users: dict[graph.Node, graph.Node] = {}
    for node in nodes:
        for each in graph.inputs_of(node):
            users.setdefault(each, node)
    leaves = {id(node.variable): node for node in nodes if hasattr(node, "variable")}

    def is_after_training(weight: Tensor) -> bool:
        layer = users[leaves[id(weight)]]
        while graph.kind_of(layer) in graphs.RESHAPING and layer in users:
            layer = users[layer]
        return any(id(each) in trained for each in graph.leaves_of(graph.walk([layer])))

    return [each for each in weights[:8] if is_after_training(each)]


class LeftOut(NamedTuple):
    weights: list[Tensor]
    downstream: list[Tensor]
    reached: set[int]  # the ids of all the graph's leaves


def _ids_in_optimizers() -> set[int]:
    return {id(each) for optimizer in updates.optimizers() for each in parameters_of(optimizer)}


def _left_out(backward: events.Backward) -> LeftOut:
    nodes = graphs.all_nodes(backward)
    leaves = [each for each in graph.leaves_of(nodes) if isinstance(each, torch().nn.Parameter)]
    trained = _ids_in_optimizers()
    weights = [each for each in leaves if id(each) not in trained] if backward.inputs is None else []
    return LeftOut(weights, _downstream(nodes, weights, trained) if weights else [], set(map(id, leaves)))


@check("not-in-optimizer")
def not_in_optimizer() -> Watch:
    """Leaving out a backbone, a teacher or a target network is a way to freeze it, so a finding needs more signs."""
    yield events.after_step
    if any(group.is_sharded for group in agent.groups()):
        return NotChecked("the model is sharded")  # the graph leads to whole weights that exist only during a pass
    weights: dict[int, Tensor] = {}
    downstream: dict[int, Tensor] = {}
    reached: set[int] = set()
    for _ in range(3):
        left_out = _left_out((yield events.before_backward))
        weights.update({id(each): each for each in left_out.weights})
        downstream.update({id(each): each for each in left_out.downstream})
        reached |= left_out.reached
    sums = _sums(list(weights.values()))
    yield from skip(events.after_step, WATCHED_UPDATES if weights else 0)
    trained = _ids_in_optimizers()
    unmoved = [
        each
        for each, then, now in zip(weights.values(), sums, _sums(list(weights.values())))
        if then == now and id(each) not in trained and each.grad is not None
    ]
    if not unmoved or not agent.groups() or any(group.is_by_hand for group in agent.groups()):
        return None
    lead = agent.groups()[0]
    models = [model for group in agent.groups() for model in group.live_models()]
    owners = names.find_models(names.find_instances(torch().nn.Module), unmoved)
    in_model = {id(each) for model in models for each in model.parameters()}
    late = [each for each in unmoved if made.line_of(each) and (id(each) in in_model or not trained & reached)]
    trained_shapes = [_shapes(module.parameters()) for model in models for module in model.modules() if module._modules]
    copies = {
        id(each)
        for owner in owners
        for name, module in owner.named_modules()
        if _shapes(module.parameters()) in trained_shapes
        and not any(id(each) in trained for each in module.parameters())
        or not module.training
        for each in module.parameters()
    }
    # The first layers of a model may have been loaded in any way, or have been trained earlier.
    wholes = [set(map(id, module.parameters())) for module in names.find_instances(torch().nn.Module)]
    may_be_frozen = updates.trainings > 1 or lines.search(LOADING)
    suspects = set(downstream).union(*(each for each in wholes if each & trained and not may_be_frozen)) - copies
    is_random = not _mentions_pretraining()
    forgotten = [each for each in unmoved if id(each) in suspects and is_random and not _is_pretrained(each)]

    def finding(summary: str, culprits: list[Tensor], fix: str, line: Line | None) -> Finding:
        evidence = f"The weights of {_names_in(owners, culprits)} get a gradient, but do not move."
        return Finding(summary, evidence, fix, line or made.line_of(lead.optimizer()))

    if held := _unregistered(models, unmoved):
        summary = (
            f"The layers in self.{held[0]} are never trained, because a plain container hides them from parameters()."
        )
        return finding(summary, unmoved, "Use nn.ModuleList, nn.ModuleDict or nn.ParameterList.", held[1])
    if late and (not trained & reached or any(id(each) not in copies for each in late)):
        summary = "These weights were made after the optimizer, which does not have them."
        return finding(summary, late, "Make the optimizer after this line.", made.line_of(late[0]))
    if not trained & reached:
        summary = "The optimizer has none of the weights that the loss depends on."
        return finding(summary, unmoved, "Give it the parameters of the model that is trained.", None)
    if forgotten:
        summary = "Some of the model's layers are not in the optimizer, so they keep their random weights."
        return finding(summary, forgotten, "Give the optimizer their parameters too.", None)
    return None


class Run(NamedTuple):
    """One call of a module that has weights with no gradient."""

    module: Any
    stack: tuple[Line, ...]
    node: graph.Node  # that made its output; None if there is no gradient to be had
    is_users_call: bool  # no other library stands between the user's code and the module


def _starved_runs(starved: set[int]) -> Generator[Any, Any, tuple[list[Run], list[calls.Call]]]:
    """Watches the last forward pass before the optimizer's next step. A GAN's earlier ones are for its critic."""
    runs: list[Run] = []
    called: list[calls.Call] = []
    is_over = False
    yield events.after_step
    while not isinstance(
        record := (yield events.forward, calls.ended, events.after_backward, events.before_step), Step
    ):
        if is_over and record is not None:
            runs, called = [], []
        is_over = record is None
        if is_over:
            continue
        if isinstance(record, calls.Call):
            called = [*called[-15:], record]
        elif record.module.training and any(id(each) in starved for each in record.module.parameters(recurse=False)):
            output = next(calls.tensors_in(record.output), None)
            if output is not None and len(runs) < 4096:
                runs.append(Run(record.module, lines.user_stack(), output.grad_fn, lines.is_called_by_user()))
    return runs, called


def _cut_near(stack: tuple[Line, ...], pattern: str, is_before: bool) -> Line | None:
    """The nearest line that matches, in a function on the stack."""
    for line in stack:
        scope = lines.scope_around(line)
        first, last = (scope.lineno, scope.end_lineno) if scope else (line.number, line.number + 3)
        span = range(first - 1, line.number + 1) if is_before else range(line.number, last + 1)
        matches = [each for each in lines.search(pattern, [line.file]) if each.number in span]
        if matches:
            return matches[-1 if is_before else 0]
    return None


def _mistakes(
    group: Group, runs: list[Run], called: list[calls.Call], is_all: bool
) -> Iterator[tuple[str, Line | None]]:
    """The ways in which those runs were cut off from the loss. A head whose output the script ignores is none."""
    paths = {id(module): name for model in group.live_models() for name, module in model.named_modules()}
    outputs = [each for call in called for each in calls.tensors_in(call.output) if each.grad_fn]
    in_outputs = set(graph.walk(each.grad_fn for each in outputs))
    # One model's output may be another's input, without its graph.
    passed_on = {
        each.data_ptr() for call in called if call.has_grad for each in call.inputs() if not each.requires_grad
    }
    before_cut = set(graph.walk(each.grad_fn for each in outputs if each.data_ptr() in passed_on))
    has_gradient = {id(run.module) for run in runs if run.node}
    for run in reversed(runs):
        is_head = HEAD.search(paths.get(id(run.module), "")) and not is_all
        if run.node is None and id(run.module) not in has_gradient and not is_head:
            if line := _cut_near(run.stack, NO_GRAD, is_before=True):
                yield "run under no_grad", line
        elif run.node and run.node not in in_outputs and not is_head and any(call.has_grad for call in called):
            line = _cut_near(run.stack[:1], CUT, is_before=False) or _cut_near(run.stack[1:-1], CUT, is_before=False)
            if run.is_users_call:
                yield "are detached" if line else "give a result that is never used", line or run.stack[0]
        elif run.node and (is_all or run.node in before_cut):
            line = _cut_near(run.stack[::-1], CUT, is_before=False)
            yield from [("are detached", line)] if line else ()


@check("no-gradient", for_each_optimizer=True)
def no_gradient(group: Group) -> Watch:
    """Only layers that run, in training mode, from random weights, count. Others are unused or frozen on purpose."""
    yield events.after_step
    starved = {id(each): each for each in group.parameters if each.requires_grad}
    count, sums = len(starved), None
    for _ in range(WATCHED_UPDATES):
        # A gradient from the last pass counts even if it is then cleared: that is another mistake.
        after_pass = starved
        while (yield events.after_backward, events.before_step) is None:
            after_pass = {key: each for key, each in starved.items() if each.grad is None}
        starved = {key: each for key, each in after_pass.items() if each.grad is None}
        if not starved:
            return None
        suspicions.add("no-gradient")
        sums = sums or dict(zip(starved, _sums(list(starved.values()))))
    if events.forward.switch is None:
        return NotChecked(COMPILED)
    weights = [
        each for each, now in zip(starved.values(), _sums(list(starved.values()))) if sums and sums[id(each)] == now
    ]
    is_backbone = not all(map(_is_pretrained, (each for each in group.parameters if id(each) not in starved)))
    runs, called = yield from _starved_runs(
        {id(each) for each in weights if not (is_backbone and _is_pretrained(each))}
    )
    how, line = next(_mistakes(group, runs, called, len(starved) == count), ("", None))
    if not how:
        return None
    ran = [each for run in runs for each in run.module.parameters(recurse=False)]
    return Finding(
        f"Some layers are never trained, because they {how}.",
        f"The weights of {_names_in(group.live_models(), ran)} got no gradient in {WATCHED_UPDATES} updates.",
        "Let their result reach the loss with its gradient. To freeze them on purpose, call requires_grad_(False).",
        line,
    )

"""Checks of what the script does with state dictionaries."""

from __future__ import annotations

import ast
import re
import weakref
from typing import Any, NamedTuple

from .. import lines
from ..core import events, patching
from ..core.agent import agent
from ..lines import Line
from . import Finding, Watch, check, subscriber_for, torch

FEW = 0.2  # of the file's tensors, and of the model's
MOST_TAKEN = 50


class Loaded(NamedTuple):
    module: Any
    state: Any
    result: Any  # PyTorch's lists of missing and unexpected keys


class Taken(NamedTuple):
    module: Any
    state: Any


_loaded: events.Event[Loaded] = events.Event()
_taken: events.Event[Taken] = events.Event()


def _after_loading(result: Any, module: Any, state_dict: Any = None, *_: Any, **__: Any) -> None:
    if hasattr(result, "missing_keys") and _loaded.is_wanted() and lines.is_called_by_user():
        _loaded.emit(Loaded(module, state_dict, result))


def _after_taking(state: Any, module: Any, *_: Any, **__: Any) -> None:
    if state and _taken.is_wanted() and agent.step and not agent.barrier and lines.is_called_by_user():
        _taken.emit(Taken(module, state))


_subscriber = subscriber_for("watching state dictionaries")
patching.wrap(torch().nn.Module, "load_state_dict", after=_after_loading, subscriber=_subscriber, outermost=True)
patching.wrap(torch().nn.Module, "state_dict", after=_after_taking, subscriber=_subscriber, outermost=True)


def _mismatch(loaded: Loaded) -> Finding | None:
    """A file of adapters matches little of the model, and a backbone little of its file. Neither is a mistake."""
    missing, unexpected = loaded.result.missing_keys, loaded.result.unexpected_keys
    matched = len(loaded.state) - len(unexpected)
    if not missing or matched > FEW * len(loaded.state) or matched > FEW * (matched + len(missing)):
        return None
    example = f" It has {unexpected[0]!r}, and the model wants {missing[0]!r}." if unexpected else ""
    return Finding(
        f"strict=False has hidden that {'few' if matched else 'none'} of the weights were loaded.",
        f"{matched} of the dictionary's {len(loaded.state)} tensors matched a name in the model.{example}",
        "Rename the keys to the model's names, and check the missing_keys that load_state_dict returns.",
        lines.user_line(),
    )


@check("weights-not-loaded")
def weights_not_loaded() -> Watch:
    """It waits for the first backward pass, since a script may try again with other names."""
    findings: dict[int, Finding | None] = {}
    while isinstance(record := (yield _loaded, events.before_backward), Loaded):
        for module in record.module.modules():
            findings.pop(id(module), None)
        findings[id(record.module)] = _mismatch(record)
        record = module = None  # the script may be about to free them
    return next(filter(None, findings.values()), None)


def _is_kept_as_best(line: Line) -> bool:
    """Whether the statement assigns to a name such as `best_state`, which is read outside the statement's own block."""
    route = lines.route_to(line)
    statement = route.steps[-1].statement if route else None
    if not route or not isinstance(statement, ast.Assign):
        return False
    block = route.steps[-2].statement if len(route.steps) > 1 else lines.scope_around(line) or statement
    targets = (part for target in statement.targets for part in getattr(target, "elts", [target]))
    names = {
        lines.name_of(getattr(part, "value", part) if isinstance(part, ast.Subscript) else part) for part in targets
    }
    return any(
        re.search("(?i)best", name) and re.search("(?i)state|weight|wts|model|param|sd|ckpt|check|^best$", name)
        for _, node in lines.nodes_in([line.file])
        if isinstance(getattr(node, "ctx", None), ast.Load)
        and (name := lines.name_of(node)) in names
        and not block.lineno <= node.lineno <= block.end_lineno
    )


class Alias(NamedTuple):
    tensor: weakref.ref[Any]  # one of a state dictionary's, which shares the memory of a trained weight
    step: int
    line: Line


def _alias_in(taken: Taken) -> Alias | None:
    trained = {each.data_ptr() for group in agent.groups() for each in group.parameters if each.requires_grad}
    tensors = (each for each in taken.state.values() if type(each) is torch().Tensor and each.data_ptr() in trained)
    tensor, line = next(tensors, None), lines.user_line()
    return Alias(weakref.ref(tensor), agent.step, line) if tensor is not None and line else None


def _loaded_into_itself(loaded: Loaded, aliases: list[Alias]) -> list[Alias]:
    own = {each.data_ptr() for each in loaded.module.parameters()}
    given = {id(each) for each in loaded.state.values() if type(each) is torch().Tensor and each.data_ptr() in own}
    return [each for each in aliases if id(each.tensor()) in given]


@check("best-not-copied", until_then="")
def best_not_copied() -> Watch:
    """A tensor of a state dictionary that has been copied is freed at once. One that lives on follows the training."""
    aliases: list[Alias] = []
    count, is_due = 0, False
    while count < MOST_TAKEN:
        record = yield (_taken, _loaded, events.after_step) if is_due else (_taken, _loaded)
        aliases = [each for each in aliases if each.tensor() is not None]
        stale = [each for each in aliases if each.step < agent.step]
        if isinstance(record, Taken):
            alias, count = _alias_in(record), count + 1
            aliases += [alias] if alias else []
            is_due, stale = True, []
        elif isinstance(record, Loaded):
            stale = _loaded_into_itself(record, stale)
        else:
            is_due, stale = not stale and bool(aliases), [each for each in stale if _is_kept_as_best(each.line)]
        del record  # or it would keep a model and a whole state dictionary alive
        if stale:
            return Finding(
                "This state_dict() is not a copy, so the weights that it keeps go on changing with the training.",
                f"It was taken at step {stale[0].step}, and at step {agent.step} it still shares the model's memory.",
                "Keep copy.deepcopy(model.state_dict()).",
                stale[0].line,
                explains=(),
            )
    return None

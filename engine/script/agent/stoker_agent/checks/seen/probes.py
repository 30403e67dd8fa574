"""Extra forward passes, which show what a model's output depends on.

A probe runs a copy of the model in eval mode, twice, with one part of the input changed. The copy has its own buffers
and attributes, the random generators are put back, and what it prints is dropped, so the script cannot tell.
"""

from __future__ import annotations

import contextlib
import copy
import dis
import io
from collections import deque
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from ... import lines, resume
from ...lines import Line
from ...pytorch.groups import Tensor
from ...resume.state import generators
from .. import TOO_SLOW, torch
from . import calls
from .calls import Call

LONGEST_SECONDS = 0.7  # of the script's own call, except under `stoker check`
MOST_COPIED_BYTES = 64 << 20  # larger weights are shared with the copy
MOST_OPERATIONS, MOST_VALUES = 400, 1 << 13  # in a trace, and in the sample of each operation
TOLERANCE = 1e-4  # of the largest change


class Impossible(Exception):
    """The message says why, and follows the word "because"."""


class Operation(NamedTuple):
    name: str
    line: Line | None
    given: tuple[int, ...]  # the shape of its first argument
    made: tuple[int, ...]
    sample: Tensor


class Result(NamedTuple):
    output: Tensor
    trace: list[Operation]


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for each in code.co_consts:
        yield from _codes(each) if isinstance(each, CodeType) else ()


def _reaches_outside(function: FunctionType, seen: set[Any]) -> bool:
    """Whether a function of the user's may change something that is not its model's, such as a global list."""
    if function in seen or not lines.is_users(function.__code__.co_filename):
        return False
    seen.add(function)
    steps = [step for code in _codes(function.__code__) for step in dis.get_instructions(code)]
    held = [function.__globals__.get(step.argval) for step in steps if step.opname == "LOAD_GLOBAL"]
    with contextlib.suppress(ValueError):
        held += [cell.cell_contents for cell in function.__closure__ or ()]
    fills = any(step.opname == "STORE_SUBSCR" or step.argval in ("append", "add", "extend", "update") for step in steps)
    return (
        any(step.opname == "STORE_GLOBAL" for step in steps)
        or any(isinstance(each, (torch().nn.Module, io.IOBase)) or generators.kind_of(type(each)) for each in held)
        or (fills and any(isinstance(each, (list, dict, set, deque)) for each in held))
        or any(_reaches_outside(each, seen) for each in held if isinstance(each, FunctionType))
    )


def has_effects(model: Any) -> bool:
    seen: set[Any] = set()
    for kind in {base for module in model.modules() for base in type(module).__mro__}:
        methods = {name: each for name, each in vars(kind).items() if isinstance(each, FunctionType)}
        called = ["forward"]
        for name in called:  # it grows meanwhile
            code = methods[name].__code__ if name in methods else None
            called += [each for each in code.co_names if each in methods and each not in called] if code else []
        if any(_reaches_outside(methods[name], seen) for name in called if name in methods):
            return True
    return False


def copy_of(model: Any) -> Any:
    """Hooks are left behind, except PyTorch's own, which compute a weight from its parts."""
    # FSDP's modules keep ordinary tensors whose memory it has freed. Reading one would crash the script.
    if any(vars(module).get("_is_fsdp_managed_module") for module in model.modules()):
        raise Impossible("the model is sharded")
    tensors = [*model.parameters(), *model.buffers()]
    is_small = sum(each.numel() * each.element_size() for each in tensors) <= MOST_COPIED_BYTES
    known: dict[int, Any] = {}
    for each in model.parameters():
        if type(each) is not torch().nn.Parameter:
            raise Impossible("the model's weights are sharded or quantised")
        known[id(each)] = torch().nn.Parameter(each.detach().clone() if is_small else each.detach(), False)
    for module in model.modules():
        for name, held in vars(module).items():
            if name in ("_forward_hooks", "_forward_pre_hooks"):
                own = {key: hook for key, hook in held.items() if type(hook).__module__.startswith("torch.nn.utils")}
                known[id(held)] = type(held)(own)
            elif name == "_trainer":  # Lightning's
                known[id(held)] = None
            else:
                known.update({id(each): each.detach().clone() for each in calls.tensors_in(held) if each.grad_fn})
    twin = copy.deepcopy(model, known)
    for module in twin.modules():
        module.training = False  # a model's own eval() may do more, such as merging adapters into shared weights
    return twin


def copied(value: Any, replacements: dict[int, Tensor]) -> Any:
    """The arguments of a call, with tensors of their own."""
    if isinstance(value, torch().Tensor):
        return replacements.get(id(value), value).detach().clone()
    if type(value) in (list, tuple):
        return type(value)(copied(each, replacements) for each in value)
    if type(value) is dict:
        return {key: copied(each, replacements) for key, each in value.items()}
    return copy.deepcopy(value, {id(each): copied(each, replacements) for each in calls.tensors_in(value)})


def _tracer(trace: list[Operation], on_embedding: Callable[[Tensor, Tensor], Tensor] | None) -> Any:
    base: Any = torch().overrides.TorchFunctionMode

    class Tracer(base):
        def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            result, name = function(*args, **(kwargs or {})), getattr(function, "__name__", "")
            if on_embedding and function is torch().nn.functional.embedding:
                result = on_embedding(args[0], result)
            made, given = next(calls.tensors_in(result), None), next(calls.tensors_in(list(args)), None)
            if made is not None and made.is_floating_point() and made.dim() and len(trace) < MOST_OPERATIONS:
                stride = made.numel() // MOST_VALUES // 6 * 6 + 1  # it shares no factor with the usual sizes
                sample = made.reshape(-1)[::stride].nan_to_num()
                trace.append(
                    Operation(name, lines.user_line(), tuple(getattr(given, "shape", ())), tuple(made.shape), sample)
                )
            return result

    return Tracer()


@contextlib.contextmanager
def unnoticed(autocast: dict[str, Any]) -> Iterator[None]:
    """Any failure only means that this model cannot be probed."""
    states, was_inside = generators.global_states(), calls.watcher.is_inside
    with contextlib.ExitStack() as stack:
        stack.callback(generators.set_global_states, states)
        stack.callback(setattr, calls.watcher, "is_inside", was_inside)
        calls.watcher.is_inside = True
        for context in (
            torch().no_grad(),
            contextlib.redirect_stdout(io.StringIO()),
            contextlib.redirect_stderr(io.StringIO()),
        ):
            stack.enter_context(context)
        for device, dtype in autocast.items():
            stack.enter_context(torch().autocast(device, dtype, cache_enabled=False))
        try:
            yield
        except Impossible:
            raise
        except Exception as error:
            raise Impossible(f"a copy of the model could not be run ({type(error).__name__})") from None


class Probe:
    def __init__(self, call: Call) -> None:
        self._call, model = call, calls.unwrapped(call.module)
        if call.seconds > LONGEST_SECONDS and not resume.IS_CHECK:
            raise Impossible(TOO_SLOW)
        if has_effects(model):
            raise Impossible("the model's forward pass may change something outside the model")
        with unnoticed(call.autocast):
            self._model = copy_of(model)

    def run(
        self,
        replacements: dict[int, Tensor] | None = None,
        on_embedding: Callable[[Tensor, Tensor], Tensor] | None = None,
    ) -> Result:
        """Each run starts from the same state, since a model may keep one.

        `replacements` has other inputs, by the ids of the real ones. `on_embedding` gets the ids and the result of
        each lookup, and returns the result to go on with.
        """
        trace: list[Operation] = []
        with unnoticed(self._call.autocast):
            shared = {id(each): each for each in self._model.parameters()}
            model = copy.deepcopy(self._model, shared)
            args, kwargs = copied([self._call.args, self._call.kwargs], replacements or {})
            with _tracer(trace, on_embedding):
                outputs = model(*args, **kwargs)
            output = next(each for each in calls.tensors_in(outputs) if each.is_floating_point() and each.numel() > 1)
        return Result(output, trace)


def changes(first: Result, second: Result, leading: int) -> Tensor:
    """For each place in the output's `leading` dimensions, whether it differs. The result is on the CPU."""
    if first.output.shape != second.output.shape:
        raise Impossible("the shape of the model's output depends on its input")
    sizes = (first.output - second.output).nan_to_num_(0, 0, 0).abs_()
    sizes = sizes.reshape(*sizes.shape[:leading], -1).amax(-1).float().cpu()
    return sizes > TOLERANCE * sizes.max()


def changed_shares(first: Result, second: Result) -> Iterator[tuple[Operation, float]]:
    """The operations whose results differ, each with the share of its values that do."""
    for one, other in zip(first.trace, second.trace):
        if one.made != other.made:
            return
        if share := float((one.sample != other.sample).float().mean()):
            yield one, share

"""Adding our code to a library's functions, so that neither the script nor its compiler can tell."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from types import CodeType, ModuleType
from typing import Any

from . import tracebacks
from .agent import agent
from .subscribers import Subscriber

Function = Callable[..., Any]

_hooks: list[Hook] = []
_thin_code: dict[CodeType, bool] = {}  # code that must not be compiled, and whether the compiler knows that yet


def _never() -> bool:
    return False


# True only while torch.compile traces: our code then adds nothing to the graph, and so cannot break it.
is_compiling: Callable[[], bool] = _never


class Hook:
    """A function of ours that a library calls, as `hook.call`.

    A fault in it retires its subscriber. With no subscriber it is a part of steering, and switches the agent off.
    """

    def __init__(self, function: Function, subscriber: Subscriber | None = None) -> None:
        if subscriber:
            function = functools.partial(subscriber.run, function)

        def guarded(*args: Any, **kwargs: Any) -> Any:
            try:
                return function(*args, **kwargs)
            except BaseException as error:
                if isinstance(error, Exception) and not tracebacks.is_scripts(error):
                    return agent.fail(error)
                tracebacks.hide_hook(error)
                raise

        self.call: Function = guarded
        _hooks.append(self)
        if is_compiling is not _never:
            hide_from_compiler(sys.modules["torch._dynamo"])


def keep_uncompiled(function: Function) -> None:
    """Has the compiler run this function as it is, though what it calls may be compiled."""
    if not _thin_code.setdefault(function.__code__, False) and is_compiling is not _never:
        hide_from_compiler(sys.modules["torch._dynamo"])


def hide_from_compiler(dynamo: ModuleType) -> None:
    global is_compiling
    is_compiling = dynamo.is_compiling
    compiler = getattr(sys.modules["torch"], "compiler", None)
    is_compiling = getattr(compiler, "is_dynamo_compiling", is_compiling)
    while _hooks:
        hook = _hooks.pop()
        hook.call = dynamo.disable(hook.call)
    for code in _thin_code:
        dynamo.eval_frame.skip_code(code)
        _thin_code[code] = True


def surround(
    original: Function,
    before: Function | None = None,
    after: Function | None = None,
    subscriber: Subscriber | None = None,
    outermost: bool = False,
) -> Function:
    """Returns a function that calls `before`, the original, and `after`.

    `before` gets the original's arguments, and may return (args, kwargs) to use instead. `after` gets the result,
    or None if the original raised, and then the arguments. With `outermost`, a call inside another is left alone.
    """
    first, last = before and Hook(before, subscriber), after and Hook(after, subscriber)
    is_inside = False

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        nonlocal is_inside
        if is_compiling() or is_inside:
            return original(*args, **kwargs)
        result = None
        try:
            try:
                if first:
                    args, kwargs = first.call(*args, **kwargs) or (args, kwargs)
                is_inside = outermost
                result = original(*args, **kwargs)
            finally:
                is_inside = False
                if last:
                    last.call(result, *args, **kwargs)
        except BaseException as error:
            tracebacks.hide_frames(error)
            raise
        return result

    keep_uncompiled(wrapper)
    return wrapper


def replace(owner: Any, name: str, value: Any) -> None:
    """Every change that the agent makes to a library goes through here, so that the tests can undo it."""
    setattr(owner, name, value)


def wrap(
    owner: Any,
    name: str,
    before: Function | None = None,
    after: Function | None = None,
    subscriber: Subscriber | None = None,
    outermost: bool = False,
) -> None:
    """Replaces the function `owner.name` with what `surround` makes of it."""
    original: Any = getattr(owner, name)
    wrapper = surround(original, before, after, subscriber, outermost)
    replace(owner, name, wrapper)
    # Pickle finds a function by the module that defines it, and refuses if another function is there.
    home = sys.modules.get(getattr(original, "__module__", None) or "")
    if getattr(home, wrapper.__qualname__, None) is original:
        replace(home, wrapper.__qualname__, wrapper)


def callback(function: Function, subscriber: Subscriber | None = None) -> Function:
    """Makes a callback for a library from a function of ours. It has a Hook's guard, and no frame in tracebacks."""
    return surround(_nothing, function, subscriber=subscriber)


def _nothing(*_: Any, **__: Any) -> None:
    return None

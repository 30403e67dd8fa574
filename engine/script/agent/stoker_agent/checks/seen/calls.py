"""The script's own calls of its models: the outermost calls of modules that have weights.

At first all modules are watched. After a few updates only the classes of the modules that the script has called are, so
a deep model pays for one call. A hook on the model itself would be saved with it, and would switch off fast paths.
Once the script compiles a model, only the wrapper that torch.compile puts around it is watched.
"""

from __future__ import annotations

import sys
import time
import weakref
from collections.abc import Iterator
from typing import Any

from ...core import events, patching, tracebacks
from ...core.agent import agent
from ...pytorch import names
from ...pytorch.groups import Tensor
from ...pytorch.stepping import is_capturing, is_worker
from .. import subscriber_for, torch

UPDATES_WITH_ALL_MODULES = 3


def tensors_in(value: Any, depth: int = 0) -> Iterator[Tensor]:
    if isinstance(value, torch().Tensor):
        yield value
    elif depth < 3 and (isinstance(value, (list, tuple)) or hasattr(type(value), "keys") and hasattr(value, "values")):
        for each in value if isinstance(value, (list, tuple)) else value.values():
            yield from tensors_in(each, depth + 1)


def unwrapped(module: Any) -> Any:
    while type(module).__name__ in names.WRAPPERS:
        module = getattr(module, names.WRAPPERS[type(module).__name__])
    return module


def _autocast_types() -> dict[str, Any]:
    """For each kind of device on which autocast is on, its dtype."""
    core = torch()
    if not core._C._is_any_autocast_enabled():
        return {}
    if hasattr(core, "get_autocast_dtype"):
        return {kind: core.get_autocast_dtype(kind) for kind in ("cpu", "cuda") if core.is_autocast_enabled(kind)}
    return {"cuda": core.get_autocast_gpu_dtype()} if core.is_autocast_enabled() else {"cpu": core.bfloat16}


class Call:
    def __init__(self, module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.module, self.args, self.kwargs = module, args, kwargs
        self.has_grad: bool = torch().is_grad_enabled()
        self.autocast = _autocast_types()
        self.output: Any = None  # it stays None if the call has raised
        self.seconds = 0.0

    def inputs(self) -> list[Tensor]:
        """Only ordinary tensors, and not those of a tracer."""
        found = tensors_in([*self.args, *self.kwargs.values()])
        return [
            each for each in found if type(each) is torch().Tensor and each.layout is torch().strided and each.dim()
        ]


beginning: events.Event[Call] = events.Event()
ended: events.Event[Call] = events.Event()


class Watcher:
    def __init__(self) -> None:
        self.is_inside = False
        self._may_watch = self._has_compiled = False
        self._with_weights: set[int] = set()  # the ids of the modules that have been called
        self._called: weakref.WeakSet[type] = weakref.WeakSet()
        self._originals: dict[Any, Any] = {}  # for each watched class: its own __call__, or None
        self._updates = 0
        self._before, self._after = patching.Hook(self._begin), patching.Hook(ended.emit)

    def _begin(self, module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call | None:
        core = torch()._C
        is_unusual = core._get_tracing_state() or core._are_functorch_transforms_active() or is_worker()
        if is_unusual or is_capturing() or core._current_graph_task_id() != -1:
            return None
        if id(module) not in self._with_weights:
            if next(module.parameters(), None) is None:
                return None
            self._with_weights.add(id(module))
            weakref.finalize(module, self._with_weights.discard, id(module)).atexit = False
            self._called.add(type(module))
        beginning.emit(call := Call(module, args, kwargs))
        return call

    def _watch(self, kind: Any) -> None:
        own = self._originals[kind] = vars(kind).get("__call__")

        def watched(module: Any, /, *args: Any, **kwargs: Any) -> Any:
            original = own.__get__(module) if own else super(kind, module).__call__  # type: ignore[misc]
            call = None
            try:
                if patching.is_compiling() or self.is_inside or not (call := self._before.call(module, args, kwargs)):
                    return original(*args, **kwargs)
                self.is_inside, began = True, time.perf_counter()
                try:
                    call.output = original(*args, **kwargs)
                    return call.output
                finally:
                    self.is_inside, call.seconds = False, time.perf_counter() - began
                    self._after.call(call)
            except BaseException as error:
                tracebacks.hide_frames(error)
                raise

        patching.keep_uncompiled(watched)
        kind.__call__ = watched

    def update(self, _: Any = None) -> None:
        """Watches the classes that are wanted now, and no others."""
        wanted: set[Any] = set()
        if self._may_watch and (beginning.is_wanted() or ended.is_wanted()):
            models = (type(model) for group in agent.groups() for model in group.live_models())
            wanted = {torch().nn.Module} if self._updates < UPDATES_WITH_ALL_MODULES else {*self._called, *models}
            if self._has_compiled:
                wanted = {getattr(sys.modules.get("torch._dynamo.eval_frame"), "OptimizedModule", None)} - {None}
        for kind in self._originals.keys() - wanted:
            own = self._originals.pop(kind)
            kind.__call__ = own
            if own is None:
                del kind.__call__
        for kind in wanted - self._originals.keys():
            self._watch(kind)

    def start(self, _: Any) -> None:
        """An optimizer has imported the compiler by now, which must find nn.Module as it is."""
        self._may_watch = True
        self.update()

    def count_update(self, _: Any) -> None:
        self._updates += 1
        if self._updates == UPDATES_WITH_ALL_MODULES:
            _subscriber.unsubscribe(self.count_update)
            self.update()

    def note_compiling(self, _: None) -> None:
        self._has_compiled = True
        self.update()

    def stop(self) -> None:
        self._may_watch = False
        self.update()


watcher = Watcher()
beginning.switch = ended.switch = watcher.update
_subscriber = subscriber_for("watching the model's calls", watcher.stop)
_subscriber.subscribe(events.optimizer_made, watcher.start)
_subscriber.subscribe(events.training_began, lambda _: watcher.start(None))
_subscriber.subscribe(events.after_step, watcher.count_update)
_subscriber.subscribe(events.compiling, watcher.note_compiling)

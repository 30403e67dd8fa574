"""The hooks that only emit events. Steering needs none of them; the hooks around `step` are in stepping.py."""

from __future__ import annotations

import sys
from types import FunctionType, GeneratorType, ModuleType
from typing import Any

from ..core import events, patching
from ..core.agent import agent
from ..resume.place import source
from . import by_hand, cuda_graphs
from .stepping import grad_scaler, is_capturing, is_worker, stepping
from .updates import updates


def _poll_device() -> None:
    if not is_worker():
        agent.fetcher.poll()


def backward(torch: ModuleType) -> None:
    def before(
        tensors: Any = None,
        grad_tensors: Any = None,
        retain_graph: Any = None,
        create_graph: Any = None,
        grad_variables: Any = None,
        inputs: Any = None,
        **_: Any,
    ) -> None:
        stepping.notice_exception()
        if is_capturing():
            cuda_graphs.note_backward(tensors, grad_tensors)
        else:
            events.before_backward.emit(events.Backward(tensors, grad_tensors, inputs))

    def after(*_: Any, **__: Any) -> None:
        if is_capturing():
            return
        events.after_backward.emit(None)
        _poll_device()
        if not sys.exc_info()[0]:
            by_hand.follower.step()

    patching.wrap(torch.autograd, "backward", before, after, outermost=True)


def scaling(torch: ModuleType) -> None:
    def after(_: Any, scaler: Any, *__: Any, **___: Any) -> None:
        if scaler.is_enabled():
            cuda_graphs.emit(events.loss_scaled, scaler)

    patching.wrap(grad_scaler(torch), "scale", after=after)


def zero_grad(torch: ModuleType) -> None:
    for owner in (torch.optim.Optimizer, torch.nn.Module):
        patching.wrap(owner, "zero_grad", lambda cleared, *_, **__: events.zero_grad.emit(cleared))


def mode(torch: ModuleType) -> None:
    was_training = True

    def before(module: Any, *_: Any, **__: Any) -> None:
        nonlocal was_training
        was_training = module.training

    def after(result: Any, module: Any, *_: Any, **__: Any) -> None:
        if result is not None:
            events.mode_set.emit(events.Mode(module, module.training, was_training))

    # eval() calls train(False).
    patching.wrap(torch.nn.Module, "train", before, after, outermost=True)


def loading(torch: ModuleType) -> None:
    patching.wrap(torch.nn.Module, "load_state_dict", lambda module, *_, **__: events.before_loading.emit(module))


def batch(torch: ModuleType) -> None:
    def before(*_: Any) -> None:
        events.loading.emit(True)

    def after(value: Any, iterator: Any) -> None:
        events.loading.emit(False)
        _poll_device()
        if value is None:
            events.loader_ended.emit(iterator)
        elif events.batch.is_wanted() and not is_worker():
            events.batch.emit(events.Batch(iterator, value))

    patching.wrap(torch.utils.data.dataloader._BaseDataLoaderIter, "__next__", before, after)
    patching.wrap(torch.utils.data.DataLoader, "__iter__", before, lambda *_: events.loading.emit(False))


def note_saving(owner: Any, name: str) -> None:
    """Has a function that writes a checkpoint emit the event `saving`."""
    patching.wrap(owner, name, lambda *_, **__: events.saving.emit(True), lambda *_, **__: events.saving.emit(False))


def saving(torch: ModuleType) -> None:
    note_saving(torch, "save")


def safetensors_saving(module: ModuleType) -> None:
    note_saving(module, "save_file")


def forward(torch: ModuleType) -> None:
    """A global hook slows every call of a module, and torch.compile warns of one. So it is there only while needed."""
    handles: list[Any] = []

    def after(module: Any, inputs: tuple[Any, ...], output: Any) -> None:
        if not is_worker() and not is_capturing():
            events.forward.emit(events.Forward(module, inputs, output))

    hook = patching.callback(after)

    def switch(is_wanted: bool) -> None:
        if is_wanted:
            handles.append(torch.nn.modules.module.register_module_forward_hook(hook))
        elif handles:
            handles.pop().remove()

    def before_compiling(model: Any = None, *_: Any, **__: Any) -> None:
        """Libraries compile small functions of their own as they are imported."""
        code = getattr(model, "__code__", None) if isinstance(model, FunctionType) else None
        if model is None or (
            code
            and source.owner_of(code.co_filename) is not source.Owner.USER
            and not agent.about
            and not updates.optimizers()
        ):
            return
        switch(False)
        events.forward.switch = None
        events.compiling.emit(None)

    patching.wrap(torch, "compile", before_compiling)
    events.forward.switch = switch


def _list_parameters(*args: Any, **kwargs: Any) -> Any:
    """Turns a generator into a list, since clipping would use it up. An empty one stays, so that torch warns of it."""
    given: Any = args[0] if args else kwargs.get("parameters")
    if isinstance(given, (list, tuple, sys.modules["torch"].Tensor)) or not hasattr(given, "__iter__"):
        return None
    listed = list(given)
    if not listed and isinstance(given, GeneratorType):
        return None
    return ((listed, *args[1:]), kwargs) if args else (args, {**kwargs, "parameters": listed})


def clipping(torch: ModuleType) -> None:
    euclidean_norm = None  # the latest result of get_total_norm, if it was a 2-norm

    def emit(parameters: Any, max_norm: Any, total_norm: Any, is_euclidean: bool) -> None:
        if total_norm is not None:
            listed = [parameters] if isinstance(parameters, torch.Tensor) else list(parameters)
            if listed:
                cuda_graphs.emit(events.clipped, events.Clip(listed, max_norm, total_norm, is_euclidean))

    def after_clipping(
        norm: Any, parameters: Any = (), max_norm: Any = None, norm_type: Any = 2, *_: Any, **__: Any
    ) -> None:
        emit(parameters, max_norm, norm, norm_type == 2)

    def after_total_norm(norm: Any, tensors: Any = None, norm_type: Any = 2, *_: Any, **__: Any) -> None:
        nonlocal euclidean_norm
        euclidean_norm = norm if norm_type == 2 else None

    def after_scaling(
        _: Any, parameters: Any = (), max_norm: Any = None, total_norm: Any = None, *__: Any, **___: Any
    ) -> None:
        emit(parameters, max_norm, total_norm, total_norm is euclidean_norm)

    def after_clamping(_: Any, parameters: Any = (), clip_value: Any = None, *__: Any, **___: Any) -> None:
        listed = [parameters] if isinstance(parameters, torch.Tensor) else list(parameters)
        if listed:
            cuda_graphs.emit(events.clamped, events.Clip(listed, clip_value, None, False))

    utils = torch.nn.utils
    patching.wrap(utils, "clip_grad_value_", _list_parameters, after_clamping)
    if hasattr(utils, "clip_grads_with_norm_"):  # clip_grad_norm_ calls these two, and so does Accelerate
        patching.wrap(utils, "get_total_norm", after=after_total_norm)
        patching.wrap(utils, "clip_grads_with_norm_", _list_parameters, after_scaling)
    else:
        patching.wrap(utils, "clip_grad_norm_", _list_parameters, after_clipping)


def flat_clipping(module: ModuleType) -> None:
    def after(norm: Any, model: Any, max_norm: Any = None, norm_type: Any = 2, **_: Any) -> None:
        if norm is not None:
            events.clipped.emit(events.Clip(list(model.parameters()), max_norm, norm, norm_type == 2, is_global=True))

    patching.wrap(module.FullyShardedDataParallel, "clip_grad_norm_", after=after)


SOURCES = (backward, scaling, zero_grad, mode, loading, batch, saving, forward, clipping, cuda_graphs.install)

"""A sharded model's and optimizer's state, through torch.distributed.checkpoint. Every rank calls these functions.

The folder is step-N.shards. A trained weight is `model.NAME`, and an optimizer's tensor `optimizer.INDEX.NAME.KEY`.
What differs between ranks without being a DTensor, such as a buffer or a part of a flat parameter, has `rankR.` before
that. Each rank adds rank-R.json, with the rest of its optimizers' state and the checksums of its files.
"""

from __future__ import annotations

import contextlib
import glob
import json
import os
import sys
import warnings
import zlib
from collections.abc import Iterator
from importlib import import_module
from typing import Any

from ..pytorch import names
from ..pytorch.groups import Group, Tensor
from ..state import checkpoints
from . import shards


def folder_of(weights_path: str) -> str:
    return weights_path.removesuffix(".safetensors") + ".shards"


@contextlib.contextmanager
def _library() -> Iterator[Any]:
    """Its exception is not an Exception, and so would end the script."""
    library = import_module("torch.distributed.checkpoint")
    try:
        with warnings.catch_warnings(), sys.modules["torch"].no_grad():
            warnings.simplefilter("ignore")
            yield library
    except library.CheckpointException as error:
        rank, (cause, _) = min(error.failures.items())
        raise OSError(f"rank {rank}: {cause}") from None


def _rank() -> int:
    return sys.modules["torch"].distributed.get_rank()


def _models(groups: list[Group]) -> list[Any]:
    return list({id(model): model for group in groups for model in group.live_models()}.values())


def _prefix(parameter: Tensor) -> str:
    return f"rank{_rank()}." if shards.is_flat(parameter) else ""


def _weights(groups: list[Group]) -> dict[str, Tensor]:
    """Training changes no others."""
    found = {}
    for index, group in enumerate(groups):
        start = f"model{index or ''}"
        found.update({f"{_prefix(each)}{start}.{group.names[id(each)]}": each for each in group.parameters})
    for index, model in enumerate(_models(groups)):
        start = f"rank{_rank()}.model{index or ''}"
        found.update({f"{start}.{names.own_name(name)}": each for name, each in model.named_buffers()})
    return {name: each.detach() for name, each in found.items()}


def _checksums(folder: str) -> dict[str, int]:
    sums = {}
    for path in glob.glob(f"{glob.escape(folder)}/__{_rank()}_*") + ([] if _rank() else [f"{folder}/.metadata"]):
        with open(path, "rb") as file:
            checksum = 0
            while piece := file.read(1 << 20):
                checksum = zlib.crc32(piece, checksum)
        sums[os.path.basename(path)] = checksum
    return sums


def full_weights(groups: list[Group]) -> tuple[dict[str, Tensor], dict[str, str]]:
    """On rank 0, the whole weights in the CPU's memory, and the metadata that `stoker export` needs."""
    if not any(group.has_shards for group in groups):
        weights = checkpoints.weights_of(groups)
        return weights, checkpoints.describe_models(groups, weights)
    library, models = import_module("torch.distributed.checkpoint.state_dict"), _models(groups)
    frozen = [shards.local_part(each) for model in models for each in model.parameters() if not each.requires_grad]
    size = shards.sum_over_ranks(checkpoints.total_bytes(frozen), groups[0].parameters[0].device)
    leaves_out = bool(size > checkpoints.MOST_FROZEN_BYTES)
    options = library.StateDictOptions(full_state_dict=True, cpu_offload=True, ignore_frozen_params=leaves_out)
    weights, prefixes = {}, set[str]()
    with _library():
        for model in models:
            prefixes.add(prefix := names.distinct(names.model_name(model), prefixes))
            for name, value in library.get_model_state_dict(model, options=options).items():
                if hasattr(value, "is_cpu"):
                    weights[f"{prefix}.{name}" if len(models) > 1 else name] = value
    return weights, {"models": str(len(models)), "frozen": "left out" if leaves_out else "stored"}


def save(folder: str, groups: list[Group]) -> None:
    moments: dict[str, Tensor] = {}
    states = []
    for index, group in enumerate(groups):
        state = group.optimizer_state()
        named = ((group.names[id(each)], each) for each in group.parameters if each in state)
        states.append(
            {
                name: checkpoints.flatten(state[each], f"{_prefix(each)}optimizer.{index}.{name}", moments)
                for name, each in named
            }
        )
    with _library() as library:
        library.save({**_weights(groups), **moments}, storage_writer=library.FileSystemWriter(folder))
    layouts = {
        name: [str(each.dtype), None if shards.is_distributed(each) else each.shape] for name, each in moments.items()
    }
    with open(f"{folder}/rank-{_rank()}.json", "w") as file:
        json.dump({"optimizers": states, "layouts": layouts, "crc32": _checksums(folder)}, file)
        file.flush()
        os.fsync(file.fileno())


def _read_verified(folder: str, device: Any) -> Any:
    """No rank loads anything unless all of them can."""
    about = None
    with contextlib.suppress(OSError, ValueError, KeyError), open(f"{folder}/rank-{_rank()}.json") as file:
        stored = json.load(file)
        about = stored if stored["crc32"] == _checksums(folder) else None
    if shards.sum_over_ranks(float(about is None), device).item():
        raise ValueError(f"a file in {os.path.basename(folder)} is missing, or its bytes have changed")
    return about


def _make_room(stored: Any, present: Any, parameter: Tensor, layouts: Any, targets: dict[str, Tensor]) -> Any:
    """Undoes checkpoints.flatten, with tensors that are yet to be loaded. It uses those that are present."""
    torch = sys.modules["torch"]
    if isinstance(stored, list):
        return [_make_room(item, None, parameter, layouts, targets) for item in stored]
    if not isinstance(stored, dict):
        return stored
    if "dict" in stored:
        present = present if isinstance(present, dict) else {}
        return {key: _make_room(item, present.get(key), parameter, layouts, targets) for key, item in stored["dict"]}
    dtype_name, shape = layouts[stored["tensor"]]
    dtype = getattr(torch, dtype_name.removeprefix("torch."))
    if not hasattr(present, "is_cpu") or (shape is not None and list(present.shape) != shape):
        device = "cpu" if stored["on_cpu"] else parameter.device
        present = (
            torch.empty_like(parameter, dtype=dtype)
            if shape is None
            else torch.empty(shape, dtype=dtype, device=device)
        )
    targets[stored["tensor"]] = present.detach()
    return present


def load(folder: str, groups: list[Group]) -> None:
    about = _read_verified(folder, groups[0].parameters[0].device)
    for module in (module for model in _models(groups) for module in model.modules()):
        if hasattr(type(module), "reshard"):  # FSDP2 may still hold the whole weights, from a validation
            module.reshard()
    targets = _weights(groups)
    for group, stored in zip(groups, about["optimizers"]):
        state = group.optimizer_state()
        for parameter in group.parameters:
            present, name = state.pop(parameter, None), group.names[id(parameter)]
            if name in stored:
                state[parameter] = _make_room(stored[name], present, parameter, about["layouts"], targets)
    with _library() as library:
        library.load(targets, storage_reader=library.FileSystemReader(folder))

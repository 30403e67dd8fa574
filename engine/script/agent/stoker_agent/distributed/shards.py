"""What the agent knows of sharded training: FSDP2's DTensors, FSDP's flat parameters, and ZeroRedundancyOptimizer.

Under FSDP a rank has a part of each weight and gradient. Under ZeRO it has all of those, and a part of the optimizer.
"""

from __future__ import annotations

import math
import sys
from typing import Any, NamedTuple

Tensor = Any


def is_distributed(tensor: Tensor) -> bool:
    """Whether it is a DTensor."""
    return hasattr(tensor, "placements")


def is_flat(parameter: Tensor) -> bool:
    """Whether it is one of FSDP's flat parameters, or a view of one."""
    return hasattr(parameter, "_fsdp_flattened") or hasattr(parameter, "_is_flat_param")


def is_shard(parameter: Tensor) -> bool:
    return is_distributed(parameter) or is_flat(parameter)


def is_zero(optimizer: Any) -> bool:
    return any(kind.__name__ == "ZeroRedundancyOptimizer" for kind in type(optimizer).__mro__)


def local_optimizer(optimizer: Any) -> Any:
    """The optimizer that has this rank's state."""
    return getattr(optimizer, "optim", optimizer) if is_zero(optimizer) else optimizer


def local_part(tensor: Tensor) -> Tensor:
    return tensor._local_tensor if is_distributed(tensor) else tensor


def flat_handles(models: list[Any]) -> list[Any]:
    """FSDP's record of each of its flat parameters."""
    wrappers = [each for model in models for each in model.modules() if hasattr(type(each), "summon_full_params")]
    return [each._handle for each in wrappers if each._handle]


class Replicas:
    """Says how many ranks have the same values of a tensor as this one."""

    def __init__(self, models: list[Any]) -> None:
        self._ranks = sys.modules["torch"].distributed.get_world_size()
        self._of_flat = {
            id(parameter): self._ranks // (handle.world_size if handle.uses_sharded_strategy else 1)
            for handle in flat_handles(models)
            for parameter in (handle.flat_param, *(handle.flat_param._params or ()))
        }

    def of(self, tensor: Tensor) -> int:
        if not is_distributed(tensor):
            return self._of_flat.get(id(tensor), self._ranks)
        return math.prod(size for size, way in zip(tensor.device_mesh.shape, tensor.placements) if way.is_replicate())


def span_all_ranks(parameters: list[Tensor], models: list[Any]) -> bool:
    """False for a stage of a pipeline, or for groups of ranks that each train a model of their own."""
    sizes = {each.device_mesh.size() for each in parameters if is_distributed(each)}
    ranks = sys.modules["torch"].distributed.get_world_size()
    sizes.update(
        ranks if "HYBRID" in each._sharding_strategy.name else each.world_size for each in flat_handles(models)
    )
    return not sizes or ranks in sizes


def for_collective(tensor: Tensor) -> Tensor:
    return tensor.cuda() if tensor.is_cpu and sys.modules["torch"].distributed.get_backend() == "nccl" else tensor


def sum_over_ranks(value: Any, device: Any) -> Tensor:
    """Every rank must call it at the same point. On GPUs it does not wait."""
    torch = sys.modules["torch"]
    own = value.detach() if hasattr(value, "is_cpu") else torch.full((), value, device=device)
    total = for_collective(own.to(device, torch.float32, copy=True))
    torch.distributed.all_reduce(total)
    return total


class Piece(NamedTuple):
    """This rank's part of one of the model's weights."""

    name: str
    size: int  # of the whole weight
    parameter: Tensor
    place: slice  # in the parameter's local values

    def of(self, tensor: Tensor) -> Tensor:
        """Takes the parameter, or its gradient."""
        return local_part(tensor).detach().reshape(-1)[self.place]


def pieces_of(named: dict[str, Tensor], models: list[Any]) -> list[Piece]:
    flats = [handle.flat_param for handle in flat_handles(models)]
    counts = {id(view): count for flat in flats for view, count in zip(flat._params or (), flat._numels)}
    pieces = []
    for name, parameter in named.items():
        if not hasattr(parameter, "_is_flat_param"):
            pieces.append(Piece(name, counts.get(id(parameter), parameter.numel()), parameter, slice(None)))
            continue
        for inner, count, info in zip(parameter._fqns, parameter._numels, parameter._shard_param_infos):
            first, length = (info.offset_in_shard, info.numel_in_shard) if info.in_shard else (0, 0)
            pieces.append(
                Piece(name.removesuffix("_flat_param") + inner, count, parameter, slice(first, first + length))
            )
    return pieces

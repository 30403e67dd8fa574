"""The buffers that a forward pass changes, such as batch norm's statistics, as they were after the last update.

By the time that an optimizer is called, the next batch has changed them already. A skipped update
must take that back, and a checkpoint that is saved then must hold the earlier values.
"""

from __future__ import annotations

import sys
from operator import getitem, is_
from typing import Any

from ..core import events
from ..core.subscribers import Subscriber
from ..pytorch.groups import Group, Tensor
from ..pytorch.updates import Step

# A module's dictionary of buffers, and a key in it: the script may put a new tensor there at any time.
Place = tuple[dict[str, Tensor], str]

# Updates in which the other buffers are watched for a change. Most never change: masks and position tables.
WATCHED_UPDATES = 3
BATCH_COUNTER = "num_batches_tracked"


def _get(holder: dict[str, Tensor], key: str) -> Tensor | None:
    """A scripted module's holder is not a real dictionary, and has no `get`."""
    return holder[key] if key in holder else None  # noqa: SIM401


def _mark(tensor: Tensor | None) -> tuple[int, int]:
    return id(tensor), 0 if tensor is None or tensor.is_inference() else tensor._version


class Block:
    """Buffers that can be concatenated. One call copies them all, since a call costs more than these few values."""

    def __init__(self, places: list[Place], tensors: list[Tensor]) -> None:
        self.places, self._tensors = places, tensors
        # torch.cat takes no tensor without dimensions, such as batch norm's counter, so those get a view.
        self._parts = [each if each.dim() else each.detach().view(1) for each in tensors]
        # A view is stale once the script assigns to the tensor's `data`. Code that does so to batch norm's
        # counters does it to all of them, so the first stands for the others.
        counters = [each for (_, key), each in zip(places, tensors) if key == BATCH_COUNTER]
        others = [each for (_, key), each in zip(places, tensors) if not each.dim() and key != BATCH_COUNTER]
        self._scalars = counters[:1] + others
        self._addresses = [each.data_ptr() for each in self._scalars]
        self._rows = [len(each) for each in self._parts]
        self._copy = self._join()

    def _join(self) -> Tensor:
        return sys.modules["torch"].cat(self._parts).detach()

    def copy_again(self, is_finite: Tensor | None) -> bool:
        """Returns False if the script has resized or replaced the memory of a buffer.

        With `is_finite`, the device takes the buffers back unless that is true.
        """
        try:
            copy = self._join()
        except RuntimeError:
            return False
        if (
            copy.shape != self._copy.shape
            or list(map(sys.modules["torch"].Tensor.data_ptr, self._scalars)) != self._addresses
        ):
            return False
        if is_finite is not None and copy.is_floating_point():
            copy = copy.where(is_finite.to(copy.device), self._copy)
            sys.modules["torch"].split_with_sizes_copy(copy, self._rows, out=[each.data for each in self._parts])
        self._copy = copy
        return True

    def copies(self) -> list[Tensor]:
        return [part if each.dim() else part[0] for each, part in zip(self._tensors, self._copy.split(self._rows))]


class Buffers:
    def __init__(self) -> None:
        self.follow([])

    def follow(self, groups: list[Group]) -> None:
        modules = [module for group in groups for model in group.live_models() for module in model.modules()]
        self._changing: list[Place] = []
        self._watched: list[tuple[Place, tuple[int, int]]] = []
        for module in modules:
            for key, tensor in module._buffers.items():
                # Batch norm's kernels change its statistics without counting a version.
                if getattr(module, "track_running_stats", False):
                    self._changing.append((module._buffers, key))
                else:
                    self._watched.append(((module._buffers, key), _mark(tensor)))
        self._first = {
            id(tensor): (module._buffers, key) for module in modules for key, tensor in module._buffers.items()
        }
        self._updates = 0
        self._blocks: list[Block] = []
        # The places of self._changing as two lists, and the tensors there when the blocks were made.
        self._holders: list[dict[str, Tensor]] = []
        self._keys: list[str] = []
        self._tensors: list[Tensor] = []

    def _watch(self) -> None:
        self._updates += 1
        watched, self._watched = self._watched, []
        for (holder, key), mark in watched:
            if _mark(_get(holder, key)) != mark:
                self._changing.append((holder, key))
            elif self._updates < WATCHED_UPDATES:
                self._watched.append(((holder, key), mark))

    def _make_blocks(self) -> None:
        torch = sys.modules["torch"]
        self._holders, self._keys = [holder for holder, _ in self._changing], [key for _, key in self._changing]
        self._tensors = list(map(_get, self._holders, self._keys))
        kinds: dict[Any, tuple[list[Place], list[Tensor]]] = {}
        for place, tensor in zip(self._changing, self._tensors):
            if type(tensor) is torch.Tensor and not tensor.is_sparse:
                places, tensors = kinds.setdefault((tensor.device, tensor.dtype, tensor.shape[1:]), ([], []))
                places.append(place)
                tensors.append(tensor)
        self._blocks = [Block(places, tensors) for places, tensors in kinds.values()]

    def _has_same_tensors(self) -> bool:
        try:
            present = map(getitem, self._holders, self._keys)
            return len(self._keys) == len(self._changing) and all(map(is_, present, self._tensors))
        except KeyError:
            return False

    def remember(self, step: Step | None = None) -> None:
        is_finite = step and step.is_finite
        if self._watched:
            self._watch()
        if not self._changing:
            return
        if not (self._has_same_tensors() and all(block.copy_again(is_finite) for block in self._blocks)):
            if is_finite is not None:
                self._start_afresh()
            self._make_blocks()

    def remembered(self) -> list[tuple[Tensor, Tensor]]:
        """Each present buffer with its earlier values."""
        pairs = []
        for block in self._blocks:
            for (holder, key), earlier in zip(block.places, block.copies()):
                present = _get(holder, key)
                if present is not None and present.shape == earlier.shape:
                    pairs.append((present, earlier))
        return pairs

    def present(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        """Takes weights that were listed when `follow` ran, and puts in each buffer that has been replaced since."""
        places = {name: self._first[id(tensor)] for name, tensor in weights.items() if id(tensor) in self._first}
        return {
            **weights,
            **{name: holder[key] for name, (holder, key) in places.items() if _get(holder, key) is not None},
        }

    def restore(self, _: Group) -> None:
        for present, earlier in self.remembered():
            present.data.copy_(earlier)
        if not self._blocks:
            self._start_afresh()

    def _start_afresh(self) -> None:
        """For batch norm's statistics that are not finite, and of which there is no copy."""
        for holder, key in self._changing:
            fresh = {"running_mean": 0.0, "running_var": 1.0}.get(key)
            if fresh is not None and _get(holder, key) is not None:
                holder[key].data.nan_to_num_(fresh, fresh, fresh)


buffers = Buffers()
subscriber = Subscriber("copying batch norm's statistics", on_retire=lambda: buffers.follow([]))
subscriber.subscribe(events.training_described, lambda training: buffers.follow(training.groups))
subscriber.subscribe(events.groups_changed, buffers.follow)
subscriber.subscribe(events.after_step, buffers.remember)
subscriber.subscribe(events.step_skipped, buffers.restore)

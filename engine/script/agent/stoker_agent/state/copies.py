"""Copies of the model that no optimizer trains: an EMA of its weights, a target network, the best so far.

A copy is a module, or a list or dictionary of tensors, whose shapes are those of a trained model's. A
checkpoint holds them. A rollback takes back those that average the weights, and any that is not finite.
It leaves a snapshot, such as the best so far, alone, because the script still has that snapshot's score.
"""

from __future__ import annotations

import gc
import re
import sys
import time
import weakref
from collections import Counter, OrderedDict
from collections.abc import Callable
from typing import Any

from ..core import events
from ..core.subscribers import Subscriber
from ..pytorch import names
from ..pytorch.groups import Group, Tensor
from .checkpoints import total_bytes, weights_of

# A larger copy that is there from the start may be a frozen reference model. It is saved once it has changed.
MOST_UNCHANGED_BYTES = 64 << 20
# Searching all of Python's objects takes at most this share of the time.
SHARE_OF_TIME = 0.002
# A script may keep a snapshot of every epoch.
MOST_COPIES = 3
# A new copy is watched for this many updates, to see whether it is an average. Some move only every 32.
WATCHED_UPDATES = 40
AVERAGE_NAME = re.compile(r"(?<![a-z])ema|ema(v\d)?$|averag|avg|shadow|swa", re.IGNORECASE)

Shapes = tuple[tuple[int, ...], ...]


def _shapes(tensors: Any) -> Shapes:
    return tuple(tuple(each.shape) for each in tensors)


def _fingerprint(tensors: list[Tensor]) -> Tensor:
    """A few values, which stay on their device."""
    chosen = tensors[:: max(1, len(tensors) // 8)] + tensors[-1:]
    return sys.modules["torch"].cat([each.detach().reshape(-1)[:64].to(tensors[0].device).float() for each in chosen])


def _tensors_in(holder: Any) -> dict[str, Tensor]:
    if isinstance(holder, list):
        return {str(at): value for at, value in enumerate(holder)}
    if isinstance(holder, dict):
        return {key if type(key) is str else str(at): value for at, (key, value) in enumerate(holder.items())}
    return {**dict(holder.named_parameters()), **dict(holder.named_buffers())}


def _has_average_name(holder: Any) -> bool:
    """Whether its class, or the global variable that holds it, is named like an average."""
    return any(map(AVERAGE_NAME.search, (type(holder).__name__, names.model_name(holder))))


def _sample(tensor: Tensor) -> Tensor:
    return tensor.detach().reshape(-1)[:64].clone()


class Copy:
    """A Copy keeps the module, list or dictionary, since the script may put new tensors into that at every update."""

    def __init__(self, holder: Any, keys: set[str], weight: Tensor, may_be_frozen: bool) -> None:
        """`keys` name the tensors that are not the model's own, and `weight` is one that is being trained."""
        self._holder, self._keys, self._weight = holder, keys, weakref.ref(weight)
        self._has_average_name = _has_average_name(holder)
        tensors = self.tensors()
        is_large = sum(each.numel() * each.element_size() for each in tensors.values()) > MOST_UNCHANGED_BYTES
        self._unchanged = _fingerprint(list(tensors.values())) if is_large and may_be_frozen else None
        self._watched_key = next((key for key in reversed(tensors) if tensors[key].shape == weight.shape), None)
        self._samples: list[tuple[Tensor, Tensor]] = []  # of the copy and of the model, before each update

    def is_dropped(self) -> bool:
        """Whether the script has let go of it. The two references are this object's and the argument."""
        return sys.getrefcount(self._holder) <= 2

    def tensors(self) -> dict[str, Tensor]:
        return {key: each for key, each in _tensors_in(self._holder).items() if key in self._keys and _is_plain(each)}

    def watch(self) -> None:
        """The samples stay on their device until a rollback needs them."""
        weight = self._weight()
        if len(self._samples) < WATCHED_UPDATES and self._watched_key and weight is not None:
            own = _tensors_in(self._holder).get(self._watched_key)
            if own is not None and _is_plain(own) and own.shape == weight.shape:
                self._samples.append((_sample(own), _sample(weight)))

    def is_average(self) -> bool:
        """A snapshot equals the model whenever it has just changed, and an average does not."""
        samples = [(own.cpu(), weight.to("cpu", own.dtype)) for own, weight in self._samples]
        changes = [(own, weight) for (before, _), (own, weight) in zip(samples, samples[1:]) if not own.equal(before)]
        return self._has_average_name or any(not own.equal(weight) for own, weight in changes)

    def is_worth_saving(self) -> bool:
        tensors = list(self.tensors().values())
        if tensors and self._unchanged is not None and not _fingerprint(tensors).cpu().equal(self._unchanged.cpu()):
            self._unchanged = None
        return self._unchanged is None

    def is_worth_restoring(self) -> bool:
        return self.is_average() or not all(each.isfinite().all() for each in self.tensors().values())


def _layouts(groups: list[Group]) -> set[Shapes]:
    """The shapes that a copy may have: those of all weights, the trained ones, or all with the buffers."""
    layouts = {_shapes(group.parameters) for group in groups}
    for model in (model for group in groups for model in group.live_models()):
        state = [each for each in model.state_dict(keep_vars=True).values() if hasattr(each, "is_cpu")]
        parameters = list(model.parameters())
        floats, trained = (
            [each for each in state if each.is_floating_point()],
            [p for p in parameters if p.requires_grad],
        )
        layouts.update(map(_shapes, (state, floats, parameters, trained)))
    return layouts - {()}


def _candidates(layouts: set[Shapes]) -> list[Any]:
    torch = sys.modules["torch"]
    modules = [each for each in names.find_instances(torch.nn.Module) if "_modules" in vars(each)]
    inner = {id(child) for module in modules for child in module._modules.values()}
    found = []
    for root in (module for module in modules if id(module) not in inner):
        parameters = list(root.parameters())
        if all(map(_is_plain, parameters)) and _shapes(parameters) in layouts:
            found.append(root)
    # One tensor in a list is too common to mean anything.
    lengths, kinds = set(map(len, layouts)) - {1}, (list, dict, OrderedDict)
    of_modules = {id(holder) for module in modules for holder in (module._parameters, module._buffers)}
    for holder in gc.get_objects():
        if type(holder) in kinds and len(holder) in lengths and id(holder) not in of_modules:
            tensors = list(holder if type(holder) is list else holder.values())
            if all(map(_is_plain, tensors)) and _shapes(tensors) in layouts:
                found.append(holder)
    # Averages come first. A type with many instances is probably a snapshot, and comes last.
    counts = Counter(map(type, found))
    return sorted(found, key=lambda holder: (not _has_average_name(holder), counts[type(holder)]))


def _memory_in_training(groups: list[Group]) -> set[int]:
    tensors = []
    for group in groups:
        tensors += [*group.parameters, *(each.grad for each in group.parameters)]
        tensors += [
            value for state in group.optimizer_state().values() if isinstance(state, dict) for value in state.values()
        ]
        tensors += [each for model in group.live_models() for each in (*model.parameters(), *model.buffers())]
    return {each.data_ptr() for each in tensors if _is_plain(each)}


def _is_plain(tensor: Any) -> bool:
    """Whether it is an ordinary tensor that has its values: not sparse, sharded or lazy."""
    torch = sys.modules["torch"]
    return type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.layout is torch.strided and not tensor.is_meta


class Copies:
    def __init__(self) -> None:
        self._copies: dict[str, Copy] = {}
        # By id, all that any optimizer has trained: another fold's model has the same shapes, but is no copy.
        self._trained: weakref.WeakValueDictionary[int, Tensor] = weakref.WeakValueDictionary()
        self._due = 0.0
        self._has_lost_one = False

    def note_trained(self, groups: list[Group]) -> None:
        self._trained.update({id(each): each for group in groups for each in group.parameters})

    def forget(self) -> None:
        self._has_lost_one |= bool(self._copies)
        self._copies = {}

    def begin(self, training: events.Training) -> None:
        groups = training.groups
        self.note_trained(groups)
        if not any(group.is_sharded for group in groups):
            self.forget()
            if total_bytes(weights_of(groups).values()) > MOST_UNCHANGED_BYTES:
                self.search(groups, at_start=True)

    def release(self) -> None:
        """Frees the copies that the script no longer has."""
        for name in [name for name, copy in self._copies.items() if copy.is_dropped()]:
            del self._copies[name]
            self._has_lost_one = True

    def watch(self, _: Any) -> None:
        if self._copies:
            self.release()
            for copy in self._copies.values():
                copy.watch()

    def search(self, groups: list[Group], at_start: bool = False, is_hurried: bool = False) -> None:
        """Looks for new copies if a search is due or, unless `is_hurried`, if the script has replaced one."""
        began = time.monotonic()
        self.release()
        weights = [each for group in groups for each in group.parameters if each.requires_grad]
        if not weights or (began < self._due and (is_hurried or not self._has_lost_one)):
            return
        self._has_lost_one = False
        seen = _memory_in_training(groups)
        seen.update(tensor.data_ptr() for copy in self._copies.values() for tensor in copy.tensors().values())
        for holder in _candidates(_layouts(groups)):
            own = {
                key: each
                for key, each in _tensors_in(holder).items()
                if _is_plain(each) and each.data_ptr() not in seen
            }
            is_copy = own and not any(id(each) in self._trained or each.grad_fn for each in own.values())
            if is_copy and len(self._copies) < MOST_COPIES:
                seen.update(each.data_ptr() for each in own.values())
                name = names.distinct(names.model_name(holder), set(self._copies))
                self._copies[name] = Copy(holder, set(own), weights[-1], at_start)
        self._due = 0.0 if at_start else time.monotonic() + (time.monotonic() - began) / SHARE_OF_TIME

    def tensors(self, is_wanted: Callable[[Copy], bool]) -> dict[str, Tensor]:
        found = {}
        for name, copy in self._copies.items():
            tensors = copy.tensors()
            if not any(id(each) in self._trained for each in tensors.values()) and is_wanted(copy):
                found.update({f"copy.{name}.{names.own_name(key)}": tensor for key, tensor in tensors.items()})
        return found


copies = Copies()
subscriber = Subscriber("saving copies of the model, such as an EMA", on_retire=copies.forget)
subscriber.subscribe(events.training_described, copies.begin)
subscriber.subscribe(events.groups_changed, copies.note_trained)
subscriber.subscribe(events.before_step, copies.watch)

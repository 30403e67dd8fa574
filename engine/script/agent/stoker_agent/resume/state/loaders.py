"""A DataLoader's place in its data: how its present pass began, and how many batches it has given since.

To go back there, the pass is started again from the same random states. Without workers, only the sampler is
then advanced. With workers the batches are really loaded, since each worker's generators must get to where they were.
"""

from __future__ import annotations

import itertools
import os
import sys
import time
import weakref
from types import ModuleType
from typing import Any

from ... import resume
from ...core import patching
from ...core.agent import agent
from ...core.subscribers import Subscriber
from . import arrays, codec, generators

Pass = dict[str, Any]

WORKER_SECONDS = 2.0  # for a persistent worker to write down its state
PROGRESS_SECONDS = 0.5
MAP_STYLE = 0  # torch's _DatasetKind.Map

_numbers = itertools.count(time.time_ns())  # of passes; they must differ from those of earlier starts
_passes_in_worker = itertools.count(1)


def is_iterator(value: Any) -> bool:
    return issubclass(type(value), sys.modules["torch"].utils.data.dataloader._BaseDataLoaderIter)


def pass_of(iterator: Any) -> Pass | None:
    return vars(iterator).get("_stoker_pass")


def loader_of(iterator: Any) -> Any:
    loader = vars(iterator).get("_stoker_loader")
    return loader() if isinstance(loader, weakref.ref) else loader


def _is_torchs(owner: Any) -> bool:
    return type(owner).__module__.startswith("torch.")


def _attributes(owner: Any, with_lists: bool) -> dict[str, Any]:
    """What a pass may depend on, and change: counters, generators, and a sampler's list that it shuffles in place."""
    found: dict[str, Any] = {}
    for name, value in getattr(owner, "__dict__", {}).items():
        if generators.kind_of(type(value)):
            found[name] = generators.state_of(value)
        elif type(value) in (int, float) and not _is_torchs(owner) or name == "epoch" and type(value) is int:
            found[name] = value
        elif with_lists and type(value) is list and codec.PRIMITIVES.issuperset(map(type, value)):
            found[name] = list(value)
        elif with_lists and arrays.is_array(value) and value.ndim == 1 and "int" in str(value.dtype):
            found[name] = arrays.copy_of(value)
    return found


def _set_attributes(owner: Any, values: dict[str, Any]) -> None:
    for name, value in values.items():
        present = getattr(owner, name, None)
        if generators.kind_of(type(present)):
            generators.set_state(present, value)
        elif type(present) is list:
            present[:] = value
        elif type(present) is type(value):
            vars(owner)[name] = arrays.copy_of(value) if arrays.is_array(value) else value


def _owners(loader: Any) -> list[Any]:
    samplers = [loader.sampler, loader.batch_sampler]
    for _ in range(2):  # a batch sampler may wrap another
        samplers.append(getattr(samplers[-1], "batch_sampler", None) or getattr(samplers[-1], "sampler", None))
    return [loader.dataset, loader, *samplers]


def _beginning(loader: Any) -> dict[str, Any]:
    owners = enumerate(_owners(loader))
    attributes = [_attributes(owner, at > 1 and not _is_torchs(owner)) for at, owner in owners]
    return {"random": generators.global_states(), "attributes": attributes}


def _return_to(loader: Any, beginning: dict[str, Any]) -> None:
    for owner, values in zip(_owners(loader), beginning["attributes"]):
        _set_attributes(owner, values)
    generators.set_global_states(beginning["random"])


def _attach(iterator: Any, loader: Any, record: Pass) -> None:
    # A loader holds its persistent iterator, and a cycle would keep the workers alive.
    iterator._stoker_loader = weakref.ref(loader) if loader.persistent_workers else loader
    iterator._stoker_pass = record


def _worker_file(pid: int, name: str) -> str:
    return resume.own_path(f"workers/{os.uname().nodename}-{pid}.{name}")


def _write(path: str, value: Any) -> None:
    with open(path + ".tmp", "wb") as file:
        file.write(codec.dumps(value))
    os.replace(path + ".tmp", path)


def _read(path: str) -> Any:
    try:
        with open(path, "rb") as file:
            return codec.loads(file.read())
    except FileNotFoundError:
        return None


def _begin_pass_in_worker(_: Any, dataset: Any, *__: Any, **___: Any) -> None:
    """A persistent worker's generators live on from pass to pass. It writes them down, or takes the ones given."""
    count = next(_passes_in_worker) if sys.modules["torch"].utils.data.get_worker_info() else 0
    if count < 2:
        return
    given = _read(_worker_file(os.getpid(), "given"))
    if given:
        os.remove(_worker_file(os.getpid(), "given"))
        _set_attributes(dataset, given["attributes"])
        generators.set_global_states(given["random"])
    state = {"count": count, "random": generators.global_states(), "attributes": _attributes(dataset, False)}
    _write(_worker_file(os.getpid(), "state"), state)


def complete_pass(iterator: Any) -> Pass | None:
    """The iterator's pass, with the states of any persistent workers. None if it is not known."""
    record = pass_of(iterator)
    if not record or "creation" not in record or "workers" in record:
        return record
    deadline = time.monotonic() + WORKER_SECONDS
    while time.monotonic() < deadline:
        states = [_read(_worker_file(worker.pid, "state")) for worker in iterator._workers]
        if all(state and state["count"] == iterator._stoker_count for state in states):
            record["workers"] = states
            return record
        time.sleep(0.001)
    return None


def _create(loader: Any, iterator: Any) -> Any:
    """Gives the iterator new workers and a new pass. It stays the same object, since a loop may be holding it."""
    if iterator is None:
        iterator = loader._get_iterator()
        loader._iterator = iterator if loader.persistent_workers else None
        return iterator
    if loader.num_workers:
        iterator._shutdown_workers()
    vars(iterator).pop("_next_data", None)
    iterator.__init__(loader)
    return iterator


def restart(loader: Any, iterator: Any, record: Pass, count: int) -> Any:
    """Returns the iterator, or a new one if it is None, after `count` batches of that pass."""
    present = pass_of(iterator) if iterator is not None else None
    if not (present and present["number"] == record["number"] and iterator._num_yielded <= count):
        _return_to(loader, record.get("creation") or record["beginning"])
        iterator = _create(loader, iterator)
        iterator._stoker_count = 1 + ("creation" in record)
        if "creation" in record:
            for worker, state in zip(iterator._workers, record["workers"]):
                _write(_worker_file(worker.pid, "given"), state)
            _return_to(loader, record["beginning"])
            iterator._reset(loader)
        _attach(iterator, loader, record)
        if "first_draw" in record:
            generators.set_global_states(record["first_draw"])
    _draw(iterator, count)
    return iterator


def _draw(iterator: Any, count: int) -> None:
    due = time.monotonic() + PROGRESS_SECONDS
    while iterator._num_yielded < count:
        if iterator._num_workers or iterator._dataset_kind != MAP_STYLE:
            next(iterator)
        else:
            next(iterator._sampler_iter)
            iterator._num_yielded += 1
        if time.monotonic() > due:
            due = time.monotonic() + PROGRESS_SECONDS
            agent.send({"resuming": f"batch {iterator._num_yielded} of {count}"})


def _note_first_draw(iterator: Any, record: Pass, subscriber: Subscriber) -> None:
    """Without workers, the sampler draws its seed only when the first batch is asked for."""
    own: Any = weakref.ref(iterator)

    def note() -> None:
        del vars(own())["_next_data"]
        record["first_draw"] = generators.global_states()

    iterator._next_data = patching.surround(lambda: type(own())._next_data(own()), note, subscriber=subscriber)


def install(torch: ModuleType, subscriber: Subscriber) -> None:
    beginnings: list[dict[str, Any]] = []

    def before(loader: Any) -> None:
        beginnings.append(_beginning(loader))

    def after(iterator: Any, loader: Any) -> None:
        record = {"number": next(_numbers), "beginning": beginnings.pop()}
        if not is_iterator(iterator):
            return
        earlier = pass_of(iterator)
        if earlier:
            record["creation"] = earlier.get("creation", earlier["beginning"])
        iterator._stoker_count = iterator._stoker_count + 1 if earlier else 1
        _attach(iterator, loader, record)
        if not loader.num_workers:
            _note_first_draw(iterator, record, subscriber)

    data = torch.utils.data
    patching.wrap(data.DataLoader, "__iter__", before, after, subscriber)
    patching.wrap(data._DatasetKind, "create_fetcher", _begin_pass_in_worker, subscriber=subscriber)

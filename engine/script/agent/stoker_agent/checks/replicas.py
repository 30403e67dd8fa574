"""Checks of what ranks, or a DataLoader's workers, do alike and differently."""

from __future__ import annotations

import os
import sys
import time
import zlib
from collections.abc import Generator, Iterator
from typing import Any

from .. import lines
from ..core import events, fetch, patching
from ..core.agent import agent
from ..distributed import exchange
from ..pytorch import names
from ..pytorch.groups import Group
from ..resume.state import codec, generators, walk
from . import OPENING, Finding, NotChecked, Watch, check, skip, spaced_values, subscriber_for, torch
from .seen import calls, made

BATCHES = 3
WAIT_SECONDS = 0.5
SAMPLE_SIZE = 4096
OTHER_SYNCING = (
    r"all_reduce|reduce_scatter|all_gather|broadcast\(|\.i?(send|recv)\("
    r"|[aA]verag\w*(_param|_model|Model|_grad)|local_?sgd|LocalSGD"
)


def _fingerprint(value: Any) -> int:
    """Of the tensors in a batch. It is 0 if they do not vary, since such batches are alike by nature."""
    tensors = [
        each
        for each in calls.tensors_in(value)
        if type(each) in (torch().Tensor, torch().nn.Parameter) and each.layout is torch().strided
    ]
    samples = [spaced_values(each, SAMPLE_SIZE).cpu() for each in tensors if each.numel()]
    if not any(len(each.unique()) > 4 for each in samples if not each.is_complex()):
        return 0
    return zlib.crc32(b"".join(map(fetch.to_bytes, samples))) or 1


def _gathered(topic: str, value: Any) -> Generator[Any, Any, list[Any] | None]:
    """On rank 0, the values of all ranks, once they have come. On the others, None."""
    exchange.put_for_ranks(topic, agent.rank, value)
    patience = time.monotonic() + WAIT_SECONDS  # ranks that do not synchronise may be many updates apart
    updates_left = 0 if agent.rank else OPENING
    while updates_left:
        values = [exchange.get_from_rank(topic, rank) for rank in range(agent.ranks)]
        if None not in values:
            return values
        if time.monotonic() < patience:
            time.sleep(0.002)
        else:
            updates_left -= 1
            yield events.after_step
    return None


def _generators_of(dataset: Any) -> Iterator[tuple[str, Any]]:
    """Those that a data set, its transforms or the script's global variables hold."""
    holders = [dataset, *(walk.user_modules().values())]
    for holder in holders:  # it grows meanwhile
        is_list = isinstance(holder, (list, tuple))
        for name, held in enumerate(holder[:16]) if is_list else list(getattr(holder, "__dict__", {}).items()):
            if generators.kind_of(type(held)):
                yield str(name), held
            elif (
                len(holders) < 200
                and not isinstance(holder, type(sys))
                and (is_list or "transform" in str(name) or "data" in str(name) or "aug" in str(name))
            ):
                holders += [held] if hasattr(held, "__dict__") or isinstance(held, list) else []


def _states_of(dataset: Any) -> dict[str, int]:
    states = {f"the global generator of {name}": state for name, state in generators.global_states().items()}
    states.update({name: generators.state_of(each) for name, each in _generators_of(dataset)})
    return {name: zlib.crc32(codec.dumps(state)) for name, state in states.items()}


def _watch_first_fetch(fetcher: Any, _: Any, dataset: Any, *__: Any, **___: Any) -> None:
    """In a worker: tells its parent the states from which the generators made its first batch."""
    worker = torch().utils.data.get_worker_info()
    if worker is None or worker.id > 1 or worker.num_workers < 2 or fetcher is None:
        return
    topic, before = f"worker-{os.getppid()}-{worker.seed - worker.id}", _states_of(dataset)

    def after(batch: Any, *_: Any) -> None:
        del fetcher.fetch
        used = {name: state for name, state in _states_of(dataset).items() if before.get(name, state) != state}
        exchange.put(topic, worker.id, {name: before[name] for name in used})

    fetcher.fetch = patching.surround(fetcher.fetch, after=after, subscriber=_subscriber)


_subscriber = subscriber_for("comparing the workers")
patching.wrap(torch().utils.data._DatasetKind, "create_fetcher", after=_watch_first_fetch, subscriber=_subscriber)


def _repeats_of_workers(iterator: Any, batches: list[int]) -> Finding | None:
    dataset = iterator._dataset
    if isinstance(dataset, torch().utils.data.IterableDataset) and batches[0] and batches[0] == batches[1]:
        code = getattr(type(dataset).__iter__, "__code__", None)
        return Finding(
            "Each worker of the DataLoader gives the same rows, so every batch comes several times.",
            f"The first batches of two of its {iterator._num_workers} workers were the same.",
            "Split the rows by torch.utils.data.get_worker_info() in __iter__.",
            lines.Line(code.co_filename, code.co_firstlineno)
            if code and lines.is_users(code.co_filename)
            else made.line_of(dataset),
            explains=("overfitting",),
        )
    first, second = (exchange.get(f"worker-{os.getpid()}-{iterator._base_seed}", number) or {} for number in (0, 1))
    name = next((name for name, state in first.items() if second.get(name) == state), None)
    if name is None or isinstance(dataset, torch().utils.data.IterableDataset):
        return None
    line = lines.first(r"worker_init_fn\s*=" if name.startswith("the global") else rf"\b{name}\s*=[^=]")
    return Finding(
        "Each worker of the DataLoader draws the same random numbers, so the augmentation repeats.",
        f"Two workers made their first batches from the same state of {name}.",
        "Seed it in each worker from torch.utils.data.get_worker_info().seed.",
        line or made.line_of(dataset),
        explains=("overfitting",),
    )


def _has_replicas() -> bool:
    """Under tensor or pipeline parallelism, ranks are meant to read the same rows."""
    return bool(names.find_instances(torch().nn.parallel.DistributedDataParallel))


@check("repeated-data")
def repeated_data() -> Watch:
    by_iterator: dict[int, list[int]] = {}
    inputs: list[int] = []
    iterator, latest, line = None, 0, None
    while len(inputs) < BATCHES + 1:
        record = yield events.batch, calls.beginning, events.after_backward
        if isinstance(record, events.Batch):
            iterator, batches = record.iterator, by_iterator.setdefault(id(record.iterator), [])
            latest = _fingerprint(record.value) if len(batches) < 2 * BATCHES else 0
            batches.append(latest)
        elif record is None:
            inputs.append(latest)
            latest = 0
        elif record.has_grad and iterator is None and not latest:
            latest, line = _fingerprint(record.inputs()), lines.user_line()
    batches = by_iterator.get(id(iterator), [])
    if (
        iterator is not None
        and iterator._num_workers > 1
        and len(batches) > 1
        and (finding := _repeats_of_workers(iterator, batches))
    ):
        return finding
    line = line if iterator is None else made.line_of(iterator._dataset)
    iterator = record = None
    yield events.after_step
    values = (yield from _gathered("batches", inputs)) if agent.ranks > 1 else None
    if values and all(inputs) and len(set(inputs)) > 1 and values[1] == inputs and _has_replicas():
        return Finding(
            "Every rank trains on the same rows, so the extra ranks add nothing.",
            f"Ranks 0 and 1 had the same first {len(inputs)} batches.",
            "Give the DataLoader a DistributedSampler, or give each rank its own rows or seed.",
            line,
            explains=(),
        )
    return None


@check("replicas-differ", for_each_optimizer=True)
def replicas_differ(group: Group) -> Watch:
    """Without DistributedDataParallel, the ranks may be meant to differ, unless they share out one data set."""
    if agent.ranks == 1 or group is not agent.groups()[0]:
        return None
    call = yield calls.ended, events.after_step
    while not isinstance(call, calls.Call) and group.updates < BATCHES:
        call = yield calls.ended, events.after_step
    is_past_wrapper = isinstance(call, calls.Call) and calls.unwrapped(call.module) is call.module
    line, call, sums = lines.user_line(), None, []
    for _ in range(2):
        yield from skip(events.after_step, BATCHES)
        sums.append(_fingerprint(group.parameters[:4] + group.parameters[-4:]))
    values = yield from _gathered("weights", {"shapes": repr([each.shape for each in group.parameters]), "sums": sums})
    if not values:
        return None if agent.rank else NotChecked("the other ranks did not answer")
    differ = [
        each for each in values if each["shapes"] == values[0]["shapes"] and all(map(int.__ne__, each["sums"], sums))
    ]
    has_wrapper = _has_replicas()
    is_meant = lines.search(OTHER_SYNCING) if not has_wrapper else lines.search(r"local_?sgd|LocalSGD|[aA]verager")
    if not differ or is_meant or not (has_wrapper or lines.search("DistributedSampler")):
        return None
    return Finding(
        "The ranks' weights have drifted apart, so each trains a model of its own.",
        f"After {group.updates} updates, {len(differ)} of the other ranks had other weights than rank 0.",
        "Call the DistributedDataParallel wrapper, and not the module inside it."
        if has_wrapper and is_past_wrapper
        else "Make sure that every update synchronises its gradients, and is the same on all ranks."
        if has_wrapper
        else "Wrap the model in DistributedDataParallel.",
        line if is_past_wrapper else lines.first(r"no_sync\(") or lines.user_line(),
    )

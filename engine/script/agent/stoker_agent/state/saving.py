"""Saving and loading checkpoints for the host, and offering it the last weights when a training ends or fails.

The other modules of this package are called under their own guards, so that a fault there costs no checkpoint.
"""

from __future__ import annotations

import json
import sys
import time
import weakref
from collections.abc import Callable
from typing import Any

from ..core import barrier, events, tracebacks, writes
from ..core.agent import agent
from ..core.link import Message
from ..core.subscribers import Subscriber
from ..distributed import joining, shard_files
from ..pytorch.groups import Group, Tensor
from . import checkpoints
from .buffers import buffers
from .buffers import subscriber as buffers_guard
from .copies import Copy, copies
from .copies import subscriber as copies_guard
from .validations import saving_budget, validations
from .validations import subscriber as validations_guard

# When the script frees a smaller model, its weights are held until the script ends or trains another.
# A larger one is saved at once, since the script may need the memory.
MOST_HELD_BYTES = 256 << 20
# How long the host may take to answer the offer of the last weights.
ANSWER_SECONDS = 30.0


def _live_groups() -> list[Group]:
    return [group for group in agent.groups() if group.optimizer()]


def _copied_tensors(is_wanted: Callable[[Copy], bool]) -> dict[str, Tensor]:
    return copies_guard.run(copies.tensors, is_wanted) or {}


def _save_state(folder: str, details: Message, tensors: dict[str, Tensor]) -> bool:
    """A full disk fails this save. Any other fault retires the keeper, and the weights are saved all the same."""
    from ..resume.keeper import keeper, subscriber

    try:
        return not subscriber.is_retired and keeper.save(folder, details, tensors)
    except Exception as fault:
        if isinstance(fault, OSError) or tracebacks.is_scripts(fault):
            raise
        subscriber.retire(tracebacks.describe(fault))
        return False


class Saving:
    def __init__(self) -> None:
        self._group_count = 0
        self._held: dict[str, Tensor] = {}  # the weights, which may outlive their model and optimizer
        self._finalizer: weakref.finalize[Any, Any] | None = None
        self._has_offered_last = False
        self._about_models: dict[str, str] = {}  # for `stoker export`
        self._budget = saving_budget()

    def follow(self, groups: list[Group]) -> None:
        models = [model for group in groups for model in group.live_models()]
        self._group_count = len(groups)
        self._has_offered_last = False
        if self._finalizer:
            self._finalizer.detach()
        self._held = {} if any(group.is_sharded for group in groups) else checkpoints.weights_of(groups)
        if self._held:
            self._about_models = checkpoints.describe_models(groups, self._held)
            owner = models[0] if models else groups[0].optimizer()
            self._finalizer = weakref.finalize(owner, subscriber.run, self._on_freed)
            self._finalizer.atexit = False

    def begin(self, training: events.Training) -> None:
        """Tells the host a checkpoint's size, supposing that the optimizer keeps two moments for each weight."""
        self.follow(training.groups)
        trained = (each for group in training.groups for each in group.parameters if each.requires_grad)
        if any(group.is_sharded for group in training.groups):
            pieces = (piece for group in training.groups for piece in group.pieces())
            training.about["bytes"] = 4 * sum(piece.size * piece.parameter.element_size() for piece in pieces)
        elif self._held:
            training.about["bytes"] = checkpoints.total_bytes(self._held.values()) + 2 * checkpoints.total_bytes(
                trained
            )

    def release(self) -> None:
        self._held = {}

    def _on_freed(self) -> None:
        """The garbage collector may call this at any time, on any thread."""
        if not barrier.can_offer() or checkpoints.total_bytes(self._held.values()) <= MOST_HELD_BYTES:
            return
        if self._budget.has_time():
            began = time.monotonic()
            self.offer_last(has_failed=False)
            self._budget.spent += time.monotonic() - began
        self.release()
        buffers.follow([])
        copies.forget()

    def offer_last(self, has_failed: bool) -> None:
        """After a failure the optimizer's state is saved too, since the training may be taken up again.

        Any rank that fails offers its replica, because its launcher is about to kill rank 0.
        """
        if self._has_offered_last or not (self._held and (agent.rank == 0 or has_failed)):
            return
        self._has_offered_last = True
        validations_guard.run(validations.at_end)
        lost_hosts = agent.lost_hosts
        if not barrier.offer("last", ANSWER_SECONDS, weights_only=not has_failed) and lost_hosts != agent.lost_hosts:
            barrier.offer("last", ANSWER_SECONDS, weights_only=not has_failed)

    def note_update(self, _: Any) -> None:
        self._has_offered_last = False

    def _weights(self, groups: list[Group], details: Message) -> dict[str, Tensor]:
        """`details` are those of the barrier that this rank is at."""
        is_whole = len(groups) == self._group_count and all(len(g.live_models()) == len(g.models) for g in groups)
        if "offer" in details and self._held and not is_whole:
            held = buffers_guard.run(buffers.present, self._held) or self._held
            return {**held, **_copied_tensors(Copy.is_worth_saving)}
        copies_guard.run(copies.search, groups, is_hurried=details.get("offer") == "validated")
        weights = {**checkpoints.weights_of(groups), **_copied_tensors(Copy.is_worth_saving)}
        remembered = buffers_guard.run(buffers.remembered) if details.get("mid_update") else None
        earlier = {id(present): values for present, values in remembered or ()}
        return {name: earlier.get(id(tensor), tensor) for name, tensor in weights.items()}

    def _save_shards(self, request: Message, groups: list[Group], details: Message) -> bool:
        """The collectives come first, so that a rank that cannot write leaves no other rank waiting."""
        weights, about_models = shard_files.full_weights(groups)
        shard_files.save(shard_files.folder_of(request["path"]), groups)
        if not agent.rank:
            checkpoints.save(
                request["path"], checkpoints.contents_of(weights, [], {"step": str(agent.step), **about_models})
            )
        return "folder" in request and _save_state(request["folder"], details, {})

    def save(self, request: Message) -> Message:
        """The request's "folder" is for the loop's state. Returns whether that has been written."""
        folder, details, groups = request.get("folder"), agent.barrier or {}, _live_groups()
        if any(group.is_sharded for group in groups):
            return {"resumable": writes.unheard(self._save_shards, request, groups, details)}
        if folder and agent.loop.has_callback:
            agent.loop.save(folder)
            if agent.ranks > 1:
                sys.modules["torch"].distributed.barrier()
        is_writer = not agent.rank or "offer" in details
        is_plain = folder and not agent.loop.name
        if not (is_writer or is_plain):
            return {"resumable": agent.loop.has_callback}
        metadata = {"step": str(agent.step), "best": json.dumps(agent.loop.best_so_far()), **self._about_models}
        weights = self._weights(groups, details) if is_writer else checkpoints.weights_of(groups)
        contents = checkpoints.contents_of(weights, [] if details.get("weights_only") else groups, metadata)
        if is_writer:
            writes.unheard(checkpoints.save, request["path"], contents)
        if not is_plain:
            return {"resumable": bool(folder) and agent.loop.has_callback}
        return {"resumable": writes.unheard(_save_state, folder, details, contents.tensors)}

    def load(self, request: Message) -> Message:
        groups = _live_groups()
        if joining.obstacles.no_folder:
            raise RuntimeError(joining.obstacles.no_folder)
        if any(group.is_sharded for group in groups):
            shard_files.load(shard_files.folder_of(request["path"]), groups)
            buffers_guard.run(buffers.remember)
            return {}
        copies_guard.run(copies.search, groups)
        metadata = checkpoints.load(request["path"], groups, _copied_tensors(Copy.is_worth_restoring))
        buffers_guard.run(buffers.remember)
        return {"lost_best": not agent.loop.restore_best(json.loads(metadata.get("best", "null")))}


saving = Saving()
subscriber = Subscriber("saving the last weights", on_retire=saving.release)
subscriber.subscribe(events.training_described, saving.begin)
subscriber.subscribe(events.groups_changed, saving.follow)
subscriber.subscribe(events.after_step, saving.note_update)
subscriber.subscribe(events.training_ended, saving.offer_last)

"""The events of a training script. Hooks emit them, and subscribers (see subscribers.py) handle them.

Each event carries one record, which is named in the list at the end of this file.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

if TYPE_CHECKING:
    from ..pytorch.groups import Group
    from ..pytorch.updates import Step
    from .link import Message
    from .subscribers import Subscriber

Record = TypeVar("Record")


class Event(Generic[Record]):
    def __init__(self) -> None:
        # A tuple, so that a handler can subscribe or unsubscribe while the event is being emitted.
        self._handlers: tuple[tuple[Subscriber, Callable[[Record], object]], ...] = ()
        # An event whose hook is costly has this, to install the hook (True) only while someone listens.
        self.switch: Callable[[bool], None] | None = None

    def subscribe(self, subscriber: Subscriber, handler: Callable[[Record], object], is_first: bool = False) -> None:
        pair = (subscriber, handler)
        self._handlers = (pair, *self._handlers) if is_first else (*self._handlers, pair)
        if self.switch and len(self._handlers) == 1:
            self.switch(True)

    def unsubscribe(self, handler: Callable[[Record], object]) -> None:
        self._handlers = tuple(pair for pair in self._handlers if pair[1] != handler)
        if self.switch and not self._handlers:
            self.switch(False)

    def is_wanted(self) -> bool:
        return bool(self._handlers)

    def emit(self, record: Record) -> None:
        for subscriber, handler in self._handlers:
            subscriber.run(handler, record)


class Batch(NamedTuple):
    iterator: Any
    value: Any  # what the DataLoader gave the script


class Forward(NamedTuple):
    module: Any
    inputs: tuple[Any, ...]  # the positional ones
    output: Any


class Backward(NamedTuple):
    """The arguments of torch.autograd.backward."""

    tensors: Any
    gradients: Any
    inputs: Any


class Clip(NamedTuple):
    """A call that clipped gradients by their norm."""

    parameters: list[Any]
    max_norm: Any
    total_norm: Any  # before clipping
    is_euclidean: bool
    is_global: bool = False  # FSDP's own method has summed the norm over the ranks


class Mode(NamedTuple):
    module: Any
    training: bool
    was_training: bool


class Training(NamedTuple):
    groups: list[Group]
    about: Message  # the description that the host is about to get; a subscriber may add to it


# The script is about to wait for a DataLoader (True), or has its iterator or its batch (False).
loading: Event[bool] = Event()
# The same around the writing of a checkpoint, the script's own or Stoker's.
saving: Event[bool] = Event()
# The same around a wait for the host.
waiting: Event[bool] = Event()
# A DataLoader has produced a batch.
batch: Event[Batch] = Event()
# A DataLoader's iterator has no more.
loader_ended: Event[Any] = Event()
# The update that has just been made is the last of its epoch, going by the script's own loops.
epoch_ended: Event[None] = Event()
# The script is about to compile a model, or a function of its own.
compiling: Event[None] = Event()
# Any module has finished its forward pass. It ends for good once the script calls torch.compile.
forward: Event[Forward] = Event()
# Around a backward pass. The passes that run inside another, as in activation checkpointing, emit nothing.
before_backward: Event[Backward] = Event()
after_backward: Event[None] = Event()
# A CUDA graph has made a backward pass, in place of those two. The tensors have no autograd graph.
replayed_backward: Event[Backward] = Event()
# The script calls zero_grad on this optimizer or module.
zero_grad: Event[Any] = Event()
# An enabled GradScaler, which is the record, has scaled a loss.
loss_scaled: Event[Any] = Event()
clipped: Event[Clip] = Event()
# The same for clipping by value, which gives no norm.
clamped: Event[Clip] = Event()
# Only for a sharded gradient, just before the next event: `step.own_square` is about to be summed over the ranks.
before_summing: Event[Step] = Event()
# The gradient is complete, and the weights have not moved yet.
before_step: Event[Step] = Event()
# The weights have moved, unless the update was skipped, and agent.step counts the update.
after_step: Event[Step] = Event()
# In a plain loop, every optimizer has made its step, and a barrier may follow. The record is the last step.
round_ended: Event[Step] = Event()
# The agent has done all that follows a step, and the script goes on.
step_returning: Event[None] = Event()
# In any kind of loop: an update is over, and the loop could be saved or validated now.
between_updates: Event[None] = Event()
# A resumed script's state has been put back, so whatever its run-up did no longer counts.
restored: Event[None] = Event()
# The host has had this group's gradient dropped, so that its update moves nothing.
step_skipped: Event[Group] = Event()
# The script has called train() or eval() on a module. Its children emit nothing.
mode_set: Event[Mode] = Event()
# The script is about to call load_state_dict on this module.
before_loading: Event[Any] = Event()
optimizer_made: Event[Any] = Event()
# The script has written this text to standard output or standard error. It starts with the training, on rank 0.
printed: Event[str] = Event()
# The script has given metrics with these names to a logger.
metrics_logged: Event[list[str]] = Event()

# A training is the life of one model under its optimizers; each fold of a cross-validation is one.
# These three come in this order as it begins: before the last training is replaced, before the host
# hears of the new one, and after the host has sent the run's settings.
before_training: Event[None] = Event()
training_described: Event[Training] = Event()
training_began: Event[None] = Event()
# The training has gained an optimizer or parameters. The record is all of its groups.
groups_changed: Event[list[Group]] = Event()
# The weights are final, or are about to be replaced by the best ones. The record says whether the script has failed.
training_ended: Event[bool] = Event()
# This exception has ended the script. Its last weights have been saved, and the process is about to exit.
crashed: Event[Exception] = Event()

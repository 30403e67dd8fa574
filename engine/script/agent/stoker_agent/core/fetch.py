"""Reading tensors for the host without making the script wait for its device.

A message whose tensors are on the CPU goes at once. Those of a GPU are gathered for a few updates,
copied in one piece without waiting, and sent by the first hook that finds the copy done.
"""

from __future__ import annotations

import base64
import math
import sys
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from .link import Message

BATCH_SECONDS = 0.2
# After an update that has taken this long, the script waits for the copy, for at most this share of the update's time.
SLOW_SECONDS, WAITING_SHARE = 1.0, 0.01

# Where a tensor stands in a message: a dictionary and its key.
Place = tuple[Message, str]


def is_deferred(tensor: Any) -> bool:
    """Whether reading the tensor would wait for a device."""
    return not tensor.is_cpu


def start_copy(tensor: Any) -> tuple[Any, Any]:
    """Returns the copy on the CPU, and an event that says when it is complete, or None if it is."""
    torch = sys.modules["torch"]
    if not tensor.is_cuda:
        return tensor.cpu(), None
    copy, event = tensor.to("cpu", non_blocking=True), torch.cuda.Event()
    event.record(torch.cuda.current_stream(tensor.device))
    return copy, event


def to_bytes(tensor: Any) -> bytearray:
    torch = sys.modules["torch"]
    data = bytearray(tensor.numel() * tensor.element_size())
    if data:
        torch.frombuffer(data, dtype=tensor.dtype).copy_(tensor.detach().reshape(-1))
    return data


def _plain(tensor: Any) -> float | str:
    """A number or, for a vector, its 32-bit floats in base 64."""
    return base64.b64encode(to_bytes(tensor)).decode() if tensor.dim() else tensor.item()


class Fetcher:
    def __init__(self, send: Callable[[Message], None]) -> None:
        self._send = send
        self._messages: list[Message] = []
        self._places: list[Place] = []
        self._started_at = self._submitted_at = time.monotonic()
        self._copying: deque[tuple[list[Message], list[Place], Any, Any]] = deque()

    def put(self, part: Message, key: str, value: Any) -> None:
        """Sets `part[key]` to a number or a tensor. `part` is, or is inside, a message that is yet to be submitted."""
        if not hasattr(value, "is_cpu"):
            part[key] = float(value)
        elif is_deferred(value):
            part[key] = value.detach().float().clone()
            self._places.append((part, key))
        else:
            part[key] = _plain(value)

    def submit(self, message: Message) -> None:
        """Sends the message once its tensors, and those of all earlier messages, have been read."""
        if not (self._places or self._copying or self._messages):
            self._deliver([message])
            return
        self._messages.append(message)
        now = time.monotonic()
        seconds, self._submitted_at = now - self._submitted_at, now
        self.poll()
        while self._copying and seconds >= SLOW_SECONDS and time.monotonic() < now + WAITING_SHARE * seconds:
            time.sleep(0.001)
            self._collect(wait=False)

    def poll(self) -> None:
        """Starts a copy if one is due, and sends what has arrived. Call it between updates, or after `submit`."""
        if self._messages and time.monotonic() - self._started_at >= BATCH_SECONDS:
            self._start()
        self._collect(wait=False)

    def flush(self) -> None:
        self._start()
        self._collect(wait=True)

    def _start(self) -> None:
        copy = event = None
        if self._places:
            tensors = [part[key].reshape(-1) for part, key in self._places]
            joined = sys.modules["torch"].cat([tensor.to(tensors[0].device, non_blocking=True) for tensor in tensors])
            copy, event = start_copy(joined)
        if self._messages or self._places:
            self._copying.append((self._messages, self._places, copy, event))
        self._messages, self._places, self._started_at = [], [], time.monotonic()

    def _collect(self, wait: bool) -> None:
        while self._copying:
            messages, places, copy, event = self._copying[0]
            if event is not None and wait:
                event.synchronize()
            if event is not None and not event.query():
                return
            self._copying.popleft()
            at = 0
            for part, key in places:
                count = part[key].numel()
                part[key] = _plain(copy[at : at + count] if part[key].dim() else copy[at])
                at += count
            self._deliver(messages)

    def _deliver(self, messages: list[Message]) -> None:
        for message in messages:
            # Under a GradScaler, a gradient that overflows is routine.
            if message.get("guard") == "scaler" and not math.isfinite(message.get("norm", 0.0)):
                del message["norm"]
            self._send(message)

"""Tells the host what holds the script's memory, for the finding `out-of-memory`.

The kernel's killer gives no warning. So the host is told beforehand: at the first updates, and just before the
model gets a batch that is larger than any so far. engine/script/watch/out_of_memory.c reads the message.
"""

from __future__ import annotations

import os
import re
import sys
import time
import traceback
import weakref
from collections import Counter
from collections.abc import Iterable
from typing import Any

from .. import lines
from ..checks.seen import calls
from ..core import events, writes
from ..core.agent import agent
from ..core.link import Message
from ..core.subscribers import Subscriber
from ..pytorch.groups import Tensor
from ..pytorch.updates import updates

MOST_SHAPES, SAMPLED_EVERY = 256, 8  # updates
REPORT_SECONDS = 2.0  # for a GPU's memory
OUT_OF_MEMORY = re.compile(r"(?i)out of memory|can't allocate memory|cannot allocate memory|not enough memory")
SIZE = re.compile(r"(?i)allocate (\d+(?:\.\d+)?) ?(bytes|[KMGT]iB)")
UNITS = {"bytes": 1, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40}


def _bytes_of(tensors: Iterable[Any]) -> int:
    own = {id(each): getattr(each, "_local_tensor", each) for each in tensors if hasattr(each, "is_cpu")}
    return sum(each.numel() * each.element_size() for each in own.values() if not each.is_sparse)


def _resident_bytes() -> int:
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGESIZE")


class Memory:
    def __init__(self) -> None:
        self._shapes: Counter[tuple[int, ...]] = Counter()  # of the updates so far
        self._shape: tuple[int, ...] = ()  # of the latest call
        self._largest = self._fitted = 0  # values in a batch: the most that was tried, and that came to a step
        self._largest_shape: tuple[int, ...] = ()
        self._fitted_shape: tuple[int, ...] = ()
        self._model: Any = lambda: None
        self._is_needless_graph = False  # the latest call was in eval mode, and yet had a gradient
        self._first_bytes = 0  # that were in use before the first call
        self._reported_at = 0.0

    def _weights(self) -> list[Tensor]:
        models = [self._model(), *(model for group in agent.groups() for model in group.live_models())]
        return [each for model in models if model is not None for each in model.parameters()]

    def _facts(self, line: lines.Line | None) -> Message:
        weights, cuda = self._weights(), sys.modules["torch"].cuda
        states = [state for optimizer in updates.optimizers() for state in optimizer.state.values()]
        is_on_gpu = bool(weights) and weights[0].is_cuda
        held = cuda.memory_allocated() if is_on_gpu else writes.unheard(_resident_bytes)
        self._first_bytes = self._first_bytes or held
        return {
            "step": agent.step,
            "weights": _bytes_of(weights),
            "gradients": _bytes_of(each for each in weights if each.requires_grad),
            "optimizer": _bytes_of(each for state in states if isinstance(state, dict) for each in state.values()),
            "first": self._first_bytes,
            "held": held,
            "is_on_gpu": is_on_gpu,
            "total": cuda.get_device_properties(weights[0].device).total_memory if is_on_gpu else None,
            "shape": self._shape,
            "usual_shape": self._shapes.most_common(1)[0][0] if self._shapes else (),
            "fitted_shape": self._fitted_shape,
            "validates_with_gradient": self._is_needless_graph,
            **lines.describe(line),
        }

    def begin_call(self, call: calls.Call) -> None:
        first = call.args[0] if call.args else None
        first = first if hasattr(first, "is_nested") else next(calls.tensors_in(call.args or call.kwargs), None)
        if first is None or first.is_nested:
            return
        shape, self._is_needless_graph = first.shape, call.has_grad and not call.module.training
        if shape == self._shape:
            return
        self._shape = shape
        if first.numel() > self._largest or self._model() is None:
            self._model = weakref.ref(call.module)
            self._largest, self._largest_shape = first.numel(), first.shape
            agent.send({"memory": self._facts(lines.user_line()), "is_largest": True})

    def end_step(self, _: Any) -> None:
        if agent.step % SAMPLED_EVERY and agent.step > SAMPLED_EVERY and self._fitted == self._largest:
            return
        if len(self._shapes) < MOST_SHAPES or self._shape in self._shapes:
            self._shapes[self._shape] += 1
        is_news = self._fitted < self._largest or agent.step & (agent.step - 1) == 0
        self._fitted, self._fitted_shape = self._largest, self._largest_shape
        is_on_gpu = agent.about is not None and agent.about["device"].startswith("cuda")
        if is_news or (is_on_gpu and time.monotonic() - self._reported_at > REPORT_SECONDS):
            self._reported_at = time.monotonic()
            agent.send({"memory": self._facts(None)})

    def note_crash(self, error: Exception) -> None:
        text = str(error)
        if not (isinstance(error, MemoryError) or OUT_OF_MEMORY.search(text)):
            return
        steps = traceback.walk_tb(error.__traceback__)
        own = [lines.Line(frame.f_code.co_filename, number) for frame, number in steps]
        facts = self._facts(next((each for each in reversed(own) if lines.is_users(each.file)), None))
        wanted = SIZE.search(text)
        facts["wanted"] = float(wanted[1]) * UNITS[wanted[2].lower()] if wanted else 0
        facts["is_on_gpu"] = facts["is_on_gpu"] and "CUDA" in text
        agent.send({"memory": facts, "has_run_out": True})


memory = Memory()
subscriber = Subscriber("measuring the memory")
subscriber.subscribe(calls.beginning, memory.begin_call)
subscriber.subscribe(events.after_step, memory.end_step)
subscriber.subscribe(events.crashed, memory.note_crash)

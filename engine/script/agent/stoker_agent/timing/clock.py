"""A stopwatch that is always in one phase.

A GPU runs behind the script, so the script's own clock would charge its work to whichever line waits for it. There, the
stamps are CUDA events, which are read only once the GPU has passed them.
"""

from __future__ import annotations

import enum
from time import perf_counter
from typing import Any


class Phase(enum.IntEnum):
    """The first eight are those of engine/run/time_shares.h, in its order."""

    DATA = 0
    FORWARD = 1
    BACKWARD = 2
    OPTIMIZER = 3
    VALIDATION = 4
    SAVING = 5
    OTHER = 6
    WAITING = 7  # in a collective that the script calls itself
    # No hook tells what the script does in these two gaps: see gaps.py.
    BEFORE_FORWARD = 8
    AFTER_FORWARD = 9
    PAUSED = 10


# The heartbeat is a count, with one of these in its low bits: see engine/script/watch/stuck.c.
IN_GAP, IN_UPDATE, MAY_TAKE_LONG = 0, 1, 2
BEAT = 4
_KINDS = (IN_UPDATE,) * 4 + (MAY_TAKE_LONG,) * 2 + (IN_GAP,) * 5  # by phase


class DeviceStamps:
    """Stamps on the timeline of a GPU."""

    def __init__(self, cuda: Any) -> None:
        self._cuda = cuda
        self._spare: list[Any] = []

    def now(self) -> Any:
        """None while a CUDA graph is being captured, which must not get our events."""
        if self._cuda.is_current_stream_capturing():
            return None
        event = self._spare.pop() if self._spare else self._cuda.Event(enable_timing=True)
        event.record()
        return event

    def lengths(self, stamps: list[Any]) -> list[float]:
        """The seconds between the stamps, as far as the GPU has come. It never waits."""
        passed = next((place for place, each in enumerate(stamps) if not each.query()), len(stamps))
        lengths = [max(0.0, a.elapsed_time(b) / 1000) for a, b in zip(stamps, stamps[1:passed])]
        self._spare += stamps[: len(lengths)]
        return lengths


class Clock:
    def __init__(self) -> None:
        self.phase = Phase.BEFORE_FORWARD
        self.is_validating = False
        self.is_new_pass = False  # a DataLoader has begun a pass, and has given no batch yet
        self._is_running = False
        self._phases: list[Phase] = []
        self._stamps: list[Any] = []  # at which each of those began
        self._settled = 0  # how many of them can no longer be renamed
        self._device: DeviceStamps | None = None
        self._now: Any = perf_counter
        self._heartbeat: Any = [0]
        self._beats = 0

    def start(self, heartbeat: Any, device: DeviceStamps | None) -> None:
        self._heartbeat, self._device, self._now = heartbeat, device, device.now if device else perf_counter
        self._phases, self._stamps, self._settled, self._is_running = [], [], 0, True

    def shown_phase(self) -> Phase:
        """Loading a validation's data counts as validation."""
        return Phase.VALIDATION if self.is_validating and self.phase is Phase.DATA else self.phase

    def enter(self, phase: Phase, settles: bool = False) -> None:
        """With `settles`, the phases before this one can no longer be renamed."""
        self.phase = phase
        self._beats += BEAT
        self._heartbeat[0] = self._beats | (MAY_TAKE_LONG if self.is_validating or self.is_new_pass else _KINDS[phase])
        if self._is_running and (stamp := self._now()) is not None:
            if settles:
                self._settled = len(self._phases)
            self._phases.append(phase)
            self._stamps.append(stamp)

    def rename(self, old: Phase, new: Phase) -> None:
        """Whom a batch was for shows only when the script uses it."""
        for place in range(self._settled, len(self._phases)):
            if self._phases[place] is old:
                self._phases[place] = new

    def unread(self) -> int:
        return len(self._phases)

    def read(self) -> list[tuple[Phase, float]]:
        """Takes the settled phases, each with its seconds."""
        stamps = self._stamps[: self._settled + 1]
        lengths = self._device.lengths(stamps) if self._device else [b - a for a, b in zip(stamps, stamps[1:])]
        spans = list(zip(self._phases, lengths))
        del self._phases[: len(spans)], self._stamps[: len(spans)]
        self._settled -= len(spans)
        return spans


clock = Clock()

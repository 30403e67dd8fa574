"""Shares out the gaps: the time before a model's call and after it, which no hook explains.

Most scripts spend little there. One that makes its batches by hand, or has no modules, may spend most of its time
there. Then the stack is sampled for a moment, and the gaps are shared out by what the user's lines say that they do.
"""

from __future__ import annotations

import linecache
import re
import time
from collections import Counter
from types import FrameType

from . import sampler
from .clock import Phase, clock

GAPS = (Phase.BEFORE_FORWARD, Phase.AFTER_FORWARD)
LEAST_SHARE = 0.08  # of the time, for the gaps to be worth sampling
SAMPLING_SECONDS, MOST_SAMPLING_SECONDS = 1.5, 20.0
FIRST_REST_SECONDS, LONGEST_REST_SECONDS = 15.0, 600.0
# A gap that is this many times as long as those that were sampled has something rarer in it, such as plotting.
UNUSUAL = 4


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?i)(?<![a-z])(?:{pattern})")


# The first pattern that matches names the phase. Libraries are known by their files, and the user's code by its words.
BY_FILE = (
    (re.compile(r"/torch/distributed/(c10d_logger|distributed_c10d)"), Phase.WAITING),
    (re.compile(r"/torch/utils/data/|/torchvision/(transforms|io)/|/PIL/|/datasets/"), Phase.DATA),
    (re.compile(r"/torch/optim/|/clip_grad\.py|/grad_scaler\.py"), Phase.OPTIMIZER),
    (re.compile(r"/torch/(nn|_dynamo|_inductor|_functorch)/"), Phase.FORWARD),
)
BY_WORD = (
    (
        _words(r"print\(|log(g|s?\b(?!\()|_(?!prob|soft|var|std|sig|pi|lik))|plot|writer|wandb|report|metric"),
        Phase.OTHER,
    ),
    (_words(r"save|dump|checkpoint"), Phase.SAVING),
    (_words(r"val(id\w*)?(?![a-z])|eval|test"), Phase.VALIDATION),
    (_words(r"loss\w* *[+]?=|criterion|model\(|forward|logits\w* *="), Phase.FORWARD),
    (
        _words(r"batch|data|load|read|disk|fetch|augment|transform|collate|sample|tokeni|preproc|__getitem|__next"),
        Phase.DATA,
    ),
    (re.compile(r"^\s*(for .* in |(x|xb|inputs?|images?)\b[^=(]*=)|\bnext\(|\.to\(|\.cuda\(", re.I), Phase.DATA),
)


def _phase_of(stack: list[FrameType], loop_functions: set[str]) -> Phase | None:
    """The outermost sign counts, from the training loop's own line inwards."""
    depth = next((place for place, frame in enumerate(stack) if frame.f_code.co_name in loop_functions), len(stack))
    inwards = stack[: depth + 1][::-1]
    files = [frame.f_code.co_filename for frame in inwards if not sampler.is_users(frame)]
    texts = [
        f"{linecache.getline(frame.f_code.co_filename, frame.f_lineno or 0)} {frame.f_code.co_name * bool(place)}"
        for place, frame in enumerate(inwards)
        if sampler.is_users(frame)
    ]
    signs = (
        phase
        for places, table in (
            (files, BY_FILE[:1]),
            (files[:3] if len(texts) == 1 else [], BY_FILE),
            (texts, BY_WORD),
            (files, BY_FILE),
        )
        for place in places
        for pattern, phase in table
        if pattern.search(place)
    )
    return next(signs, None)


def usual_phase(gap: Phase) -> Phase:
    """After the model's call comes the loss."""
    return Phase.FORWARD if gap is Phase.AFTER_FORWARD else Phase.OTHER


class Gaps:
    def __init__(self) -> None:
        self.is_sampling = False
        self.loop_functions: set[str] = set()  # the user's functions that are on the stack of the backward pass
        self.passes = 0  # backward ones, so far
        self._shares: dict[Phase, dict[Phase, float]] = {}
        self._usual_seconds: dict[Phase, float] = {}  # of each gap, for each backward pass
        self._due, self._rest = 0.0, FIRST_REST_SECONDS

    def phase_at(self, stack: list[FrameType]) -> Phase:
        """For a sample that has just been taken."""
        phase = clock.shown_phase()
        if phase not in GAPS:
            return phase
        sign = _phase_of(stack, self.loop_functions)
        return usual_phase(phase) if sign is None else sign

    def sample_if_due(self, spans: list[tuple[Phase, float]], thread: int) -> None:
        seconds = sum(length for phase, length in spans if phase is not Phase.PAUSED)
        in_gaps = sum(length for phase, length in spans if phase in GAPS)
        if self.is_sampling or time.monotonic() < self._due or in_gaps <= LEAST_SHARE * seconds:
            return
        seen: dict[Phase, Counter[Phase]] = {gap: Counter() for gap in GAPS}
        began, first_pass = time.monotonic(), self.passes

        def take(stack: list[FrameType], length: float) -> bool:
            if (gap := clock.phase) in GAPS:
                seen[gap][self.phase_at(stack)] += length  # type: ignore[assignment]
            elapsed = time.monotonic() - began
            return elapsed < SAMPLING_SECONDS or (self.passes < first_pass + 2 and elapsed < MOST_SAMPLING_SECONDS)

        def end() -> None:
            for gap, counts in seen.items():
                total = sum(counts.values())
                if total and self.passes > first_pass:
                    self._shares[gap] = {phase: part / total for phase, part in counts.items()}
                    self._usual_seconds[gap] = total / (self.passes - first_pass)
            self._due, self._rest = time.monotonic() + self._rest, min(2 * self._rest, LONGEST_REST_SECONDS)
            self.is_sampling = False

        self.is_sampling = True
        sampler.start(thread, take, end)

    def share_out(self, spans: list[tuple[Phase, float]]) -> list[float]:
        """Returns the seconds of each phase up to WAITING."""
        seconds = [0.0] * len(Phase)
        for phase, length in spans:
            seconds[phase] += length
        passes = max(1, sum(phase is Phase.BACKWARD for phase, _ in spans))
        for gap in GAPS:
            known = min(seconds[gap], UNUSUAL * self._usual_seconds.get(gap, 0.0) * passes)
            for phase, share in self._shares.get(gap, {}).items():
                seconds[phase] += known * share
            seconds[usual_phase(gap)] += seconds[gap] - known
        return seconds[: Phase.WAITING + 1]


gaps = Gaps()

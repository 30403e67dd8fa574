"""The run-up of a resumed script: from its start to one throw-away update at the saved place.

The script runs its start-up as usual. Its loops then go straight to the saved iteration, as place/rewriting.py
describes. After the throw-away update, the snapshot is put back and the host takes over. Until then, the host hears
of no update or metric, and whatever the script overwrites is kept.
"""

from __future__ import annotations

import ast
import contextlib
import os
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any, NoReturn

from .. import resume
from ..core import events, patching, tracebacks, writes
from ..core.agent import agent
from . import Unresumable, progress, seeds
from .files import journal, logs, outputs, undo
from .place import frames, source, value_stack
from .place.frames import Level, Stand
from .place.rewriting import Rewriter
from .state import iterators, snapshot
from .state.baseline import Baseline
from .state.holders import MISSING
from .state.restore import Restorer

MOST_ITERATIONS = 5000  # of the innermost loop, without the update
KILL_SECONDS = 10.0  # for the host to hear of a refusal, and to kill all of the script


def refuse(reason: str) -> NoReturn:
    """Ends the process, since the script must never go on from scratch. The host puts its files back."""
    agent.send({"cannot_resume": reason})
    if not agent.has_host():  # a rank on another machine that has not joined yet
        from ..distributed import exchange

        exchange.put("refusal", 0, {"cannot_resume": reason})
    agent.receive(wait=True, seconds=KILL_SECONDS)
    os._exit(1)


@contextlib.contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except Unresumable as error:
        refuse(str(error))
    except StopIteration:
        refuse("one of the script's loops now ends before the saved iteration")
    except Exception as fault:
        if tracebacks.is_scripts(fault):
            raise
        refuse(f"the script's state could not be put back ({tracebacks.describe(fault)})")


def _rank() -> int:
    distributed = sys.modules["torch"].distributed
    return distributed.get_rank() if distributed.is_available() and distributed.is_initialized() else 0


def _signature_of(optimizer: Any) -> str:
    from ..pytorch.groups import parameters_of
    from .keeper import signature_of

    return signature_of(type(optimizer).__name__, parameters_of(optimizer))


def _load_shards(groups: list[Any]) -> None:
    from ..distributed import shard_files

    folder = shard_files.folder_of(resume.CHECKPOINT)
    with _refusing():
        try:
            writes.unheard(shard_files.load, folder, groups)
        except (OSError, ValueError) as error:
            raise snapshot.damaged(folder, error) from None


class RunUp:
    def __init__(self) -> None:
        self._snapshot = snapshot.Snapshot(resume.state_path(resume.CHECKPOINT, 0))
        self._place = self._snapshot.place()
        self._sites = self._place["sites"]
        self.rewriter = Rewriter(self._sites, self._place["phases"], refuse)
        self._edited = [
            name for name, checksum in self._place["checksums"].items() if source.checksum_of(name) != checksum
        ]
        self._levels = [level for level, site in enumerate(self._sites) for _ in site["loops"]]  # of each loop
        self._restorer: Restorer | None = None
        self._first = Baseline()
        self._arrived: set[int] = set()
        self._entered: dict[int, int] = {}
        self._stands: dict[int, Stand] = {}
        self._updates = 0
        self._phases: dict[int, int] = {}  # the count of updates as each earlier phase's loop began
        self._open_files: dict[int, str] = {}

    def _way_to(self, frame: FrameType | None, count: int) -> list[Level] | None:
        """The levels from that frame outwards, if they are the first `count` on the way to the saved place."""
        levels, routes = frames.levels(frame) if frame else [], self.rewriter.routes
        is_on_way = len(levels) == count and all(
            at in routes
            and source.portable(level.frame.f_code.co_filename) == self._sites[at]["file"]
            and level.route.steps[-1].statement.lineno == routes[at].steps[-1].statement.lineno
            for at, level in enumerate(levels)
        )
        return levels if is_on_way else None

    def way_through(self, frame: FrameType, level: int) -> list[Level] | None:
        outer = self._way_to(frame.f_back, level)
        return None if outer is None else [*outer, Level(frame, self.rewriter.routes[level])]

    def _open(self) -> Restorer:
        from ..state import checkpoints
        from .keeper import written_names

        if self._restorer is None:
            if "torch" not in sys.modules:
                raise Unresumable("the script imports torch only inside its loops")
            value_stack.check()
            if _rank():
                self._snapshot = snapshot.Snapshot(resume.state_path(resume.CHECKPOINT, _rank()))
                self._place = self._snapshot.place()
            path = resume.CHECKPOINT + ".safetensors"
            try:
                self._weights = checkpoints.open_verified(path)
            except (OSError, ValueError) as error:
                raise snapshot.damaged(path, getattr(error, "strerror", None) or error) from None
            self._first.read(_rank())
            self._restorer = Restorer(
                self._snapshot, self._weights.tensor, self._first, written_names(), bool(self._edited)
            )
            undo.is_in_loop, seeds.tape.replays_given = True, False
            with contextlib.suppress(OSError):
                os.chdir(journal.absolute(self._restorer.about["directory"]))
        return self._restorer

    def _saved_variables(self, number: int, frame: FrameType) -> dict[str, Any]:
        level = self._levels[number]
        return self._open().variables(level, "" if self._sites[level]["function"] else frame.f_globals["__name__"])

    def _loop_of(self, number: int) -> Any:
        level = self._levels[number]
        return self.rewriter.routes[level].loops()[number - self._levels.index(level)]

    def arrive(self, frame: FrameType, number: int) -> None:
        levels = self.way_through(frame, self._levels[number])
        if levels and number not in self._arrived and "torch" in sys.modules:
            self._arrived.add(number)
            agent.send({"resuming": "putting the script's state back"})
            self._open().prepare(levels)

    def _seek_by_values(self, iterator: Any, number: int, frame: FrameType) -> Any:
        """For an iterator that has no position, such as a file."""
        saved = self._saved_variables(number, frame)
        wanted = [saved[name] for name in source.names_assigned_in(self._loop_of(number).target) if name in saved]
        if not wanted:
            raise Unresumable(f"Stoker cannot tell how far the loop at line {self._loop_of(number).lineno} had come")
        return next(item for item in iterator if all(each in iterators.values_in(item) for each in wanted))

    def loop(self, frame: FrameType, number: int, items: Any) -> Any:
        if not self.way_through(frame, self._levels[number]):
            return items
        restorer, iterator = self._open(), iter(items)
        position: Any = restorer.positions()[number]
        if iterators.is_known(position):
            iterator, item = iterators.seek(iterator, position, restorer.about["passes"], bool(self._edited))
        else:
            item = self._seek_by_values(iterator, number, frame)
        real = [iterator]
        stand: Any = Stand.from_iterable(_parts([item], real))
        stand.real, self._stands[number] = real, stand
        return stand

    def enter(self, frame: FrameType, number: int) -> None:
        """Sets the counters, since `total += step()` reads `total` before the update and keeps that value."""
        if not self.way_through(frame, self._levels[number]):
            return
        self._entered[number] = self._entered.get(number, 0) + 1
        if self._entered[number] > MOST_ITERATIONS:
            raise Unresumable(
                f"the script no longer makes its update at {self._sites[-1]['file']}:{self._sites[-1]['line']}"
            )
        loop = self._loop_of(number)
        if self._entered[number] == 1:
            sums = {
                node.target.id
                for node in ast.walk(loop)
                if isinstance(node, ast.AugAssign)
                and isinstance(node.target, ast.Name)
                and not isinstance(node.value, ast.Constant)
            }
            names = sums | (source.names_assigned_in(loop.target) if isinstance(loop, ast.For) else set())
            saved = self._saved_variables(number, frame)
            value_stack.set_variables(frame, {name: saved[name] for name in names if name in saved})

    def begin_phase(self, phase: int) -> None:
        self._phases[phase] = self._updates

    def ends_phase(self, frame: FrameType, phase: int, level: int | None) -> bool:
        return self._updates > self._phases.get(phase, 0) and (level is None or not self.way_through(frame, level))

    def after_step(self, optimizer: Any) -> None:
        from ..distributed import joining

        self._updates += 1
        with _refusing():
            joining.join(optimizer.param_groups[0]["params"][0].device)
            if self._sites and 0 not in self.rewriter.routes:
                raise Unresumable(f"the script no longer trains from {self._sites[0]['file']}")
            levels = self._way_to(sys._getframe(), len(self._sites))
            if levels is None:
                return
            stepper = self._open().about["stepper"]
            signatures, signature = self._place["signatures"], _signature_of(optimizer)
            if signature not in signatures:
                raise Unresumable(
                    "the checkpoint is of another model: the optimizer, or the shapes of its weights, differ"
                )
            if signature == signatures[stepper]:
                optimizers = self._restore(levels, optimizer)
            else:
                return
        self._hand_over(optimizers)

    def _restore(self, levels: list[Level], stepper: Any) -> list[Any]:
        from ..pytorch.stepping import stepping
        from ..pytorch.updates import updates

        restorer = self._open()
        ranks = sys.modules["torch"].distributed.get_world_size() if _rank() or self._place["ranks"] > 1 else 1
        if ranks != self._place["ranks"]:
            raise Unresumable(f"the run had {self._place['ranks']} ranks, and now there are {ranks}")
        by_signature = {_signature_of(each): each for each in [*updates.optimizers(), stepper]}
        optimizers = restorer.finish(levels, [*map(by_signature.get, self._place["signatures"]), *stepping.results])
        if any(each is MISSING for each in optimizers):
            raise Unresumable("the checkpoint is of another model: the script no longer has one of its optimizers")
        if restorer.other_data and resume.PURPOSE != "fork":
            names = ", ".join(restorer.other_data[:3])
            raise Unresumable(
                f"the script's data is not what it was ({names}), so validation rows could move into training;"
                " `stoker fork` goes on all the same"
            )
        for number, stand in self._stands.items():
            iterator, saved = restorer.loop_iterators[number], restorer.positions()[number]
            stand.real[0] = stand.real[0] if iterator is MISSING else iterator
            if (
                saved
                and iterators.is_known(saved)
                and iterators.counts_of(iterators.position_of(stand.real[0])) != iterators.counts_of(saved)
            ):
                restorer.unrestored.append(f"the place in the loop at line {self._loop_of(number).lineno}")
        return optimizers

    def _hand_over(self, optimizers: list[Any]) -> None:
        from ..pytorch.updates import updates
        from .keeper import keeper

        global _run_up
        restorer = self._open()
        about = restorer.about
        groups = updates.adopt(optimizers, about["updates"], self._place["trainings"] - 1)
        if any(group.is_sharded for group in groups):
            _load_shards(groups)
        self._stands, _run_up, agent.run_up = {}, None, None
        guide.is_over = True
        self._snapshot.close()
        self._weights.close()
        outputs.stop_hiding()
        own = {*undo.twins, *(journal.absolute(entry.path) for entry in journal.entries()), *undo.listed_paths()}
        self._open_files = {descriptor: path for descriptor, path in logs.open_files().items() if path in own}
        for writer in restorer.writers:
            writer.flush()
        logs.flush(self._open_files)
        if restorer.settings.changed:
            writes.unheard(self._first.write, _rank())
        missing = list(dict.fromkeys([*restorer.other_data, *restorer.unrestored]))
        report = {"edited": self._edited, "changed": restorer.settings.changed, "unrestored": missing}
        report.update(unsaved=about["unsaved"], simulators=about["simulators"])
        agent.send({"restored": {key: names[:8] for key, names in report.items()}})
        progress.starts[:] = about["starts"]
        _unsettled.append(self)
        events.restored.emit(None)
        keeper.go_on_from(self._first, [*self._place["phases"], *self._sites], groups[about["stepper"]])
        updates.go_on(optimizers, groups[about["stepper"]])
        _unsettled.clear()

    def settle(self) -> list[str]:
        left = writes.unheard(logs.cut_back, self._open().about["logs"])
        writes.unheard(logs.reopen, self._open_files, undo.twins)
        return left


def _parts(held: list[Any], real: list[Any]) -> Iterator[Any]:
    """A loop gets the same item until the run-up is over."""
    while not guide.is_over:
        yield held[:]
    held.clear()
    yield real[0]


class Guide:
    """What the rewritten script calls."""

    is_over = False

    def _call(self, name: str, *arguments: Any) -> Any:
        with _refusing():
            return getattr(_run_up, name)(sys._getframe(2), *arguments)

    def arrive(self, number: int) -> None:
        if not self.is_over:
            self._call("arrive", number)

    def loop(self, number: int, items: Any) -> Any:
        return items if self.is_over else self._call("loop", number, items)

    def enter(self, number: int) -> None:
        if not self.is_over:
            self._call("enter", number)

    def leads(self, level: int) -> bool:
        return not self.is_over and bool(self._call("way_through", level))

    def branch(self, level: int, test: Any, wanted: bool) -> Any:
        return wanted if not self.is_over and self._call("way_through", level) else test

    def begin_phase(self, phase: int) -> None:
        if _run_up:
            _run_up.begin_phase(phase)

    def ends_phase(self, phase: int, level: int | None) -> bool:
        return not self.is_over and self._call("ends_phase", phase, level)


guide = Guide()
_run_up: RunUp | None = None
_unsettled: list[RunUp] = []


def settle() -> list[str]:
    """The host has put the files back. Cuts the logs, and returns those that it had to leave."""
    return _unsettled[0].settle() if _unsettled else []


def start() -> None:
    global _run_up
    with _refusing():
        _run_up = writes.unheard(RunUp)
        undo.start(refuse)
        agent.run_up = _run_up.after_step
        patching.keep_uncompiled(_parts)
        _run_up.rewriter.install(guide)

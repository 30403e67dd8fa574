"""Takes the snapshots that make a plain loop's checkpoints resumable.

A snapshot is taken just after an update. Some checkpoints are asked for later: after a crash, a validation or the end
of training. For those, the keeper leaves a bookmark after each update that it can afford, and above all after the
last one of an epoch and at round numbers, where scripts validate and save.
"""

from __future__ import annotations

import json
import os
import sys
import zlib
from time import thread_time
from typing import Any

from .. import resume
from ..core import events, writes
from ..core.agent import agent
from ..core.link import Message
from ..core.subscribers import Budget, Subscriber
from ..distributed import joining, shards
from ..pytorch.groups import Group
from ..pytorch.stepping import stepping
from ..pytorch.updates import Step, updates
from . import Unresumable, progress
from .files import journal, logs
from .place import frames, source, value_stack
from .progress import Progress
from .state import arrays, generators, loaders, settings, snapshot, walk
from .state.baseline import Baseline
from .state.bookmark import Bookmark
from .state.packing import Packing

MOST_PHASES = 64


def signature_of(kind: str, parameters: list[Any]) -> str:
    """Tells a script's optimizers apart, in any process."""
    return f"{kind} {zlib.crc32(repr([tuple(each.shape) for each in parameters]).encode())}"


def written_names() -> str:
    return "\n".join(entry.path for entry in journal.entries())


def _trained_ids(groups: list[Group]) -> set[int]:
    """Of the parameters and the optimizers' tensors, or of their local parts."""
    states = [state for group in groups for state in group.optimizer_state().values() if isinstance(state, dict)]
    moments = (each for state in states for each in state.values() if arrays.is_tensor(each))
    parameters = (each for group in groups for each in group.parameters)
    return {id(shards.local_part(each)) for each in (*moments, *parameters)}


class Moment:
    """The script as it is just after an update."""

    def __init__(self, levels: list[frames.Level], stepper: Group, has_gradients: bool) -> None:
        groups = [group for group in agent.groups() if group.optimizer()]
        self.step, self.updates = agent.step, sum(group.updates for group in groups)
        self.groups, self.trained = groups, _trained_ids(groups)
        self.sites = [level.site() for level in levels]
        sharded = self.trained if any(group.is_sharded for group in groups) else ()
        self.walk = walk.Walk(levels, [*(group.optimizer() for group in groups), *stepping.results], sharded)
        if has_gradients:
            self.walk.follow_gradients()
        self.about = {
            "random": generators.global_states(),
            "passes": self.walk.passes,
            "optimizers": self.walk.others[: len(groups)],
            "updates": [group.updates for group in groups],
            "stepper": groups.index(stepper),
            "starts": list(progress.starts),
            "clocks": settings.clocks(),
            "directory": os.path.relpath(os.getcwd(), resume.WORKING_FOLDER),
            "logs": writes.unheard(logs.mark),
        }
        self.bookmark: Bookmark | None = None


class Keeper:
    def __init__(self) -> None:
        self.first: Baseline | None = None  # of the run's first training
        self.recent: Baseline | None = None  # of the present one
        self.phases: list[source.Site] = []  # the places at which updates have been made
        self.refusal = ""
        self.began = settings.clocks()
        self._checksums: dict[str, int] = {}
        self._stepper: Group | None = None
        self._first_step = 0  # of the baseline. A checkpoint there would have nothing that starting again has not.
        self._clears_gradients = self._is_resuming = False
        self._moment: Moment | None = None
        self._progress = Progress()
        self._anywhere, self._likely = Budget(0.1, 0.001), Budget(0.3, 0.003)

    def begin_training(self, _: None) -> None:
        self._moment = None
        self.recent = self.recent if self._is_resuming else None
        self._is_resuming = False
        self._progress = Progress()

    def note_obstacle(self, _: None) -> None:
        self.refusal = self.refusal or joining.obstacles.no_restart
        if joining.obstacles.no_restart and not agent.rank:
            agent.send_report({"unresumable": self.refusal})

    def note_clearing(self, _: Any) -> None:
        """A script that clears its gradients between updates needs none saved."""
        if agent.step and self._stepper and not self._stepper.is_by_hand:
            self._clears_gradients = True
            subscriber.unsubscribe(self.note_clearing)
            subscriber.unsubscribe(self.note_pass)

    def note_pass(self, _: Any) -> None:
        if self._stepper and not self._stepper.has_gradient():
            self.note_clearing(None)

    def read_sources(self) -> None:
        """Takes the checksums while the files are still the ones that the script has read."""
        modules = (vars(module)["__file__"] for module in walk.user_modules().values())
        names = {*map(source.portable, modules), *(journal.settings_files - journal.first_entries().keys())}
        self._checksums = {name: source.checksum_of(name) for name in sorted(names)}

    def _note_phase(self, sites: list[source.Site]) -> None:
        self.phases += [site for site in sites if site["loops"] and site not in self.phases][
            : MOST_PHASES - len(self.phases)
        ]

    def _take_baseline(self, levels: list[frames.Level], stepper: Group) -> None:
        moment = Moment(levels, stepper, has_gradients=False)
        self.recent = Baseline().take(moment.walk, moment.trained)
        self._note_phase(moment.sites)
        if self.first is None:
            self.first, self._first_step = self.recent, agent.step
            writes.unheard(self.first.write, agent.rank)
            self.read_sources()

    def _leave_bookmark(self, levels: list[frames.Level], stepper: Group, budget: Budget) -> None:
        began = thread_time()
        moment = Moment(levels, stepper, not self._clears_gradients)
        moment.bookmark = Bookmark(moment.walk, self.recent or Baseline(), moment.trained)
        self._note_phase(moment.sites)
        self._moment = moment
        budget.spent += thread_time() - began

    def _look(self, stepper: Group) -> None:
        levels = None
        if self.recent is None:
            value_stack.check()
            self._take_baseline(levels := frames.levels(), stepper)
        is_pass_end = agent.step >= self._progress.due and self._progress.look(levels := levels or frames.levels())
        if is_pass_end:
            events.epoch_ended.emit(None)
        if agent.ranks > 1 or agent.step == self._first_step:
            return
        if (is_pass_end or progress.is_round_number(agent.step)) and self._likely.has_time():
            self._leave_bookmark(levels or frames.levels(), stepper, self._likely)
        elif self._anywhere.has_time():
            self._leave_bookmark(levels or frames.levels(), stepper, self._anywhere)

    def end_round(self, step: Step) -> None:
        self._moment, self._stepper = None, step.group
        if self.refusal:
            return
        try:
            self._look(step.group)
        except Unresumable as error:
            self.refusal = str(error)
            agent.send_report({"unresumable": self.refusal})

    def go_on_from(self, first: Baseline, phases: list[source.Site], stepper: Group) -> None:
        """In a resumed script."""
        self.first = self.recent = first
        self.phases, self._stepper, self._is_resuming = phases, stepper, True
        self.read_sources()

    def _moment_for(self, details: Message) -> Moment | None:
        """`details` are those of the barrier that this rank is at."""
        if self.refusal or self.recent is None or self._stepper is None or agent.step == self._first_step:
            return None
        if "offer" not in details and not details.get("mid_update"):
            return Moment(frames.levels(), self._stepper, not self._clears_gradients)
        moment, self._moment = self._moment, None  # packing uses it up
        has_failed_in_step = stepping.step and not details.get("mid_update")
        if not moment or has_failed_in_step or moment.updates != sum(group.updates for group in moment.groups):
            return None
        return moment if moment.bookmark and moment.bookmark.reopen() else None

    def save(self, folder: str, details: Message, tensors: dict[str, Any]) -> bool:
        """Writes this rank's snapshot, if there can be one. `tensors` are those in the file of weights."""
        moment = self._moment_for(details)
        if not (moment and self.first and self.recent):
            return False
        is_replica = any(node.type.endswith(":DistributedDataParallel") for node in moment.walk.nodes)
        named = {
            id(each): name
            for name, each in reversed(tensors.items())
            if not agent.rank or (is_replica and id(each) in moment.trained)
        }
        packing = Packing(moment.walk, self.first, self.recent, written_names())
        packing.pack_arrays(named, moment.trained, sum(map(arrays.size_of, tensors.values())))
        packing.pack_values()
        self._note_phase(moment.sites)
        place = {
            "sites": moment.sites,
            "phases": [site for site in self.phases if site not in moment.sites],
            "checksums": self._checksums,
            "signatures": [signature_of(group.kind, group.parameters) for group in moment.groups],
            "ranks": agent.ranks,
            "trainings": updates.trainings,
        }
        about = {"place": json.dumps(place), "folder": resume.WORKING_FOLDER, "began": self.began, **moment.about}
        about.update(unsaved=packing.unsaved(), simulators=packing.simulators())
        os.makedirs(folder, exist_ok=True)
        snapshot.write(resume.state_path(folder, agent.rank), about, moment.walk.nodes, packing.stored)
        return True

    def retire(self) -> None:
        self._moment = None
        agent.send_report({"unresumable": "Stoker's agent could not follow the script's state"})


keeper = Keeper()
subscriber = Subscriber("saving the script's state", on_retire=keeper.retire)
if resume.is_on():
    resume.hold_folder()
    loaders.install(sys.modules["torch"], subscriber)
    subscriber.subscribe(events.before_training, keeper.begin_training)
    subscriber.subscribe(events.training_described, lambda _: resume.begin_training())
    subscriber.subscribe(events.training_began, keeper.note_obstacle)
    subscriber.subscribe(events.round_ended, keeper.end_round)
    subscriber.subscribe(events.zero_grad, keeper.note_clearing)
    subscriber.subscribe(events.before_backward, keeper.note_pass)

"""Following the script's updates: which optimizers there are, and what happens around each step."""

from __future__ import annotations

import os
import sys
import weakref
from typing import Any

from ..core import barrier, events
from ..core.agent import agent
from ..core.link import Message
from ..distributed import joining, shards
from .groups import Group, Tensor

# The leading optimizer counts as finished once another has made this many steps in a row.
STEPS_TO_TAKE_OVER = 20


class Step:
    """One call of an optimizer's `step`. It is the record of the events before_step and after_step."""

    def __init__(self, group: Group, in_scaler: bool) -> None:
        self.group = group
        rate = group.scheduled_rate()
        self.rate = rate.detach().clone() if hasattr(rate, "is_cpu") else rate  # the script's own
        self.in_scaler = in_scaler  # a GradScaler makes this step, and skips it if the gradient is not finite
        self.scale: Tensor | None = None  # the GradScaler's factor, if the gradient still includes it
        self.has_gradient = False  # before_step has been emitted
        # Subscribers in measure/ set these: a float, a tensor if reading it would wait for a device, or None.
        self.loss: Any = None
        self.norm: Any = None
        self.is_finite: Tensor | None = None  # on a GPU: whether those two are, as a tensor there
        self.own_square: Any = 0.0  # this rank's part of a sharded gradient's squared norm
        self.square: Tensor | None = None  # the sum of those parts
        # The message for the host. Subscribers add numbers to it with agent.fetcher.put.
        self.report: Message = {"group": group.name}


class Updates:
    def __init__(self) -> None:
        self._groups: weakref.WeakKeyDictionary[Any, Group] = weakref.WeakKeyDictionary()
        self._lead: Any = _nothing  # a weak reference to the leading group, whose steps are the run's steps
        # A round is one step of each optimizer. These name the groups that stepped last in the previous round,
        # and so far in this one.
        self._closer = self._latest = ""
        self._steps_without_lead = 0
        self._round_has_ended = True
        self.pid = 0  # of the process that trains
        self.trainings = 0  # how many this process has begun, counting those that a resume has skipped
        self._made_at: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()  # each optimizer's step
        self._replaced: weakref.WeakSet[Any] = weakref.WeakSet()  # optimizers that led an earlier training
        self._has_inner_loop = False  # one of those has stepped again

    def groups(self) -> list[Group]:
        return sorted(self._groups.values(), key=lambda group: group is not self._lead())

    def optimizers(self) -> list[Any]:
        """All that the script has made and still has, the oldest first."""
        return list(self._made_at)

    def has_stepped(self, optimizer: Any) -> bool:
        """An optimizer that another one wraps counts if that one has."""
        return optimizer in self._groups or optimizer in self._replaced or bool(optimizer.state)

    def note_optimizer(self, _: Any, optimizer: Any, *__: Any, **___: Any) -> None:
        self._made_at[optimizer] = agent.step
        events.optimizer_made.emit(optimizer)

    def _begins_training(self, optimizer: Any, group: Group) -> bool:
        """Whether an optimizer that steps for the first time replaces the leading one, or joins it.

        A GAN's two are both made before training. The next fold's or trial's is made after the last one's
        final step. So is an inner loop's, as in meta-learning, which shows once the outer one steps again.
        """
        lead = self._lead()
        if lead is None or lead.optimizer() is None:
            return True
        if optimizer in self._replaced:
            is_first_return, self._has_inner_loop = not self._has_inner_loop, True
            return is_first_return
        is_newer = self._made_at.get(optimizer) == agent.step and lead.updates > 0 and bool(group.models)
        return not self._has_inner_loop and (is_newer or lead.names.keys() == group.names.keys())

    def group_of(self, optimizer: Any) -> Group | None:
        """A new optimizer begins a training, or joins this one. It has no group if the agent is off."""
        group = self._groups.get(optimizer)
        if not agent.on:
            return group
        if group is None:
            group = Group(optimizer, {each.name for each in self._groups.values()})
            self._groups[optimizer] = group
            if self._begins_training(optimizer, group):
                self.begin([optimizer], mid_update=True)
            else:
                events.groups_changed.emit(self.groups())
        elif group.group_count != len(optimizer.param_groups):
            group.refresh(optimizer)
            events.groups_changed.emit(self.groups())
        return group

    def begin(self, optimizers: list[Any], mid_update: bool) -> None:
        """Begins a training with these optimizers, which take the place of any earlier ones."""
        events.before_training.emit(None)
        known, lead = dict(self._groups), self._lead()
        if lead and lead.optimizer():
            self._replaced.add(lead.optimizer())
        self._groups.clear()
        for optimizer in optimizers:
            taken = {each.name for each in self._groups.values()}
            self._groups[optimizer] = known.get(optimizer) or Group(optimizer, taken)
            self._groups[optimizer].rename(taken)
        self._lead = weakref.ref(self._groups[optimizers[0]])
        self._closer = self._latest = ""
        self._steps_without_lead = 0
        self.pid, self.trainings = os.getpid(), self.trainings + 1
        joining.join(self._lead().parameters[0].device)
        about = self._about()
        events.training_described.emit(events.Training(self.groups(), about))
        if barrier.introduce(about, mid_update).get("skip"):
            self._lead().skip_update()
        events.training_began.emit(None)

    def adopt(self, optimizers: list[Any], counts: list[int], earlier_trainings: int) -> list[Group]:
        """Takes a resumed script's optimizers, each with its count of updates. `go_on` must follow."""
        self.trainings = earlier_trainings
        for optimizer, count in zip(optimizers, counts):
            self._groups[optimizer] = Group(optimizer, {each.name for each in self._groups.values()})
            self._groups[optimizer].go_on_from(count)
        return [self._groups[optimizer] for optimizer in optimizers]

    def go_on(self, optimizers: list[Any], last: Group) -> None:
        """`last` is the group whose step has ended the round."""
        self.begin(optimizers, mid_update=False)
        self._latest = last.name

    def _about(self) -> Message:
        torch = sys.modules["torch"]
        groups = self.groups()
        joined = torch.distributed.is_available() and torch.distributed.is_initialized()
        ranks = torch.distributed.get_world_size() if joined else 1
        models = groups[0].live_models()
        refusals = agent.loop.refusals()
        is_sharded = joined and any(group.is_sharded for group in groups)
        is_one_model = is_sharded and shards.span_all_ranks(groups[0].parameters, models)
        if (ranks > 1 and not models) or (is_sharded and (not is_one_model or agent.loop.name)):
            refusals["checkpoint"] = "the model or its optimizer is sharded in a way that Stoker cannot save"
        elif is_sharded and joining.obstacles.no_folder:
            refusals["checkpoint"] = joining.obstacles.no_folder
        if groups[0].is_by_hand:
            refusals["lr"] = "the script moves its weights itself, with no optimizer whose rate could be set"
        return {
            "rank": torch.distributed.get_rank() if joined else 0,
            "ranks": ranks,
            "local_ranks": ranks
            if joining.has_joined()
            else min(ranks, int(os.environ.get("LOCAL_WORLD_SIZE", ranks))),
            "has_shards": is_one_model and groups[0].has_shards,
            "framework": agent.loop.name,
            "trainings": self.trainings,
            "model": type(models[0]).__name__ if models else "parameters",
            "parameters": sum(piece.size for group in groups for piece in group.pieces()),
            "device": str(groups[0].parameters[0].device),
            "bytes": 0,  # of a checkpoint; state/saving.py fills it in
            "threads": torch.get_num_threads(),
            "refused": refusals,
            "keeps": agent.loop.keeps(),
        }

    def before_step(self, step: Step, scale: Tensor | None) -> None:
        """Runs when the gradient is complete. LBFGS computes several in one step, and the first counts."""
        if not step.has_gradient:
            step.has_gradient, step.scale = True, None if scale is None else scale.reshape(())
            if step.group.has_shards and agent.has_all_shards:
                # The other ranks wait in this collective, so it goes on even if this rank's agent is off.
                events.before_summing.emit(step)
                step.square = shards.sum_over_ranks(step.own_square, step.group.parameters[0].device)
            events.before_step.emit(step)

    def after_step(self, step: Step) -> None:
        """Runs after the step, with the script's own learning rates back in place."""
        group = step.group
        is_lead = group is self._lead()
        self._steps_without_lead = 0 if is_lead else self._steps_without_lead + 1
        planned = group.planned_updates() if is_lead and not agent.loop.has_callback else 0
        if planned and agent.rank == 0:
            agent.send_report({"plan": {"steps": agent.step - group.updates + planned}})
        group.count_update(step.rate)
        if is_lead:
            agent.count_update()
        events.after_step.emit(step)
        if agent.rank == 0:
            step.report["step"] = agent.step
            if not group.is_by_hand:
                agent.fetcher.put(step.report, "lr", step.rate)
            agent.fetcher.submit(step.report)
        if not agent.loop.has_callback:
            self._go_on_in_plain_loop(step, is_lead)
        events.step_returning.emit(None)

    def _go_on_in_plain_loop(self, step: Step, is_lead: bool) -> None:
        if self._lead() is None or self._steps_without_lead > STEPS_TO_TAKE_OVER:
            self.begin([step.group.optimizer()], mid_update=False)
        elif self._ends_round(step.group.name, is_lead):
            events.round_ended.emit(step)
            barrier.between_updates()

    def _ends_round(self, name: str, is_lead: bool) -> bool:
        """With several optimizers, commands wait for the one that stepped last in the previous round."""
        overdue = is_lead and not self._round_has_ended
        if is_lead:
            self._closer, self._round_has_ended = self._latest or name, False
        self._latest = name
        ends = not self._round_has_ended and (overdue or name == self._closer)
        self._round_has_ended |= ends
        return ends


def _nothing() -> None:
    return None


updates = Updates()

"""What the agent knows of one optimizer. To the host, each optimizer is a parameter group."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable
from typing import Any

from ..core import events
from ..core.link import Message
from ..distributed import shards
from . import names

Tensor = Any


def parameters_of(optimizer: Any) -> list[Tensor]:
    return [parameter for group in optimizer.param_groups for parameter in group["params"]]


def _planned_ticks(scheduler: Any) -> int:
    """How often the scheduler expects to be stepped, or 0."""
    state = vars(scheduler)
    for function in state.get("lr_lambdas", ()):
        state = {**state, **getattr(function, "keywords", {})}
    totals = [state.get(key) for key in ("total_steps", "T_max", "num_training_steps")]
    return next((int(total) for total in totals if isinstance(total, (int, float))), 0)


class Group:
    """A Group holds its optimizer and modules by weak references, so that the script can free them."""

    def __init__(self, optimizer: Any, taken: set[str]) -> None:
        torch = sys.modules["torch"]
        schedulers = torch.optim.lr_scheduler
        found = names.find_instances(torch.nn.Module, getattr(schedulers, "LRScheduler", schedulers._LRScheduler))
        self.optimizer, self.kind = weakref.ref(optimizer), type(optimizer).__name__
        self.is_by_hand = self.kind == "ByHand"  # see by_hand.py: the weights move after the step
        self.parameters = parameters_of(optimizer)
        models = names.find_models([each for each in found if isinstance(each, torch.nn.Module)], self.parameters)
        self.models = [weakref.ref(model) for model in models]
        self.refresh(optimizer)

        parts = {name.partition(".")[0] for name in self.names.values()}
        is_part = len(models) == 1 and len(parts) == 1 and len(models[0]._modules) > 1
        self._own_name = parts.pop() if is_part else names.model_name((models or [optimizer])[0])
        self.rename(taken)
        self.updates = 0
        self._rates = (0.0, 0.0)  # scheduled, at the two latest updates
        self._saved_rates: list[tuple[Message, Any, Any]] = []

        own = [each for each in found if vars(each).get("optimizer") is optimizer and _planned_ticks(each)]
        self._scheduler: Callable[[], Any] | None = weakref.ref(own[0]) if len(own) == 1 else None
        self._first_tick = own[0].last_epoch if self._scheduler else 0

    def go_on_from(self, updates: int) -> None:
        """In a resumed script. It is too late to learn the scheduler's pace."""
        self.updates, self._scheduler = updates, None

    def rename(self, taken: set[str]) -> None:
        self.name = names.distinct(self._own_name, taken)

    def refresh(self, optimizer: Any) -> None:
        """Names the parameters and their layers. An optimizer can gain some at any time."""
        self.parameters = parameters_of(optimizer)
        self.group_count = len(optimizer.param_groups)
        known = {}
        for model in self.live_models():
            prefix = names.model_name(model) + "." if len(self.models) > 1 else ""
            known.update({id(value): prefix + names.own_name(name) for name, value in model.named_parameters()})
        loose = [each for each in self.parameters if id(each) not in known]
        known.update({id(each): f"parameter{number}" for number, each in enumerate(loose)})
        self.loose = {known[id(each)]: each for each in loose}
        trained = {id(each): each for each in self.parameters}
        self.names = {key: name for key, name in known.items() if key in trained}
        self.layers: dict[str, list[Tensor]] = {}
        for key, layer in zip(self.names, names.layer_names(list(self.names.values()))):
            self.layers.setdefault(layer, []).append(trained[key])
        self.layer_types = names.numbered_layer_types(self.live_models(), self.layers)
        self.has_shards = any(map(shards.is_shard, self.parameters))  # of its weights and gradients
        self.is_sharded = self.has_shards or shards.is_zero(optimizer)

    def pieces(self) -> list[shards.Piece]:
        """One for each of the model's trained weights, in the model's order."""
        parameters = {id(each): each for each in self.parameters}
        return shards.pieces_of({name: parameters[key] for key, name in self.names.items()}, self.live_models())

    def live_models(self) -> list[Any]:
        return [model for model in (reference() for reference in self.models) if model is not None]

    def optimizer_state(self) -> dict[Tensor, Any]:
        optimizer = self.optimizer()
        return shards.local_optimizer(optimizer).state if optimizer else {}

    def has_gradient(self) -> bool:
        return any(each.grad is not None for each in reversed(self.parameters))

    def skip_update(self) -> None:
        """Drops the gradient. Optimizers leave a parameter alone if it has none."""
        for parameter in self.parameters:
            parameter.grad = parameter.grad.zero_() if self.is_by_hand and parameter.grad is not None else None
        events.step_skipped.emit(self)

    def planned_updates(self) -> int:
        """How many updates the scheduler plans, or 0. It answers only once: after the scheduler's first step,
        which shows how many updates the script makes for each of the scheduler's steps."""
        scheduler = self._scheduler and self._scheduler()
        if scheduler is None or scheduler.last_epoch == self._first_tick or not self.updates:
            return 0
        self._scheduler = None
        return self.updates * (_planned_ticks(scheduler) - self._first_tick)

    def scheduled_rate(self) -> Any:
        """The learning rate of the optimizer's first parameter group: a number, or a tensor of one."""
        optimizer = self.optimizer()
        rate = optimizer.param_groups[0].get("lr") if optimizer else None
        return 0.0 if rate is None else rate if hasattr(rate, "is_cpu") else float(rate)

    def count_update(self, rate: Any) -> None:
        self.updates += 1
        if isinstance(rate, float):
            self._rates = (self._rates[1] if self.updates > 1 else rate, rate)

    def describe(self) -> Message:
        """The scheduled rate and, during a warm-up, the rate that it rises to."""
        optimizer = self.optimizer()
        if optimizer is None:
            return {"name": self.name, "lr": 0.0}
        rate, first = float(self.scheduled_rate()), optimizer.param_groups[0]
        peak = float(first.get("initial_lr", optimizer.defaults.get("lr")) or 0)
        rising = self._rates[1] > self._rates[0] if self.updates > 1 else "initial_lr" in first
        return {"name": self.name, "lr": rate, **({"peak": peak} if rising and rate < peak else {})}

    def scale_rates(self, factor: float) -> None:
        """Multiplies every rate until restore_rates. A tensor is changed in place, once however many share it."""
        optimizer: Any = self.optimizer()
        for group in optimizer.param_groups:
            rate = group.get("lr")
            if not hasattr(rate, "is_cpu"):
                group["lr"] = None if rate is None else rate * factor
                self._saved_rates.append((group, group["lr"], rate))
            elif not any(rate is scaled for _, scaled, _ in self._saved_rates):
                self._saved_rates.append((group, rate, rate.detach().clone()))
                rate.detach().mul_(factor)

    def restore_rates(self) -> None:
        while self._saved_rates:
            group, scaled, rate = self._saved_rates.pop()
            if hasattr(scaled, "is_cpu"):
                scaled.detach().copy_(rate)
            elif group["lr"] is scaled:
                group["lr"] = rate

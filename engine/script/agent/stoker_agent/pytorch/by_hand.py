"""Following a script that has no optimizer, and moves its weights itself: `p.data -= lr * p.grad`.

Once the weights have moved between two backward passes, a stand-in takes the optimizer's place. It "steps" at the end
of each backward pass, so a checkpoint has the weights together with the gradient that the script is about to apply.
"""

from __future__ import annotations

import sys
from typing import Any

from ..core import events
from ..core.agent import agent
from ..core.subscribers import Subscriber
from . import graph, names
from .groups import Tensor
from .stepping import is_worker, stepping

MOST_LOOKS = 64  # backward passes, after which the script is taken not to be training


class ByHand:
    """As much of an optimizer as the agent uses."""

    def __init__(self, parameters: list[Tensor]) -> None:
        self.param_groups = [{"params": parameters}]
        self.state: dict[Any, Any] = {}
        self.defaults: dict[str, Any] = {}

    def state_dict(self) -> dict[str, Any]:
        return {"state": {}, "param_groups": []}

    def load_state_dict(self, _: Any) -> None:
        return None


def _weights_among(leaves: list[Tensor]) -> list[Tensor]:
    """With the rest of their models' weights, which this pass may not have used."""
    nn = sys.modules["torch"].nn
    parameters = [each for each in reversed(leaves) if isinstance(each, nn.Parameter)]
    models = names.find_models(names.find_instances(nn.Module), parameters) if parameters else []
    own = [each for model in models for each in model.parameters() if each.requires_grad]
    return list({id(each): each for each in own + (parameters or leaves[::-1])}.values())


class Follower:
    def __init__(self) -> None:
        self._stand_in: ByHand | None = None
        self._sums: dict[int, float] = {}  # of each leaf, by id, at the previous backward pass
        self._leaves: list[Tensor] = []  # they keep those ids in use
        self._looks = 0
        self._is_late = False  # the first update has yet to be counted

    def look(self, backward: events.Backward) -> None:
        if is_worker() or (self._stand_in and not agent.run_up):
            return
        leaves = graph.leaves_of(graph.walk(graph.roots_of(backward.tensors)))
        sums = {id(each): float(each.detach().abs().sum()) for each in leaves}
        has_moved = any(self._sums.get(key, value) != value for key, value in sums.items())
        self._sums, self._leaves, self._looks = sums, leaves, self._looks + 1
        if leaves and (has_moved or agent.run_up):
            self._stand_in, self._is_late = ByHand(_weights_among(leaves)), not agent.run_up
            self._leaves = []
        elif self._looks == MOST_LOOKS:
            subscriber.retire()

    def step(self) -> None:
        """It is a part of steering, and so runs outside any subscriber's budget."""
        stand_in = self._stand_in
        if stand_in is None or not agent.on or is_worker():
            return
        stepping.before(stand_in, (stand_in,), {})
        if self._is_late:
            self._is_late = False
            agent.count_update()
        stepping.after()

    def forget(self) -> None:
        self._stand_in, self._leaves = None, []


follower = Follower()
subscriber = Subscriber("following updates that are made by hand", on_retire=follower.forget)
subscriber.subscribe(events.before_backward, follower.look)
subscriber.subscribe(events.optimizer_made, lambda _: subscriber.retire())

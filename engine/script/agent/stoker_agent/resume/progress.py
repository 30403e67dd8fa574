"""Works out a run's length and its epoch from the loops that the script is in.

Each loop has done some iterations and has some left. Its pace is the number of updates in one iteration, which is
measured where it can be, and is otherwise taken from the loop inside it.
"""

from __future__ import annotations

import ast
import math
import re
from collections import ChainMap
from time import thread_time
from typing import Any, NamedTuple

from ..core.agent import agent
from ..core.subscribers import Budget
from .place import source, value_stack
from .place.frames import Level
from .state import iterators

EPOCH_NAME = re.compile(r"(?i)epoch|^(ep|e|epo)$")
MOST_UPDATES_APART = 1000
FIRST_LOOKS = 3  # these are made whatever they cost, since they find the pace


class Count(NamedTuple):
    """A loop, in the middle of an iteration."""

    done: int | None  # including the present iteration
    left: int | None
    is_epochs: bool = False
    is_batches: bool = False
    last_step: int = 0  # after which the script leaves the loop, if it has such a test


def value_of(node: ast.AST, variables: Any) -> Any:
    """Evaluates names, attributes and constant keys, without running any of the script's code."""
    if isinstance(node, ast.Constant):
        return node.value
    if isinstance(node, ast.Name):
        return variables.get(node.id)
    if isinstance(node, ast.Attribute):
        holder = value_of(node.value, variables)
        return (holder if isinstance(holder, dict) else getattr(holder, "__dict__", {})).get(node.attr)
    if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
        holder = value_of(node.value, variables)
        return holder.get(node.slice.value) if isinstance(holder, dict) else None
    return None


def _bound(test: ast.AST, variables: Any, goes_on_if: bool) -> Count | None:
    """Reads a test such as `step < max_steps`, whose counter grows by one in each iteration."""
    if isinstance(test, ast.BoolOp):
        return next(filter(None, (_bound(each, variables, goes_on_if) for each in test.values)), None)
    if not isinstance(test, ast.Compare) or len(test.ops) > 1:
        return None
    extra = ({ast.Lt: 0, ast.LtE: 1} if goes_on_if else {ast.GtE: 0, ast.Eq: 0, ast.Gt: 1}).get(type(test.ops[0]))
    counter, limit = value_of(test.left, variables), value_of(test.comparators[0], variables)
    if (
        extra is None
        or type(counter) is not int
        or type(limit) not in (int, float)
        or not counter < limit + extra < 1e15
    ):
        return None
    name = ast.unparse(test.left).rpartition(".")[2]
    if not re.search(r"(?i)step|it|epoch|update|episode|frame|^[ite]$", name):
        return None
    return Count(counter + 1, int(limit) + extra - counter - 1, bool(EPOCH_NAME.search(name)))


def _count_by_test(loop: Any, variables: Any) -> Count:
    exits = [
        each.test
        for each in loop.body
        if isinstance(each, ast.If) and isinstance(each.body[-1], (ast.Break, ast.Return))
    ]
    bounds = [_bound(loop.test, variables, True)] if isinstance(loop, ast.While) else []
    return next(filter(None, bounds + [_bound(test, variables, False) for test in exits]), Count(None, None))


def _count_by_iterator(loop: Any, iterator: Any) -> Count:
    names = source.names_assigned_in(loop.target) | {ast.unparse(loop.target).rpartition(".")[2]}
    position = iterators.position_of(iterator)
    leaves = [each for each in iterators.nodes_of(position) if each["kind"] in ("loader", "range", "sequence", "count")]
    left = iterators.items_left(iterator)
    if (
        iterators.kind_of(iterator) == "sequence"
        and {type(each) for each in iterators.sequence_of(iterator)[:3]} == {str}
        and (left or 0) < 3
    ):
        return Count(1, 0)  # for phase in ["train", "val"]
    done = (
        None
        if not leaves
        else leaves[0]["count"]
        if "step" not in leaves[0]
        else leaves[0]["count"] // abs(leaves[0]["step"])
    )
    return Count(done, left, any(map(EPOCH_NAME.search, names)), any(each["kind"] == "loader" for each in leaves))


def counts_of(levels: list[Level]) -> list[Count]:
    counts = []
    for level in levels:
        for loop, iterator in zip(level.route.loops(), level.iterators() if level.route.loops() else ()):
            count = Count(None, None) if iterator is None else _count_by_iterator(loop, iterator)
            variables = ChainMap(
                value_stack.variables(level.frame) if level.route.function else {}, level.frame.f_globals
            )
            by_test = _count_by_test(loop, variables)
            counts_updates = by_test.done is not None and not by_test.is_epochs and 0 <= by_test.done - agent.step <= 1
            if iterator is not None and counts_updates:  # if step >= max_steps: break
                count = count._replace(last_step=agent.step + (by_test.left or 0))
            counts.append(by_test if count.left is None and by_test.left is not None else count)
    return counts


def is_round_number(step: int) -> bool:
    """Scripts validate and save at such steps. Those next to one count too, since a script may count from 0 or 1."""
    return (step + 1) % (10 if step < 200 else 50) <= 2


class Progress:
    def __init__(self) -> None:
        self.due = 0  # the step of the next look
        self._budget = Budget(0.05, 0.001)
        self._shape: list[Any] = []  # the loops that were looked at
        self._first: list[tuple[int, list[Count]]] = []  # for each loop: the first look since it began
        self._paces: list[float | None] = []
        self._starts: list[int] = []  # for each loop: its count before its first iteration
        self._sent: Any = None

    def _measure(self, counts: list[Count]) -> None:
        for at, count in enumerate(counts):
            step, first = self._first[at]
            if [each.done for each in first[:at]] != [each.done for each in counts[:at]]:
                self._first[at] = agent.step, counts
            elif count.done is not None and (iterations := count.done - (first[at].done or 0)) > 0:
                inner = counts[at + 1 :]
                is_exact = [each.left for each in first[at + 1 :]] == [each.left for each in inner]
                is_open = any(each.left is None for each in inner)
                if is_open or is_exact:
                    self._paces[at] = (agent.step - step) / iterations
            elif count.done is not None and iterations < 0:
                self._first[at] = agent.step, counts

    def _estimate(self, counts: list[Count]) -> list[float | None]:
        paces = list(self._paces)
        for at in reversed(range(len(counts) - 1)):
            inner, pace = counts[at + 1], paces[at + 1]
            if paces[at] is None and pace and inner.done is not None and inner.left is not None:
                paces[at] = math.floor((inner.done - self._starts[at + 1] + inner.left) * pace + 1e-6)
        return paces

    def _plan(self, counts: list[Count], paces: list[float | None]) -> dict[str, int]:
        plan = {}
        if counts[0].left is not None and paces[0]:
            lefts = (math.floor(count.left * pace + 1e-6) for count, pace in zip(counts, paces) if count.left and pace)
            plan["steps"] = agent.step + sum(lefts)
        if limits := [count.last_step for count in counts if count.last_step]:
            plan["steps"] = min(plan.get("steps", limits[0]), *limits)
        named = [at for at, count in enumerate(counts) if count.is_epochs]
        around_batches = [at for at, inner in enumerate(counts[1:]) if inner.is_batches]
        at = next(iter(named or around_batches), None)
        is_only = at is not None and all(each.left == 0 and each.done == 1 for each in counts[:at])
        if at is not None and is_only and (done := counts[at].done) is not None:
            plan["epoch"] = done - self._starts[at]
            if counts[at].left is not None:
                plan["epochs"] = plan["epoch"] + (counts[at].left or 0)
            if pace := paces[at]:
                inner = zip(counts[at + 1 :], paces[at + 1 :])
                plan["epoch_steps"] = round(pace)
                plan["epoch_end"] = agent.step + sum(
                    math.floor(each.left * pace + 1e-6) for each, pace in inner if each.left and pace
                )
        return plan

    def _begin(self, counts: list[Count]) -> None:
        """A range may start anywhere. One that is at 2 in its first iteration counts from 1."""
        self._first, self._paces = [(agent.step, counts)] * len(counts), [None] * len(counts)
        is_first = sum(group.updates for group in agent.groups()[:1]) <= 1
        self._starts = [1 if is_first and each.done == 2 and not each.is_batches else 0 for each in counts]
        if len(starts) == len(counts) and not is_first:
            self._starts = list(starts)
        starts[:] = self._starts

    def look(self, levels: list[Level]) -> bool:
        """Tells the host any news. Returns whether this was the last update of the innermost loop."""
        began, counts = thread_time(), counts_of(levels)
        shape = [loop for level in levels for loop in level.route.loops()]
        self.due = agent.step + MOST_UPDATES_APART
        if not counts:
            return False
        if shape != self._shape:
            self._shape = shape
            self._begin(counts)
        self._measure(counts)
        paces = self._estimate(counts)
        plan = self._plan(counts, paces)
        agent.plan = agent.plan if agent.is_hurried else plan or agent.plan
        if plan and plan != self._sent and agent.rank == 0:
            self._sent = plan
            agent.send_report({"loops": plan})
        left, pace = counts[-1].left, paces[-1]
        updates_left = None if left is None else math.floor(left * (pace or 1) + 1e-6)
        apart = 1 + agent.step // 8 if updates_left is None else updates_left // 2 if pace else 1
        self._budget.spent += thread_time() - began
        if self._budget.has_time() or (pace is None and left and agent.step < self._first[0][0] + FIRST_LOOKS):
            self.due = agent.step + min(max(apart, 1), MOST_UPDATES_APART)
        return updates_left == 0


starts: list[int] = []  # those of the latest loops, which a snapshot keeps

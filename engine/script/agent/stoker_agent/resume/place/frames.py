"""The script's frames at an update. They are the user's own, and those of any library that runs the training loop."""

from __future__ import annotations

import ast
import itertools
import sys
from types import FrameType
from typing import Any, NamedTuple

from .. import Unresumable
from . import source, value_stack
from .source import Owner, Route


class Stand(itertools.chain):  # type: ignore[type-arg]
    """Stands in for a loop's iterator in a resumed script. `real` is a list that holds that iterator."""

    real: list[Any]


class Level(NamedTuple):
    frame: FrameType
    route: Route

    def site(self) -> source.Site:
        return source.describe(self.frame.f_code.co_filename, self.frame.f_lineno)

    def iterators(self) -> list[Any]:
        """One for each loop of the route; None for a `while` loop."""
        loops = self.route.loops()
        found = value_stack.loop_iterators(self.frame)
        if len(found) != sum(isinstance(loop, ast.For) for loop in loops):
            raise Unresumable(_in_comprehension(self.frame))
        iterators = [found.pop(0) if isinstance(loop, ast.For) else None for loop in loops]
        return [each.real[0] if isinstance(each, Stand) else each for each in iterators]


def _in_comprehension(frame: FrameType) -> str:
    place = f"{source.portable(frame.f_code.co_filename)}:{frame.f_lineno}"
    return f"the updates are made inside a comprehension or a generator, at {place}"


def levels(frame: FrameType | None = None) -> list[Level]:
    """The outermost comes first. `frame` is the innermost to consider, and by default this one."""
    found = []
    frame = frame or sys._getframe()
    while frame:
        code = frame.f_code
        owner = source.owner_of(code.co_filename)
        route = None if owner is Owner.RUNTIME else source.route_to(code.co_filename, frame.f_lineno)
        if route and code.co_name == (route.function.rpartition(".")[2] or "<module>"):
            if owner is Owner.USER or route.loops():
                found.append(Level(frame, route))
        elif owner is Owner.USER and value_stack.loop_iterators(frame):
            raise Unresumable(_in_comprehension(frame))
        frame = frame.f_back
    return found[::-1]

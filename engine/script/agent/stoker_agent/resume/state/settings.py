"""Chooses between a saved number or string and the new process's own.

The saved one wins, except where it belongs to the old process, or where the user has edited a setting.
"""

from __future__ import annotations

import re
import time
from pathlib import PurePath
from typing import Any

from ... import resume
from . import holders, packing, walk
from .baseline import Baseline
from .holders import MISSING
from .walk import GIVEN, Node, Slot

OF_PROCESS = re.compile(
    r"(?i)(^|_)(pid|fd|port|addr|address|host|hostname|node|job|id|handle|device|gpus?|cpus?|workers)$"
)
CLOCK_NAME = re.compile(r"(?i)time|start|since|begin|tic$|^end$|(^|_)t\d?$")
SEED = re.compile(r"(?i)seed")


def clocks() -> dict[str, float]:
    return {"wall": time.time(), "steady": time.monotonic()}


class Settings:
    def __init__(self, about: dict[str, Any], first: Baseline, written: str, is_edited: bool) -> None:
        self._about, self._first, self._written, self._is_edited = about, first, written, is_edited
        self._at_arrival: dict[str, Any] = {}  # the new process's values, by path, where they differ from the saved
        self.is_final = False
        self.changed: list[str] = []

    def _translated(self, name: str, value: Any) -> Any:
        """Moves a time forward by as long as the run was away, and a path into the present working folder."""
        about = self._about
        if type(value) is float and value > 1:
            for clock, now in clocks().items():
                is_time = about["began"][clock] <= value <= about["clocks"][clock] and (
                    clock == "wall" or CLOCK_NAME.search(name)
                )
                if is_time and not packing.is_in_names(int(value), self._written):
                    return value + now - about["clocks"][clock]
        elif (
            isinstance(value, (str, PurePath))
            and about["folder"] != resume.WORKING_FOLDER
            and f"{value}/".startswith(about["folder"] + "/")
        ):
            return type(value)(resume.WORKING_FOLDER + str(value).removeprefix(about["folder"]))
        return value

    def _may_be_new(self, node: Node, slot: Slot, saved: Any) -> bool:
        name = node.name_of(slot)
        is_in_list = node.keys is None and type(slot) is int and len(node.items or ()) > packing.SHORT_LIST
        if (
            node.tier != GIVEN
            or is_in_list
            or name in node.details.get("looped", ())
            or packing.is_in_names(saved, self._written)
        ):
            return False
        is_drawn = SEED.search(name) or packing.CLOCK.search(str(saved))
        return bool(OF_PROCESS.search(name)) or (self._is_edited and not name.startswith("_") and not is_drawn)

    def choose(self, node: Node, node_path: str, slot: Slot, saved: Any, live: Any) -> Any:
        if holders.is_same(saved, live):
            return live
        if live is not MISSING and self._may_be_new(node, slot, saved):
            path = node_path + walk.step_to(node, slot)
            is_untouched = holders.is_same(self._at_arrival.setdefault(path, live), live)
            if is_untouched and self._first.has_value(path, saved):
                if self.is_final and not OF_PROCESS.search(node.name_of(slot)):
                    self.changed.append(walk.readable(path))
                    self._first.add_value(path, live)
                return live
        return self._translated(node.name_of(slot), saved)

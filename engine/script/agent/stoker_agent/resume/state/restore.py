"""Writes a snapshot's values into the objects of the new process, in place wherever there is one.

It happens several times. As the run-up arrives at each loop, it gets what its throw-away update may need, such as a
full replay buffer. After that update everything is put back, with the iterators and the random generators.
"""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable
from typing import Any

from .. import Unresumable
from ..place import value_stack
from ..place.frames import Level
from . import arrays, codec, generators, holders, iterators, loaders, walk
from .baseline import Baseline, members_of
from .codec import Ref
from .holders import MISSING
from .matching import Matching
from .settings import Settings
from .snapshot import Snapshot
from .walk import GIVEN, Node, Slot

MOST_SETTING_VALUES = 32  # a small array of floats that has been edited, such as the classes' weights, is a setting


class Restorer:
    def __init__(
        self, snapshot: Snapshot, weight: Callable[[str], Any], first: Baseline, written: str, is_edited: bool
    ) -> None:
        """`weight` reads a tensor of the checkpoint's file of weights."""
        self.about, self._nodes = snapshot.decode()
        self._snapshot, self._weight, self._first, self._is_edited = snapshot, weight, first, is_edited
        self._paths = walk.paths_of(self._nodes)
        self.settings = Settings(self.about, first, written, is_edited)
        self.unrestored: list[str] = []
        self.other_data: list[str] = []
        self._earlier: dict[int, Any] = {}  # the objects that earlier passes have restored
        self._made: dict[int, Any] = {}  # the same for this pass
        self._is_final = False

    def _name(self, index: int) -> str:
        return walk.readable(self._paths[index])

    def _is_under(self, index: int, test: Callable[[Node], object]) -> bool:
        home = self._nodes[index].home
        return bool(home and (test(self._nodes[home[0]]) or self._is_under(home[0], test)))

    def _check_model(self, matching: Matching) -> None:
        """Runs before anything is written."""
        for index, node in enumerate(self._nodes):
            live = matching.live.get(index)
            if node.kind == "array" and node.details.get("is_weight") and node.details["is_lasting"]:
                shape = node.details["layout"][2]
                is_settled = self._is_final or node.tier == GIVEN
                if (live is None and self._is_final) or (live is not None and is_settled and list(live.shape) != shape):
                    now = "there is no such weight" if live is None else f"it has {list(live.shape)}"
                    raise Unresumable(
                        f"the checkpoint is of another model: {self._name(index)} had the shape {shape}, and now {now}"
                    )
            elif node.kind == "module" and live is not None and (self._is_final or node.tier == GIVEN):
                for part in ("_parameters", "_modules"):
                    saved = self._nodes[node.attributes[part].index].keys or () if part in node.attributes else ()
                    for name, each in vars(live).get(part, {}).items() if type(vars(live).get(part)) is dict else ():
                        has_weights = each is not None and (
                            part == "_parameters" or any(True for _ in each.parameters())
                        )
                        if name not in saved and has_weights and self._is_edited:
                            raise Unresumable(
                                f"the checkpoint is of another model: it has no {self._name(index)}.{name}"
                            )

    def _note_differences(self, matching: Matching) -> None:
        for index in matching.differing:
            node = self._nodes[index]
            if "stored" in node.details:
                continue
            if node.details.get("is_weight"):
                raise Unresumable(f"the frozen weight {self._name(index)} is not the one that the run had")
            is_variable = node.home and self._nodes[node.home[0]].home is None
            is_data = is_variable or self._is_under(index, lambda owner: owner.details.get("is_data"))
            (self.other_data if is_data and index in matching.live else self.unrestored).append(self._name(index))

    def _is_in_place(self, index: int, node: Node) -> bool:
        """Any other live array may be a part of the data, such as a batch that is a slice of it."""
        home = self._nodes[node.home[0]] if node.home else node
        while home.type == "builtins:tuple" and home.home:
            home = self._nodes[home.home[0]]
        is_iterated = home.kind == "iterator" and "sequence" in home.attributes
        return bool(
            is_iterated or home.kind == "scaler" or any(map(node.details.get, ("is_lasting", "is_weight", "in_place")))
        )

    def _view(self, node: Node, live: Any) -> Any:
        base_ref, offset, strides = node.details["view"]
        base = self._resolve(base_ref.index)
        if base is MISSING or arrays.size_of(base) != self._nodes[base_ref.index].details["bytes"]:
            return live
        view = arrays.view_of(base, offset, node.details["layout"], strides)
        return (
            live
            if live is not MISSING and live.shape == view.shape and arrays.extent_of(live) == arrays.extent_of(view)
            else view
        )

    def _array(self, index: int, node: Node, live: Any) -> Any:
        details = node.details
        if "view" in details:
            return self._view(node, live)
        if "same" in details and live is not MISSING and index not in self._differing:
            return live
        if "weights" in details:
            values = self._weight(details["weights"])
        elif "stored" in details:
            values = self._snapshot.array(node)
        else:
            return live
        fits = live is not MISSING and live.shape == values.shape and live.dtype == values.dtype
        is_setting = (
            fits and "same" in details and self._is_edited and not details["is_weight"] and "float" in str(live.dtype)
        )
        if is_setting and arrays.size_of(live) <= MOST_SETTING_VALUES * 4:
            self.settings.changed.append(self._name(index))
            return live
        may_be_shared = "same" in details and not details["is_weight"] and not details.get("in_place")
        if fits and self._is_in_place(index, node) and not may_be_shared and arrays.overwrite(live, values):
            return live
        if not arrays.is_tensor(values):
            return values
        values = arrays.with_layout(values, details["layout"]) if "weights" in details else values
        if live is not MISSING and (live.grad_fn is not None or details["is_weight"]) and live.dtype == values.dtype:
            live.data = values
            return live
        if details["is_weight"]:
            return sys.modules["torch"].nn.Parameter(values, details["requires_grad"])
        return values.requires_grad_(details["requires_grad"])

    def _generator(self, node: Node, live: Any) -> Any:
        details = node.details
        if live is MISSING:
            live = generators.make(details["kind"], details["state"], details["device"])
        elif not self._is_final:
            return live
        generators.set_state(live, details["state"])
        return live

    def _iterator(self, index: int, node: Node, live: Any) -> Any:
        position = node.details["position"]
        kind, count = position["kind"], position["count"]
        if not self._is_final:
            return live
        if kind == "range":
            stop = iterators.position_of(live)["stop"] if self._is_edited and live is not MISSING else position["stop"]
            return iterators.range_at(position, stop)
        if kind == "count":
            return itertools.count(count, position["step"])
        parts = [self._value(index, slot, held) for slot, held in node.slots()]
        if any(part is MISSING for part in parts):
            return live
        if kind == "sequence":
            is_kept = live is not MISSING and iterators.sequence_of(live) is parts[0]
            iterator = live if is_kept else iter(parts[0])
            self._positions.append((iterator, len(parts[0]) if count is None else count))
            return iterator
        if kind in ("enumerate", "zip") and (
            live is MISSING or any(map(lambda a, b: a is not b, parts, iterators.inner_of(live, kind)))
        ):
            return enumerate(parts[0], count) if kind == "enumerate" else zip(*parts)
        if kind == "loader" and live is MISSING and position["pass"] in self.about["passes"] and parts[0] is not None:
            return loaders.restart(parts[0], None, self.about["passes"][position["pass"]], count)
        return live

    def _tuple(self, index: int, node: Node, live: Any) -> Any:
        kind = codec.look_up(node.type)
        items = [self._value(index, at, held) for at, held in enumerate(node.items or ())]
        is_unchanged = live is not MISSING and len(live) == len(items) and all(map(holders.is_same, live, items))
        if node.items is None or is_unchanged or any(item is MISSING for item in items):
            return live
        if kind is frozenset:
            return frozenset(items)
        if hasattr(kind, "n_fields"):  # a named tuple that is written in C, such as the result of torch.max
            return kind(items)
        return tuple.__new__(kind if isinstance(kind, type) and issubclass(kind, tuple) else tuple, items)

    def _shell(self, index: int, node: Node) -> Any:
        """A new object, to be filled in later. One that had a file or a lock cannot be made."""
        held = [self._nodes[each.index] for each in node.attributes.values() if type(each) is Ref and each.index >= 0]
        live = self._matching.child(*node.home) if node.home else None
        had_other = self._is_edited and node.tier == GIVEN and holders.kind_of(type(live)) in ("object", "module")
        is_unmakeable = any(each.kind == "opaque" for each in held) or "same" in node.details or "order" in node.details
        return (
            MISSING
            if is_unmakeable or had_other
            else holders.make_empty(codec.look_up(node.type), node.details.get("most"))
        )

    def _make(self, index: int, node: Node, live: Any) -> Any:
        if node.kind == "array":
            return self._array(index, node, live)
        if node.kind == "random":
            return self._generator(node, live)
        if node.kind == "iterator":
            return self._iterator(index, node, live)
        if node.kind == "table" and "table" in node.details:
            return holders.make_table(node.details["table"], node.type.endswith("Series"))
        if node.details.get("is_frozen"):
            return self._tuple(index, node, live)
        if live is MISSING and node.kind in ("function", "class"):
            found = codec.look_up(node.type)
            return MISSING if found is None else found
        return self._shell(index, node) if live is MISSING and node.kind in ("container", "object", "module") else live

    def _is_done(self, index: int) -> bool:
        """Whether an earlier pass has restored it, and this pass is to leave it as the run-up has it."""
        return (
            not self._is_final
            and index in self._earlier
            and self._earlier[index] is self._matching.live.get(index, MISSING)
        )

    def _resolve(self, index: int) -> Any:
        if index not in self._made:
            live = self._made[index] = self._matching.live.get(index, MISSING)
            if not self._is_done(index) and self._nodes[index].home:
                self._made[index] = self._make(index, self._nodes[index], live)
                self._unfilled.append(index)
        return self._made[index]

    def _value(self, index: int, slot: Slot, held: Any) -> Any:
        """What belongs in a slot. It is the live value if the saved one cannot be had, and may be MISSING."""
        if type(held) is not Ref:
            node = self._nodes[index]
            return (
                held
                if "is_long" in node.details
                else self.settings.choose(node, self._paths[index], slot, held, self._matching.child(index, slot))
            )
        value = self._resolve(held.index) if held.index >= 0 else MISSING
        if (
            value is MISSING
            and held.index >= 0
            and self._is_final
            and self._nodes[held.index].kind not in ("opaque", "function", "class")
        ):
            self.unrestored.append(self._name(held.index))
        return self._matching.child(index, slot) if value is MISSING else value

    def _attributes(self, index: int, node: Node) -> dict[str, Any]:
        """Those that must change."""
        present = self._matching.contents[index].attributes if index in self._matching.contents else {}
        values = {name: self._value(index, name, held) for name, held in node.attributes.items()}
        changed = {
            name: each
            for name, each in values.items()
            if each is not MISSING and each is not present.get(name, MISSING)
        }
        if node.home and node.kind in ("object", "module") and not self._is_edited:
            added = (name for name, each in present.items() if name not in values and not name.startswith("_"))
            changed.update(
                {name: MISSING for name in added if holders.kind_of(type(present[name])) in ("value", "array")}
            )
        return changed

    def _fill_items(self, index: int, node: Node, container: Any) -> None:
        if "order" in node.details:
            ordered = self._matching.reordered(index)
            if ordered is not None:
                container[:] = ordered
            elif self._is_final:
                self.other_data.append(self._name(index))
        if node.items is None:
            return
        items = [self._value(index, at, held) for at, held in enumerate(node.items)]
        if node.keys is None:
            if not any(item is MISSING for item in items):
                holders.write_items(container, None, items)
            return
        keys = [self._resolve(key.index) if type(key) is Ref else key for key in node.keys]
        pairs = {
            id(key) if "has_id_keys" in node.details else key: item
            for key, item in zip(keys, items)
            if key is not MISSING and item is not MISSING
        }
        present = self._matching.contents.get(index)
        for key, item in zip(present.keys or (), present.items or ()) if present else ():
            is_setting = self._is_edited and node.tier == GIVEN and type(key) is str
            if is_setting or holders.kind_of(type(item)) in ("opaque", "function"):
                pairs.setdefault(key, item)
        holders.write_items(container, list(pairs), list(pairs.values()))

    def _fill(self, index: int) -> None:
        node, holder = self._nodes[index], self._made[index]
        if holder is MISSING or (node.kind == "iterator" and not self._is_final):
            return
        if node.kind == "array":
            if arrays.is_weight(holder):
                holder.requires_grad_(node.details["requires_grad"])
                if "grad" in node.attributes and self._is_final:
                    holder.grad = self._value(index, "grad", node.attributes["grad"])
            return
        holders.write_attributes(holder, node.kind, self._attributes(index, node))
        if node.kind == "container" and not node.details.get("is_frozen"):
            self._fill_items(index, node, holder)
        elif node.kind == "scaler" and self._is_final:
            for held in node.items or ():
                self._resolve(held.index)

    def _fill_scope(self, index: int, node: Node, scope: Any) -> None:
        values = self._attributes(index, node)
        if (
            self._earlier and not self._is_final
        ):  # the run-up has made its own variables for the loop that it is entering
            present = self._matching.contents[index].attributes
            values = {
                name: each for name, each in values.items() if type(present.get(name, 0)) in (int, float, type(None))
            }
        if node.kind == "globals":
            vars(scope).update(values)
        elif node.kind == "frame" and values:
            value_stack.set_variables(scope.frame, values)

    def _apply(self, levels: list[Level], others: list[Any]) -> None:
        matching = self._matching = Matching(
            self._nodes, levels, others, self.about["passes"] if self._is_final else None
        )
        self._differing = set(matching.differing)
        self._check_model(matching)
        self._note_differences(matching)
        self._made = {}
        self._unfilled: list[int] = []
        self._positions: list[tuple[Any, int]] = []
        for index, node in enumerate(self._nodes):
            if index in matching.live:
                if node.home:
                    self._resolve(index)
                else:
                    self._fill_scope(index, node, matching.live[index])
        self.loop_iterators = [
            self._value(index, at, held)
            for index, node in enumerate(self._nodes)
            if node.kind == "frame" and self._is_final
            for at, held in enumerate(node.items or ())
        ]
        for index in self._unfilled:  # it grows meanwhile
            self._fill(index)
        for iterator, count in self._positions:
            iterator.__setstate__(count)
        self._earlier.update(self._made)

    def prepare(self, levels: list[Level]) -> None:
        """For the run-up's arrival at a loop. `levels` are the frames that exist so far."""
        self._apply(levels, [])

    def finish(self, levels: list[Level], others: list[Any]) -> list[Any]:
        """Returns the script's optimizers. `loop_iterators` then has what each loop is to go on with."""
        self._is_final = self.settings.is_final = True
        self._apply(levels, others)
        for index, value in self._made.items():
            node = self._nodes[index]
            if value is not MISSING and node.details.get("is_lasting"):
                self._first.add_array(value)
            if (
                value is not MISSING
                and node.type == "builtins:list"
                and ("same" in node.details or "order" in node.details)
            ):
                self._first.lists.add(members_of(value))
        made = self._made.items()
        self.writers = [
            each for index, each in made if self._nodes[index].details.get("is_writer") and each is not MISSING
        ]
        self._earlier = {}
        generators.set_global_states(self.about["random"])
        return [self._made.get(ref.index, MISSING) for ref in self.about["optimizers"]]

    def positions(self) -> list[iterators.Position | None]:
        """Of the loops, the outermost first. None for a `while` loop."""
        held = [each for node in self._nodes if node.kind == "frame" for each in node.items or ()]
        return [
            each and self._nodes[each.index].details.get("position", {"kind": "other", "count": 0, "inner": []})
            for each in held
        ]

    def variables(self, level: int, module: str) -> dict[str, Any]:
        """The saved numbers and strings of a frame, or of a module if one is named."""
        node = (
            next(each for each in self._nodes if each.kind == "globals" and each.type == module + ":")
            if module
            else self._nodes[level]
        )
        return {name: each for name, each in node.attributes.items() if type(each) is not Ref}

"""Follows the script's variables to every object that they lead to, and makes a graph of nodes.

A node has shallow copies of its object's attributes and items, in which a Ref stands for each mutable object. The
nodes come in the order in which they were found. Variables that no loop assigns to are followed first, so that
a data set is found by its own name, and not through the batch that happens to be a part of it.
"""

from __future__ import annotations

import re
import sys
from collections import deque
from collections.abc import Container, Iterator
from typing import Any

from ..place import source, value_stack
from ..place.frames import Level
from . import arrays, codec, generators, holders, iterators, loaders
from .codec import Ref

# A node's tier says how likely a new process is to make the same object.
GIVEN = 0  # made before the loops, such as a data set or a model
LOOPED = 1  # made inside a loop
GATHERED = 2  # gathered over many updates, such as a replay buffer

LONG = 256  # a container with this many items is not looked into unless it has changed
GATHERING_CLASS = re.compile(r"Buffer|Memory|Replay|Rollout")
GATHERING_NAME = re.compile(r"replay\w*|(\w+_)?(buffer|memory)")
MOST_TABLE_CELLS = 100000  # a larger DataFrame is taken to be data

Slot = Any  # an attribute's name, or an item's index


class Node:
    __slots__ = ("attributes", "details", "home", "items", "keys", "kind", "tier", "type", "value")

    def __init__(self, kind: str, type_name: str, tier: int, home: tuple[int, Slot] | None) -> None:
        self.kind, self.type, self.tier = kind, type_name, tier
        self.home = home  # the index of the node in which this one was found first, and the slot there
        self.attributes: dict[str, Any] = {}
        self.keys: list[Any] | None = None
        self.items: list[Any] | None = None
        self.details: dict[str, Any] = {}
        self.value: Any = None  # the object itself

    def slots(self) -> Iterator[tuple[Slot, Any]]:
        yield from self.attributes.items()
        yield from enumerate(self.items or ())

    def name_of(self, slot: Slot) -> str:
        """An attribute's name or a dictionary's key, or ""."""
        name = slot if type(slot) is str else self.keys[slot] if self.keys else ""
        return name if type(name) is str else ""


def step_to(node: Node, slot: Slot) -> str:
    if type(slot) is str:
        return f".{slot}"
    key = node.keys[slot] if node.keys and slot >= 0 else slot
    return f"[{key!r}]" if type(key) in codec.PRIMITIVES else f"[{slot}]"


def paths_of(nodes: list[Node]) -> list[str]:
    """For each node, an expression such as `train.model._modules['fc']`, which starts with a function or a module."""
    paths: list[str] = []
    for node in nodes:
        paths.append(paths[node.home[0]] + step_to(nodes[node.home[0]], node.home[1]) if node.home else node.type)
    return paths


def readable(path: str) -> str:
    return re.sub(r"\._(?:modules|parameters|buffers)\['([^']*)'\]", r".\1", path.partition(":")[2].lstrip("."))


def _is_module_variable(name: str, value: Any) -> bool:
    """Imported names are left out, since most scripts have many."""
    kind = holders.kind_of(type(value))
    is_imported = kind in ("function", "class") and source.owner_of_module(value.__module__) is not source.Owner.USER
    return not (name.startswith("__") or is_imported or isinstance(value, type(sys)) or value is sys.argv)


_module_count, _user_modules = 0, [""]


def user_modules() -> dict[str, Any]:
    global _module_count, _user_modules
    if _module_count != len(sys.modules):
        _module_count = len(sys.modules)
        _user_modules = [name for name in list(sys.modules) if source.owner_of_module(name) is source.Owner.USER]
    modules = {name: sys.modules[name] for name in _user_modules if name in sys.modules and name != "sitecustomize"}
    if modules.get("__mp_main__") is modules.get("__main__"):
        modules.pop("__mp_main__", None)
    return dict(sorted(modules.items(), key=lambda pair: pair[0] != "__main__"))


def variables_of(level: Level) -> dict[str, Any]:
    """A module's own frame has none, since they are the module's."""
    return value_stack.variables(level.frame) if level.route.function else {}


def module_variables(module: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(module).items() if _is_module_variable(name, value)}


def _looped_names(level: Level) -> frozenset[str]:
    loops = level.route.loops()
    return source.names_assigned_in(loops[0]) if loops else frozenset()


class Walk:
    def __init__(self, levels: list[Level], others: list[Any], sharded: Container[int] = ()) -> None:
        """`others` are objects that no variable may lead to: the optimizers, and what `step` is about to return.

        `sharded` has the ids of the tensors that distributed/shard_files.py saves.
        """
        self._sharded = sharded
        self.nodes: list[Node] = []
        self.refs: dict[int, Ref] = {}  # by the object's id
        self.long: list[int] = []  # containers that have their items, but no Refs in them yet
        self.passes: dict[int, loaders.Pass] = {}
        self._waiting: deque[int] = deque()
        self._keyed: list[int] = []  # dictionaries whose keys are objects, which are better found elsewhere first
        self._follow_scopes(levels)
        rest = self._add_scope(":", "others")
        self.others = self.nodes[rest].items = [
            self._refer(each, GATHERED if arrays.is_array(each) else GIVEN, rest, at) for at, each in enumerate(others)
        ]
        self.drain()

    def _add_scope(self, name: str, kind: str, **details: Any) -> int:
        self.nodes.append(Node(kind, name, GIVEN, None))
        self.nodes[-1].details = details
        return len(self.nodes) - 1

    def _follow_scopes(self, levels: list[Level]) -> None:
        scopes, in_loop, looped_globals = [], False, {}
        for number, level in enumerate(levels):
            looped, variables = _looped_names(level), variables_of(level)
            index = self._add_scope(f"{level.route.function}:", "frame", level=number, looped=sorted(looped))
            scopes.append((index, variables, variables.keys() if in_loop else looped))
            in_loop |= bool(level.route.loops())
            if not level.route.function:
                looped_globals[id(level.frame.f_globals)] = looped
        for name, module in user_modules().items():
            looped = looped_globals.get(id(vars(module)), frozenset())
            scopes.append(
                (self._add_scope(f"{name}:", "globals", looped=sorted(looped)), module_variables(module), looped)
            )
        for tier in (GIVEN, LOOPED):
            for index, variables, late in scopes:
                for name, value in variables.items():
                    if (name in late) == tier:
                        self.nodes[index].attributes[name] = self._refer(value, tier, index, name)
            self.drain()
        for index, level in enumerate(levels):
            self.nodes[index].items = [
                self._refer(each, LOOPED, index, at) for at, each in enumerate(level.iterators())
            ]
        self.drain()

    def _refer(self, value: Any, tier: int, holder: int, slot: Slot) -> Any:
        kind = holders.kind_of(type(value))
        if kind == "value":
            return value
        ref = self.refs.get(id(value))
        if ref is None:
            ref = self.refs[id(value)] = Ref(len(self.nodes))
            named = value if kind in ("function", "class") else type(value)
            node = Node(kind, codec.name_of(named), tier, (holder, slot))
            node.value = value
            self.nodes.append(node)
            self._waiting.append(ref.index)
        return ref

    def follow(self, index: int) -> None:
        """Puts Refs in for the node's keys and items."""
        node, refer = self.nodes[index], self._refer
        if node.keys and not codec.PRIMITIVES.issuperset(map(type, node.keys)):
            node.keys = [refer(key, node.tier, index, -1) for key in node.keys]
        if node.items and not codec.PRIMITIVES.issuperset(map(type, node.items)):
            node.items = [refer(item, node.tier, index, at) for at, item in enumerate(node.items)]

    def _describe(self, node: Node) -> None:
        value = node.value
        if node.kind == "random":
            device = str(getattr(value, "device", ""))
            node.details = {
                "kind": generators.kind_of(type(value)),
                "state": generators.state_of(value),
                "device": device,
            }
        elif node.kind == "iterator":
            node.details["position"] = iterators.position_of(value)
            record = loaders.complete_pass(value) if loaders.is_iterator(value) else None
            if record:
                self.passes[record["number"]] = record
        elif node.kind == "table" and value.size <= MOST_TABLE_CELLS:
            node.details["table"] = holders.read_table(value)
        elif node.kind == "array" and (id(value) in self._sharded or not holders.is_plain_array(value)):
            node.kind = "opaque"
        elif node.kind == "array":
            node.details["requires_grad"] = arrays.is_tensor(value) and value.requires_grad
        elif node.kind == "container" and isinstance(value, (deque, tuple, frozenset)):
            node.details = {"most": value.maxlen} if isinstance(value, deque) else {"is_frozen": True}
        elif node.kind == "opaque" and holders.FOREIGN.match(node.type):
            node.details["is_foreign"] = True
        elif node.kind == "object" and all(hasattr(type(value), name) for name in ("step", "reset", "close")):
            node.details["is_simulator"] = True
        elif node.kind == "object" and node.type.endswith(":SummaryWriter") and vars(value).get("all_writers"):
            node.details["is_writer"] = True
            value.flush()  # TensorBoard's writer has a thread, and its file must be complete

    def _expand(self, index: int) -> None:
        node = self.nodes[index]
        if node.kind != "module":
            self._describe(node)
        contents = holders.read(node.value, node.kind)
        if contents is None:
            return
        if node.kind in ("object", "container") and node.tier < GATHERED and node.home:
            name = self.nodes[node.home[0]].name_of(node.home[1])
            if GATHERING_NAME.fullmatch(name) or (GATHERING_CLASS.search(node.type) and "Dataset" not in node.type):
                node.tier = GATHERED
        held = contents.attributes
        if held and node.kind == "object" and isinstance(node.value, sys.modules["torch"].utils.data.Dataset):
            node.details["is_data"] = True
            held = {name: each for name, each in held.items() if "cache" not in name}
        node.attributes = {name: self._refer(each, node.tier, index, name) for name, each in held.items()}
        node.keys, node.items = contents.keys, contents.items
        if node.keys and any(holders.kind_of(kind) not in ("value", "container") for kind in set(map(type, node.keys))):
            self._keyed.append(index)
        elif node.items and len(node.items) >= LONG and node.kind == "container" and not self._holds_weights(node):
            self.long.append(index)
        else:
            self.follow(index)

    @staticmethod
    def _holds_weights(node: Node) -> bool:
        first = (node.items or [None])[0]
        return holders.kind_of(type(first)) == "module" or arrays.is_weight(first)

    def drain(self) -> None:
        while self._waiting or self._keyed:
            while self._waiting:
                self._expand(self._waiting.popleft())
            if self._keyed:
                self.follow(self._keyed.pop(0))

    def follow_gradients(self) -> None:
        for index, node in enumerate(list(self.nodes)):
            if node.kind == "array" and arrays.is_weight(node.value):
                node.attributes["grad"] = self._refer(node.value.grad, GATHERED, index, "grad")
        self.drain()

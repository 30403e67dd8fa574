"""Reading and writing the contents of each kind of Python object, without running the object's own code."""

from __future__ import annotations

import collections
import functools
import re
import sys
from types import FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, NamedTuple

from ..place import source, value_stack
from . import arrays, codec, generators, iterators, loaders

# Objects of these packages belong to one process, or to a service. They are left as the new process has made them.
FOREIGN = re.compile(
    r"(_?io|_?thread|threading|queue|multiprocessing|concurrent|asyncio|logging|socket|ssl|subprocess|tempfile|os|re"
    r"|_?weakref\w*|ctypes|contextlib|stoker_agent|matplotlib|PIL|pygame|rich|loguru|absl|omegaconf|hydra|h5py|pyarrow"
    r"|wandb|mlflow|comet_ml|neptune|clearml|aim|visdom|google|grpc|requests|urllib3|httpx"
    r"|torch\.(_dynamo|_inductor|_C|autograd|profiler|distributed\.distributed_c10d|amp\.autocast_mode"
    r"|distributed\.(fsdp|_composable|tensor|device_mesh)))[.:]"
    r"|typing:(?!Generic|Protocol)"
)
CONTAINERS = (dict, list, tuple, set, frozenset, collections.deque)
# Of these classes only these attributes are state. The rest is about the terminal, or about one process's buffers.
ONLY = {
    "tqdm": ("n", "iterable"),
    "DistributedDataParallel": ("training", "_modules"),
    "OptimizedModule": ("_modules",),
    "FullyShardedDataParallel": ("training", "_modules"),
    "ZeroRedundancyOptimizer": ("param_groups", "defaults", "optim"),
    "DTensor": (),  # it has its local tensor in a slot
}
MODULE_PARTS = ("_parameters", "_buffers", "_modules")

MISSING: Any = object()


class Contents(NamedTuple):
    attributes: dict[str, Any]
    keys: list[Any] | None = None  # of a dictionary, whose values are the items
    items: list[Any] | None = None


def _base_names(kind: type) -> set[str]:
    return {base.__name__ for base in kind.__mro__}


@codec.cached_by_class
def kind_of(kind: type) -> str:
    """One of "value", "array", "random", "iterator", "container", "table", "scaler", "module", "object", "function",
    "class" and "opaque". A module is one of PyTorch's.
    """
    names = _base_names(kind)
    if codec.is_immutable(kind):
        return "value"
    if "DTensor" in names:
        return "object"
    if issubclass(kind, (sys.modules["torch"].Tensor, getattr(sys.modules.get("numpy"), "ndarray", ()))):
        return "array"
    if generators.kind_of(kind):
        return "random"
    if issubclass(kind, (type, FunctionType)):
        return "function" if kind is FunctionType else "class"
    if issubclass(kind, CONTAINERS):
        return "container"
    is_foreign = any(FOREIGN.match(codec.name_of(base)) for base in kind.__mro__)
    if issubclass(kind, sys.modules["torch"].nn.Module):
        return "module"
    if issubclass(kind, ModuleType) or (
        is_foreign and source.owner_of_module(kind.__module__) is not source.Owner.USER
    ):
        return "opaque"
    if names & {"DataFrame", "Series"} and kind.__module__.startswith("pandas"):
        return "table"
    if "GradScaler" in names:
        return "scaler"
    is_python = hasattr(getattr(kind, "__next__", None), "__code__")
    if hasattr(kind, "__next__") and (not is_python or "_BaseDataLoaderIter" in names):
        return "iterator"
    has_attributes = kind.__dictoffset__ or _slots_of(kind) or kind is MethodType
    return "object" if has_attributes else "opaque"


@codec.cached_by_class
def _slots_of(kind: type) -> dict[str, Any]:
    bases = [base for base in kind.__mro__ if "__slots__" in vars(base) or base is collections.defaultdict]
    return {name: slot for base in bases for name, slot in vars(base).items() if type(slot) is MemberDescriptorType}


@codec.cached_by_class
def _only(kind: type) -> tuple[str, ...] | None:
    return next((ONLY[name] for name in _base_names(kind) if name in ONLY), None)


def _own_dict(value: Any) -> dict[str, Any]:
    return object.__getattribute__(value, "__dict__") if type(value).__dictoffset__ else {}


def _attributes(value: Any) -> dict[str, Any]:
    kind, held = type(value), _own_dict(value)
    if kind is MethodType:
        return {"__self__": value.__self__}
    if kind is functools.partial:
        return {"func": value.func, "args": value.args, "keywords": value.keywords}
    only = _only(kind)
    found = (
        {name: held[name] for name in only if name in held} if only is not None else {} if held is value else dict(held)
    )
    for name, slot in _slots_of(kind).items():
        try:
            found[name] = slot.__get__(value)
        except AttributeError:
            continue
    return found


@functools.cache
def _unused_in_modules() -> frozenset[str]:
    """The attributes that every module has, for its hooks."""
    return frozenset(vars(sys.modules["torch"].nn.Module())) - {"training", *MODULE_PARTS}


def _module_attributes(module: Any) -> dict[str, Any]:
    if _only(type(module)):
        return _attributes(module)
    unused = _unused_in_modules()
    return {
        name: each
        for name, each in vars(module).items()
        if name not in unused and (name not in MODULE_PARTS or each) and not name.startswith("__composable_api")
    }


def _base_of(container: Any) -> Any:
    return next(base for base in (collections.OrderedDict, *CONTAINERS) if isinstance(container, base))


def _read_container(value: Any) -> Contents:
    kind = type(value)
    if kind is dict or kind is collections.OrderedDict:
        return Contents({}, list(value), list(value.values()))
    if kind is list or kind is tuple:
        return Contents({}, None, list(value))
    base = _base_of(value)
    if issubclass(base, dict):
        return Contents(_attributes(value), list(base.keys(value)), list(base.values(value)))
    return Contents(_attributes(value), None, list(base.__iter__(value)))


def _cells(function: Any) -> dict[str, Any]:
    is_users = source.owner_of(function.__code__.co_filename) is source.Owner.USER
    return dict(zip(function.__code__.co_freevars, function.__closure__ or ())) if is_users else {}


def _read_function(function: Any) -> Contents:
    found = dict(vars(function)) if source.owner_of_module(function.__module__) is source.Owner.USER else {}
    for name, cell in _cells(function).items():
        try:
            found[name] = cell.cell_contents
        except ValueError:
            continue
    return Contents({name: each for name, each in found.items() if not name.startswith("__")})


def _read_class(kind: type) -> Contents:
    is_users = source.owner_of_module(kind.__module__) is source.Owner.USER and not codec.is_immutable(kind)
    held = vars(kind).items() if is_users else ()
    return Contents(
        {name: each for name, each in held if not name.startswith("_") and not hasattr(type(each), "__get__")}
    )


def _read_iterator(iterator: Any) -> Contents:
    kind = iterators.kind_of(iterator)
    if kind == "loader":
        fetcher = getattr(iterator, "_dataset_fetcher", None)
        return Contents({"loader": loaders.loader_of(iterator), "examples": getattr(fetcher, "dataset_iter", None)})
    if kind == "generator" and iterator.gi_frame and not iterator.gi_running:
        return Contents(value_stack.variables(iterator.gi_frame), None, iterators.held_by(iterator))
    if kind == "sequence":
        return Contents({"sequence": iterators.sequence_of(iterator)})
    cache = {"seen": iterators.cycle_of(iterator)} if kind == "cycle" else {}
    return Contents(cache, None, iterators.inner_of(iterator, kind))


def _read_scaler(scaler: Any) -> Contents:
    """The script is inside the scaler's `step`, and its `update` is yet to look at what that has found."""
    found = [state["found_inf_per_device"].values() for state in getattr(scaler, "_per_optimizer_states", {}).values()]
    held = {name: each for name, each in vars(scaler).items() if name != "_per_optimizer_states"}
    return Contents(held, None, [each for tensors in found for each in tensors])


_READERS: dict[str, Any] = {
    "container": _read_container,
    "module": lambda value: Contents(_module_attributes(value)),
    "object": lambda value: Contents(_attributes(value)),
    "function": _read_function,
    "class": _read_class,
    "iterator": _read_iterator,
    "scaler": _read_scaler,
}


def read(value: Any, kind: str) -> Contents | None:
    reader = _READERS.get(kind)
    return reader(value) if reader else None


def is_same(first: Any, second: Any) -> bool:
    if first is second:
        return True
    return type(first) is type(second) and codec.is_immutable(type(first)) and repr(first) == repr(second)


def write_attributes(holder: Any, kind: str, values: dict[str, Any]) -> None:
    """A value of MISSING deletes the attribute."""
    if kind == "iterator":
        if getattr(holder, "gi_frame", None):
            value_stack.set_variables(
                holder.gi_frame, {name: each for name, each in values.items() if each is not MISSING}
            )
        return
    cells = _cells(holder) if kind == "function" else {}
    for name, value in values.items() if type(holder) not in (MethodType, functools.partial) else ():
        if value is MISSING:
            if kind in ("object", "module"):
                _own_dict(holder).pop(name, None)
        elif name in cells:
            cells[name].cell_contents = value
        elif kind == "class":
            type.__setattr__(holder, name, value)
        elif name in _slots_of(type(holder)):
            _slots_of(type(holder))[name].__set__(holder, value)
        else:
            _own_dict(holder)[name] = value


def write_items(container: Any, keys: list[Any] | None, items: list[Any]) -> None:
    """Changes as little as it can, since a loop may be going through the container."""
    base, present = _base_of(container), _read_container(container)
    had_keys, had_items = present.keys or [], present.items or []
    if len(items) == len(had_items) and base is not set and all(map(is_same, keys or [], had_keys)):
        for slot, item, had in zip(range(len(items)) if keys is None else keys, items, had_items):
            if item is not had:
                base.__setitem__(container, slot, item)
    elif base is not set or set(items) != container:
        base.clear(container)
        if keys is None:
            (base.update if base is set else base.extend)(container, items)
        for key, item in zip(keys or (), items):
            base.__setitem__(container, key, item)


def make_empty(kind: Any, most_items: int | None) -> Any:
    """An object to be filled in, or MISSING if its class needs more than attributes and items."""
    if not isinstance(kind, type) or _only(kind) is not None or kind_of(kind) not in ("container", "object", "module"):
        return MISSING
    if issubclass(kind, collections.deque):
        made = collections.deque.__new__(kind)
        collections.deque.__init__(made, (), most_items)
        return made
    native: Any = next(base for base in kind.__mro__ if not hasattr(base.__new__, "__code__"))
    try:
        made = native.__new__(kind)
    except TypeError:
        return MISSING
    if kind_of(kind) == "module":
        sys.modules["torch"].nn.Module.__init__(made)
    return made


def read_table(table: Any) -> dict[str, Any]:
    columns = [table] if table.ndim == 1 else [column for _, column in table.items()]
    return {
        "index": table.index.tolist(),
        "names": [column.name for column in columns],
        "types": [str(column.dtype) for column in columns],
        "columns": [column.tolist() for column in columns],
    }


def make_table(stored: dict[str, Any], is_series: bool) -> Any:
    pandas = sys.modules["pandas"]
    parts = zip(stored["columns"], stored["types"], stored["names"])
    columns = [pandas.Series(values, stored["index"], dtype, name) for values, dtype, name in parts]
    return columns[0] if is_series else pandas.concat(columns, axis=1) if columns else pandas.DataFrame()


def is_plain_array(value: Any) -> bool:
    return arrays.has_own_values(value) and (arrays.is_tensor(value) or not value.dtype.hasobject)

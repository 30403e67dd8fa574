"""Finds a script's resolved arguments, defaults included, and flattens them to text under dotted names."""

from __future__ import annotations

import enum
import numbers
import os
import re
import sys
from collections.abc import Iterator, Mapping
from types import FrameType, SimpleNamespace
from typing import Any

from .. import lines
from ..resume.place import source

MOST_SETTINGS = 400
LONGEST_VALUE = 300
DEEPEST = 5
# The variables that are taken to hold settings, if they are of a type that could.
SETTINGS_NAME = re.compile(r"(?i)(.*_)?(args|cfg|conf|config|hparams|hyperparameters|hps|opts?|options|settings|flags)")
# An optimizer's options that only choose how it computes.
UNIMPORTANT = {"params", "param_names", "foreach", "fused", "capturable", "differentiable", "initial_lr"}

_found: dict[str, str] = {}
_flags: dict[str, str] = {}  # "batch_size" goes by the name of its flag, "batch-size"
_optimizers: list[dict[str, Any]] = []


def _is_a(value: Any, name: str) -> bool:
    return any(kind.__name__ == name for kind in type(value).__mro__)


def _text(value: Any) -> str | None:
    """None for a value that is not a setting, such as a model."""
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if isinstance(value, enum.Enum):
        return _text(value.value)
    if isinstance(value, (str, numbers.Real, os.PathLike)) or _is_a(value, "dtype") or _is_a(value, "device"):
        return str(value).replace("\0", "").encode(errors="replace").decode()
    if isinstance(value, (list, tuple)) and len(value) <= LONGEST_VALUE:
        parts = [_text(each) for each in value]
        return None if None in parts else ",".join(map(str, parts))
    return None


def _resolve(config: Any, value: Any, key: str = "") -> Any:
    """Resolves OmegaConf's references to other keys. A resolver such as ${oc.env:NAME} is code, and is left alone."""
    if isinstance(value, dict):
        return {name: _resolve(config, each, f"{key}{name}.") for name, each in value.items()}
    if isinstance(value, str) and "${" in value and not re.search(r"\$\{[^}]*:", value):
        resolved = sys.modules["omegaconf"].OmegaConf.select(config, key[:-1], throw_on_resolution_failure=False)
        return value if _text(resolved) in (None, "null") else resolved
    return value


def _members(value: Any) -> Mapping[Any, Any] | None:
    if _is_a(value, "DictConfig"):
        return _resolve(value, sys.modules["omegaconf"].OmegaConf.to_container(value))
    if isinstance(value, dict):
        return value
    is_record = hasattr(type(value), "__dataclass_fields__") or _is_a(value, "Namespace") or _is_a(value, "BaseModel")
    return getattr(value, "__dict__", None) if is_record or isinstance(value, SimpleNamespace) else None


def _flatten(value: Any, name: str = "", depth: int = 0) -> Iterator[tuple[str, str]]:
    members = _members(value)
    if members is None:
        text = _text(value) if name else None
        if text is not None:
            yield name, text[:LONGEST_VALUE]
    elif depth < DEEPEST and len(members) <= MOST_SETTINGS:
        for key, each in list(members.items()):
            if isinstance(key, str) and not key.startswith("_"):
                key = re.sub(r"[^\w./-]", "_", key)[:60]
                yield from _flatten(each, f"{name}.{key}" if name else _flags.get(key, key), depth + 1)


def _add(value: Any, replaces: bool = False) -> None:
    for name, text in _flatten(value):
        if (replaces and name in _found) or (name not in _found and len(_found) < MOST_SETTINGS):
            _found[name] = text


def note_parse(parser: Any, namespace: Any) -> None:
    for action in parser._actions:
        for flag in action.option_strings:
            if flag[2:].replace("-", "_") == action.dest:
                _flags.setdefault(action.dest, flag[2:])
    _add(namespace, replaces=True)


def note_optimizer(optimizer: Any) -> None:
    """Is called as the optimizer is made, before a scheduler or a checkpoint changes its rate."""
    described: dict[str, Any] = {"class": type(optimizer).__name__}
    for name in sorted({name for group in optimizer.param_groups for name in group} - UNIMPORTANT):
        values = [_text(group.get(name)) for group in optimizer.param_groups]
        if None not in values:
            described[name] = " / ".join(dict.fromkeys(map(str, values)))
    _optimizers.append(described)


def _candidates(frame: FrameType) -> Iterator[Any]:
    is_users = source.owner_of(frame.f_code.co_filename) is source.Owner.USER
    if not is_users and not frame.f_code.co_filename.endswith("trainer.py"):
        return
    variables = dict(lines.locals_of(frame))
    owner = variables.get("self")
    if is_users:
        for name, value in {**frame.f_globals, **getattr(owner, "__dict__", {}), **variables}.items():
            if _is_a(value, "Namespace") or _is_a(value, "DictConfig") or SETTINGS_NAME.fullmatch(str(name)):
                yield value
    elif _is_a(owner, "Trainer"):
        yield vars(owner).get("args")  # Hugging Face's
        yield getattr(getattr(owner, "lightning_module", None), "hparams", None)


def look_at_stack() -> None:
    """The script may have changed its arguments since it parsed them, so its own Namespace has the last word."""
    frames, frame = [], sys._getframe().f_back
    while frame:
        frames.append(frame)
        frame = frame.f_back
    for each in reversed(frames):
        for value in _candidates(each):
            _add(value, replaces=_is_a(value, "Namespace"))


def settings() -> dict[str, str]:
    run = vars(sys.modules["wandb"]).get("run") if "wandb" in sys.modules else None
    if run:
        _add(dict(run.config))
    for number, described in enumerate(_optimizers[:4], 1):
        _add({"optimizer" if number == 1 else f"optimizer{number}": described})
    return dict(_found)

"""Tells listeners what the script is about to do to a file.

Python's audit events announce most of it. Writers in C++ or Rust raise none, so they are wrapped. This module is
imported as Python starts, so it imports next to nothing.
"""

from __future__ import annotations

import functools
import os
import sys
from _thread import get_ident

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType
    from typing import Any

    # Gets an action, a path, and for "write" the flags of `open`. The actions are "read", "write", "mkdir", "rmdir",
    # "remove", "move" (away from the path), "replace" (by a rename or a link), "temporary" and "command" (whose
    # text takes the place of the path). An exception fails the script's call, which keeps the old file safe.
    Listener = Callable[[str, str, int], object]

HOOKS = (
    ("torch.serialization", "core.writes", "wrap_torch_save"),
    ("torch.jit._script", "core.writes", "wrap_script_module"),
    ("safetensors", "core.writes", "wrap_safetensors"),
    ("torch._dynamo", "core.writes", "hide_from_compiler"),
)

_listeners: list[Listener] = []
_unheard: set[int] = set()  # the threads whose calls are the agent's own


def _tell(action: str, name: Any, folder: int | None = -1, flags: int = 0) -> None:
    if not isinstance(name, int):
        path = os.path.join("" if folder is None or folder < 0 else f"/proc/self/fd/{folder}", os.fsdecode(name))
        for listener in _listeners:
            listener(action, path, flags)


def _on_open(name: Any, _mode: Any, flags: int) -> None:
    if not flags & os.O_DIRECTORY:
        _tell("write" if flags & (os.O_WRONLY | os.O_RDWR) else "read", name, flags=flags)


def _on_rename(source: Any, target: Any, source_folder: int, target_folder: int) -> None:
    _tell("move", source, source_folder)
    _tell("replace", target, target_folder)


_EVENTS: dict[str, Any] = {
    "open": _on_open,
    "os.mkdir": lambda name, _mode, folder: _tell("mkdir", name, folder),
    "os.rmdir": lambda name, folder=-1: _tell("rmdir", name, folder),
    "os.remove": lambda name, folder: _tell("remove", name, folder),
    "os.rename": _on_rename,
    "os.symlink": lambda _target, name, folder: _tell("replace", name, folder),
    "os.system": lambda command: _tell("command", command),
    "subprocess.Popen": lambda _program, words, *_: _tell("command", str(words)),
    "tempfile.mkdtemp": lambda path: _tell("temporary", path),
    "tempfile.mkstemp": lambda path: _tell("temporary", path),
}


def unheard(function: Callable[..., Any], *arguments: Any) -> Any:
    """Calls a function of the agent's, whose files the listeners are not to hear of."""
    thread = get_ident()
    if thread in _unheard:
        return function(*arguments)
    _unheard.add(thread)
    try:
        return function(*arguments)
    finally:
        _unheard.discard(thread)


def is_unheard() -> bool:
    return get_ident() in _unheard


def _dispatch(event: str, arguments: tuple[Any, ...]) -> None:
    if not is_unheard():
        unheard(_EVENTS[event], *arguments)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _EVENTS:
        _dispatch(event, arguments)


def listen(listener: Listener) -> None:
    if not _listeners:
        sys.addaudithook(_on_event)
    _listeners.append(listener)


def _announce(owner: Any, name: str, position: int, keyword: str) -> None:
    """Has a native writer announce the file that it gets at that position, or by that keyword."""
    original = getattr(owner, name, None)
    if owner is None or original is None:
        return

    @functools.wraps(original)
    def writer(*args: Any, **kwargs: Any) -> Any:
        file = args[position] if position < len(args) else kwargs.get(keyword)
        if isinstance(file, (str, os.PathLike)):
            _on_event("open", (file, "w", os.O_WRONLY | os.O_CREAT | os.O_TRUNC))
        try:
            return original(*args, **kwargs)
        except BaseException as error:
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise

    setattr(owner, name, writer)


def wrap_torch_save(module: ModuleType) -> None:
    _announce(getattr(module, "_open_zipfile_writer_file", None), "__init__", 1, "name")


def wrap_script_module(module: ModuleType) -> None:
    _announce(getattr(module, "RecursiveScriptModule", None), "save", 1, "f")


def wrap_safetensors(module: ModuleType) -> None:
    _announce(module, "serialize_file", 1, "filename")


def hide_from_compiler(dynamo: ModuleType) -> None:
    dynamo.eval_frame.skip_code(_on_event.__code__)
    globals()["_dispatch"] = dynamo.disable(_dispatch)

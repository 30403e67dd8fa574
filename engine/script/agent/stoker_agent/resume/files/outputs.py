"""Lets a restarted script deal with its own earlier results as it did at its first start.

A script may refuse an output folder that exists, take the next free name, or resume from its own checkpoint. So until
it trains again, what the run has made is hidden from `os.stat` and `os.listdir`. The repeated updates may also make
a folder, or delete an old checkpoint, a second time. That is not an error.
"""

from __future__ import annotations

import contextlib
import errno
import functools
import os
from collections.abc import Callable
from typing import Any

from ... import resume
from ...core import writes
from . import journal

# A folder that the script filled with larger files before it trained holds its data, and stays in sight.
MOST_SETTINGS_BYTES = 64 << 10
DATA = frozenset({"data", "dataset", "datasets", "raw"})

_hidden: set[str] = set()
_made: set[str] = set()  # folders that the script may make once more
_removed: set[str] = set()  # files that it may delete once more
_originals: dict[str, Any] = {}


def _path_of(given: Any, keywords: dict[str, Any]) -> str:
    is_path = isinstance(given, (str, bytes, os.PathLike)) and keywords.get("dir_fd") is None
    return journal.resolve(os.fsdecode(given), follows_link=False) if is_path else ""


def is_hidden(path: str) -> bool:
    return path in _hidden


def reveal(path: str) -> None:
    _hidden.discard(path)


class _Replacement:
    """It is not a function, which would become a method where pathlib keeps it in a class."""

    def __init__(self, original: Callable[..., Any], function: Callable[..., Any]) -> None:
        self._original, self._function = original, function
        functools.update_wrapper(self, original)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return self._function(_path_of(args[0], kwargs) if args else "", lambda: self._original(*args, **kwargs))
        except OSError as error:
            raise error.with_traceback(None) from None


def _replace(name: str, function: Callable[..., Any]) -> None:
    original = _originals[name] = getattr(os, name)
    replacement = _Replacement(original, function)
    for supported in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
        if original in supported:
            supported.add(replacement)
    setattr(os, name, replacement)


def _stat(path: str, original: Callable[[], Any]) -> Any:
    if path in _hidden and not writes.is_unheard():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
    return original()


def _listdir(path: str, original: Callable[[], Any]) -> Any:
    names = original()
    return names if writes.is_unheard() else [name for name in names if f"{path}/{os.fsdecode(name)}" not in _hidden]


def _tolerant(paths: set[str], error: type[OSError]) -> Callable[..., Any]:
    def call(path: str, original: Callable[[], Any]) -> None:
        with contextlib.suppress(*[error] * (path in paths)):
            paths.discard(path)
            reveal(path)
            original()

    return call


def _results() -> set[str]:
    """What the run has made, without the data that it has prepared."""
    first = journal.first_entries()
    made = {path for path, entry in first.items() if entry.size < 0 and not DATA & set(path.lower().split("/"))}
    in_training = {each.path for each in journal.entries() if each.is_in_training or each.action == "append"}
    hidden = made & in_training
    for folder in (path for path in made if first[path].action == "mkdir"):
        inside = {path for path in made if path.startswith(folder + "/")}
        sizes = [os.path.getsize(each) for each in map(journal.absolute, inside) if os.path.isfile(each)]
        if inside & in_training or max(sizes, default=0) <= MOST_SETTINGS_BYTES:
            hidden |= {folder, *inside}
    return hidden


def start_hiding() -> None:
    for entry in journal.entries():
        if entry.action == "remove" or (entry.action == "mkdir" and entry.size < 0):
            (_removed if entry.action == "remove" else _made).add(journal.absolute(entry.path))
    _hidden.update(map(journal.absolute, _results()))
    if _hidden:
        _replace("stat", _stat)
        _replace("listdir", _listdir)
        os.register_at_fork(after_in_child=stop_hiding)
    if _made:
        _replace("mkdir", _tolerant(_made, FileExistsError))
    for name in ("remove", "unlink") if _removed else ():
        _replace(name, _tolerant(_removed, FileNotFoundError))


def stop_hiding() -> None:
    _hidden.clear()
    for name in ("stat", "listdir"):
        if name in _originals:
            setattr(os, name, _originals.pop(name))


def _cut_logs_once() -> None:
    from . import logs

    with contextlib.suppress(FileNotFoundError):
        os.remove(resume.own_path("from-the-start"))
        logs.cut_back({"journal": 0, "sizes": {}})


def start_again() -> None:
    """For a start from nothing. The first process to get here takes the logs back to before the run."""
    writes.unheard(_cut_logs_once)
    start_hiding()
    journal.before_change = lambda _action, path, _flags: reveal(path)

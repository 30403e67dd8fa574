"""The list of the files that a run's script has written, in all its processes and starts.

An entry is `ACTION SIZE PATH` and a zero byte. The action is "append", "write", "mkdir" or "remove", in capitals once
training has begun. The size is the file's before that action, or -1 if there was none. Downloads, caches and temporary
files are left out.
"""

from __future__ import annotations

import os
import stat

from ... import resume
from ...core import writes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

SETTINGS = (".yaml", ".yml", ".json", ".toml", ".ini", ".cfg", ".gin", ".conf")
FOREIGN = frozenset({"wandb", "mlruns", "mlartifacts", "hub", "site-packages", "dist-packages"})
FOREIGN_PARTS = ("cache", "download", "torchinductor", "torchelastic", "pymp-")


class Entry:
    def __init__(self, action: str, size: int, path: str, offset: int) -> None:
        self.action, self.is_in_training = action.lower(), action.isupper()
        self.size, self.path, self.offset = size, path, offset


settings_files: set[str] = set()  # those that this process has read during its start-up
before_change: Callable[[str, str, int], object] | None = None  # a listener that hears only of the script's own files
_noted: set[tuple[str, str]] = set()
_temporary: set[str] = set()
_entries: list[Entry] = []
_length = 0  # of the part of the file that is in _entries


def portable(path: str) -> str:
    """A path within the working folder becomes relative, since a fork or a trial works in another folder."""
    return os.path.normpath(os.path.join(resume.WORKING_FOLDER, path)).removeprefix(resume.WORKING_FOLDER + "/")


def absolute(path: str) -> str:
    return os.path.join(resume.WORKING_FOLDER, path)


def resolve(given: str, follows_link: bool) -> str:
    folder, name = os.path.split(given.rstrip("/"))
    return os.path.realpath(given) if follows_link else os.path.normpath(os.path.join(os.path.realpath(folder), name))


def _is_foreign(path: str) -> bool:
    if path.startswith(("/proc/", "/sys/", "/dev/")) or path.endswith(".lock"):
        return True
    *folders, _ = path[len(os.path.commonpath([path, resume.WORKING_FOLDER])) :].lower().split("/")
    if any(name.startswith(".") or name in FOREIGN or any(map(name.count, FOREIGN_PARTS)) for name in folders):
        return True
    while path not in _temporary and path != "/":
        path = os.path.dirname(path)
    return path in _temporary


def _note(action: str, path: str) -> None:
    action = action.upper() if resume.HAS_BEGUN in os.environ else action
    if (action, path) in _noted:
        return
    _noted.add((action, path))
    size = os.lstat(path).st_size if os.path.lexists(path) else -1
    with open(resume.own_path("written"), "ab", buffering=0, opener=resume.open_private) as file:
        file.write(os.fsencode(f"{action} {size} {portable(path)}\0"))


def _is_special(path: str) -> bool:
    return os.path.exists(path) and stat.S_IFMT(os.stat(path).st_mode) not in (stat.S_IFREG, stat.S_IFDIR)


def _hear(action: str, given: str, flags: int) -> None:
    if action == "read":
        if given.endswith(SETTINGS) and resume.HAS_BEGUN not in os.environ and not _is_foreign(os.path.abspath(given)):
            settings_files.add(portable(os.path.abspath(given)))
        return
    path = given if action == "command" else resolve(given, follows_link=action == "write")
    if action == "temporary":
        _temporary.add(path)
    elif action == "command" and before_change:
        before_change(action, path, flags)
    elif action != "command" and not _is_foreign(path + "/" * (action == "mkdir")) and not _is_special(path):
        if before_change and before_change(action, path, flags):
            return
        noted = {"write": "append" if flags & os.O_APPEND else "write", "replace": "write", "mkdir": "mkdir"}
        try:  # noqa: SIM105  (contextlib is not imported yet)
            _note(noted.get(action, "remove"), path)
        except OSError:  # a full disk, or a deleted run, must not fail the script's own write
            pass


def entries() -> list[Entry]:
    global _length
    path = resume.own_path("written")
    if os.path.exists(path) and os.stat(path).st_size > _length:
        with open(path, "rb") as file:
            file.seek(_length)
            *records, _ = file.read().split(b"\0")
        for record in records:
            action, size, name = (*os.fsdecode(record).split(" ", 2), "", "")[:3]
            if size.lstrip("-").isdigit():
                _entries.append(Entry(action, int(size), name, _length))
            _length += len(record) + 1
    return _entries


def forget_entries() -> None:
    global _length
    _entries.clear()
    _length = 0


def length() -> int:
    entries()
    return _length


def first_entries() -> dict[str, Entry]:
    """For each path, the first thing that the run did to it."""
    return {entry.path: entry for entry in reversed(entries())}


def start() -> None:
    writes.listen(_hear)

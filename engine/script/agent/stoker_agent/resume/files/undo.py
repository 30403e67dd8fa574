"""Keeps what a run-up is about to overwrite. The host puts it back when the run-up ends, in whatever way.

The host makes the folder `undo` before it starts the script, and removes it afterwards. engine/script/rerun/undo.h
describes the list in it.
"""

from __future__ import annotations

import fcntl
import os
import re
import shutil
from collections.abc import Callable
from typing import IO

from ... import resume
from . import journal, outputs

CHANGING_COMMAND = re.compile(r"\b(rm|mv|cp|tee|rsync)\b|>")
MOST_COPIED_BYTES = 16 << 20  # before a shell command; a larger file is only linked
VARYING = re.compile(r"(?i)[0-9a-f]{6,}|\d+|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec")

is_in_loop = False  # the run-up has reached the script's loops, so any new file is a result of its throw-away work
twins: dict[str, str] = {}  # a path that the run-up has made, and the one that the first start made in its place


def _pattern(path: str) -> str:
    """TensorBoard's files are named after the machine too."""
    return VARYING.sub("#", path.partition("tfevents.")[0])


def _find_twin(path: str) -> str | None:
    """A twin's name differs only by a time, a count or a random id."""
    name = journal.portable(path)
    made = [entry.path for entry in journal.entries() if entry.size < 0 and not entry.is_in_training]
    alike = (journal.absolute(each) for each in made if name not in made and _pattern(each) == _pattern(name))
    return next((each for each in alike if each not in twins.values()), None)


def _keep(path: str, copy: str, may_link: bool) -> None:
    if may_link:
        try:
            return os.link(path, copy, follow_symlinks=False)
        except OSError:  # another file system
            pass
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.copytree(path, copy, symlinks=True)
    else:
        shutil.copy2(path, copy, follow_symlinks=False)
    return None


def _read(listed: IO[bytes]) -> list[list[str]]:
    listed.seek(0)
    return [os.fsdecode(record).split(" ", 3) for record in listed.read().split(b"\0")[:-1]]


def listed_paths() -> list[str]:
    if not os.path.exists(resume.own_path("undo/list")):
        return []
    with open(resume.own_path("undo/list"), "rb") as listed:
        return [record[3] for record in _read(listed)]


def _preserve(listed: IO[bytes], action: str, path: str, flags: int) -> bool:
    """Returns whether the host will delete the path."""
    records = _read(listed)
    known = {record[0] for record in records if record[3] == path}
    size = time = 0
    if "new" in known or (action == "mkdir" and os.path.lexists(path)):
        return "new" in known
    if not os.path.lexists(path):
        twin = _find_twin(path)
        if twin:
            twins[path] = twin
        if known or not (
            twin
            or ((is_in_loop or resume.HAS_BEGUN in os.environ) and (action != "mkdir" or resume.PURPOSE == "trial"))
        ):
            return False
        kind = "new"
    elif action == "rmdir":
        kind = "folder"
    elif flags & os.O_APPEND:
        kind, size, time = "size", os.stat(path).st_size, os.stat(path).st_mtime_ns
    else:
        kind = "kept"
    copy = resume.own_path(f"undo/{len(records)}")
    if "kept" in known:
        first = next(at for at, record in enumerate(records) if record[0] == "kept" and record[3] == path)
        copy = resume.own_path(f"undo/{first}")
    elif kind not in known:
        is_replaced = action != "write" or flags & os.O_TRUNC
        if kind == "kept":
            is_small = action == "command" and os.lstat(path).st_size <= MOST_COPIED_BYTES
            _keep(path, copy, may_link=bool(is_replaced) and not is_small)
        listed.write(os.fsencode(f"{kind} {size} {time} {path}\0"))
    if action == "write" and os.path.lexists(copy) and os.path.exists(path) and os.path.samefile(path, copy):
        os.unlink(path)  # the script gets a file of its own
        if not flags & os.O_TRUNC or not flags & os.O_CREAT:
            shutil.copy2(copy, path)
    if flags & os.O_EXCL and kind == "kept" and os.path.lexists(path) and outputs.is_hidden(path):
        os.unlink(path)
    return kind == "new"


def _before_change(action: str, path: str, flags: int) -> bool:
    """Returns True to keep the change out of the journal."""
    if not os.path.isdir(resume.own_path("undo")):
        return False
    with open(resume.own_path("undo/list"), "a+b", buffering=0) as listed:
        fcntl.flock(listed, fcntl.LOCK_EX)
        if action != "command":
            return _preserve(listed, action, path, flags)
        for name in journal.first_entries() if CHANGING_COMMAND.search(path) else ():
            if os.path.lexists(each := journal.absolute(name)):
                _preserve(listed, "rmdir" if os.path.isdir(each) else action, each, 0)
    return False


def start(refuse: Callable[[str], object]) -> None:
    def before_change(action: str, path: str, flags: int) -> bool:
        try:
            is_undone = _before_change(action, path, flags)
        except OSError as error:
            refuse(f"{journal.portable(path)} cannot be kept safe while the script starts again: {error.strerror}")
            raise
        outputs.reveal(path)
        return is_undone

    journal.before_change = before_change

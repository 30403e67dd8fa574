"""Keeps a trial from overwriting the user's files, or those of another trial. A fork or a replay counts as a trial.

The trial runs in a mirror of the user's folder, which src/sweep/files/mirror.h describes. Two kinds
of write could still reach a file that is not the trial's own:

- A write to one of the mirror's links. The link is first replaced with a private file.
- A write to an output outside the mirror. The trial waits for its turn, saves what is there, and
  lists the path, so that the sweep can move the output away when the trial has ended.
"""

from __future__ import annotations

import fcntl
import os
import sys
import time

from . import resume
from .core import writes

WEIGHTS = {"pt", "pth", "ckpt", "bin", "safetensors", "pkl", "joblib", "h5", "keras", "onnx", "npz"}
CACHES = ("cache", "download", "torchinductor", "site-packages")
DATA = {"data", "dataset", "datasets", "raw"}
OUTPUT_OPTIONS = {"o", "out", "outdir", "output", "save", "savedir"}
TURN_SECONDS = 0.1

# The sweep gives the trial's area, the user's folder, and the arguments that no other trial has.
_area, _folder, *_own_words = os.environ["STOKER_FILES"].split("\n")
_area_descriptor = os.open(_area, os.O_PATH)  # it follows a sweep that is renamed
_own_paths: set[str] = set()
_settled: set[str] = set()  # paths that need no more care, with all that is under them


def _is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def _is_among(path: str, folders: set[str]) -> bool:
    while path not in folders and path != "/":
        path = os.path.dirname(path)
    return path in folders


def _absolute_paths(words: list[str]) -> dict[str, str]:
    """Each absolute path among a command's words, with its option. Options such as --data are left out."""
    paths = {}
    for previous, word in zip(["", *words], words):
        option, equals, value = word.partition("=")
        if word.startswith("/") or not equals:
            option, value = previous if previous.startswith("-") else "", word
        if value.startswith("/") and not any(name in option.lower() for name in ("data", *CACHES)):
            paths[os.path.realpath(value)] = option.lower()
    return paths


def _is_cache(names: list[str]) -> bool:
    return any(name.startswith(".") or name == "hub" or any(map(name.lower().count, CACHES)) for name in names)


def _is_output(path: str, is_folder: bool, linked_from: str) -> bool:
    """Whether a path outside the mirror is a result of the script's, unlike a download or a cache."""
    if path.endswith(".lock") or path.startswith(("/proc/", "/sys/")) or os.path.dirname(path) == "/dev":
        return False
    program, *words = getattr(sys, "argv", None) or [""]
    homes = [(path, home) for home in (_folder, *_absolute_paths(words))]
    if os.path.isfile(program):
        homes.append((path, os.path.dirname(os.path.realpath(program))))
    if linked_from:
        homes.append((linked_from, os.path.commonpath([linked_from, _folder])))
    for name, home in homes:
        names = name[len(home) :].lower().split("/")[: None if is_folder else -1]
        if _is_within(name, home) and not _is_cache(names) and not DATA.intersection(names):
            return True
    *folders, file = path.split("/")
    if resume.IS_CHECK:
        return not _is_cache(folders + [file] * is_folder) and not DATA.intersection(map(str.lower, [*folders, file]))
    is_named = any(_is_within(name, home) for name, home in homes)
    return not is_named and not _is_cache(folders) and bool(WEIGHTS.intersection(file.split(".")[1:]))


def _copy(source: str, target: str, temporary: str) -> None:
    import shutil

    os.makedirs(os.path.dirname(target), exist_ok=True)
    if os.path.isdir(source) and not os.path.islink(source):
        shutil.copytree(source, temporary, symlinks=True)
    else:
        shutil.copy2(source, temporary, follow_symlinks=False)
    os.replace(temporary, target)


def _await_turn(area: str) -> None:
    files, name = os.path.split(area)
    os.close(os.open(f"{files}/.in-turns", os.O_WRONLY | os.O_CREAT, 0o666))
    while True:
        try:
            os.symlink(name, f"{files}/.turn")
            return
        except FileExistsError:
            if os.path.realpath(f"{files}/.turn") == area:
                return
        time.sleep(TURN_SECONDS)


def _claim(area: str, path: str) -> None:
    """The list is locked and read again, since another rank may have written the path already."""
    with open(f"{area}/outside", "a+b") as listed:
        fcntl.flock(listed, fcntl.LOCK_EX)
        listed.seek(0)
        if not _is_among(path, set(os.fsdecode(listed.read()).split("\0"))):
            if os.path.lexists(path):
                _copy(path, f"{area}/before{path}", f"{area}/copy-{os.getpid()}")
            listed.write(os.fsencode(path) + b"\0")
    _settled.add(path)


def _claim_in_turn(area: str, path: str, is_folder: bool) -> None:
    parent = top = os.path.dirname(path)
    had_parent = os.path.isdir(parent)
    _await_turn(area)
    if had_parent and not os.path.isdir(parent):  # it was the folder of the trial that had the turn
        while not os.path.isdir(os.path.dirname(top)):
            top = os.path.dirname(top)
        _claim(area, top)
        os.makedirs(parent, exist_ok=True)
    if not (is_folder and os.path.isdir(path)):
        _claim(area, path)


def _prepare(given: str, flags: int | None, is_folder: bool) -> None:
    """Runs before a path is opened with these flags or, with none, is made, renamed or removed."""
    area = os.path.realpath(f"/proc/self/fd/{_area_descriptor}")
    root = f"{area}/root"
    parent, last = os.path.split(given.rstrip("/"))
    entry = os.path.normpath(os.path.join(os.path.realpath(parent), last))
    path = entry if flags is None else os.path.realpath(entry)
    sweep = os.path.dirname(os.path.dirname(area))
    if _is_within(path, sweep) or _is_among(path, _settled) or not os.path.isdir(area):
        return
    if flags is not None and _is_within(entry, root):
        if os.path.isfile(path) and flags & os.O_TRUNC and flags & os.O_CREAT:
            os.unlink(entry)
        elif os.path.isfile(path) and not flags & os.O_EXCL:
            _copy(path, entry, f"{area}/copy-{os.getpid()}")
        return
    is_special = os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)
    leads_to_own = any(_is_within(own, path) for own in _own_paths)
    is_appended = flags is not None and flags & os.O_APPEND and not resume.IS_CHECK
    written = os.path.abspath(given)
    linked_from = written[len(root) :] if _is_within(written, root) else ""
    if not (is_special or is_appended or leads_to_own) and _is_output(path, is_folder, linked_from):
        _claim_in_turn(area, path, is_folder)


def _hear(action: str, path: str, flags: int) -> None:
    if action == "temporary":
        _settled.add(os.path.realpath(path))
    elif action in ("write", "mkdir", "remove", "move", "replace"):
        _prepare(path, flags if action == "write" else None, is_folder=action == "mkdir")


def install() -> None:
    _own_paths.update(_absolute_paths(_own_words))
    _settled.update(_own_paths)
    # A script may look in its output folder for a checkpoint to resume from, before it writes there.
    for path, option in _absolute_paths(getattr(sys, "argv", [])).items():
        is_output = OUTPUT_OPTIONS.intersection(option.replace("_", "-").split("-"))
        if is_output and path not in _own_paths and path != os.devnull:
            _await_turn(os.path.realpath(_area))
    writes.listen(_hear)

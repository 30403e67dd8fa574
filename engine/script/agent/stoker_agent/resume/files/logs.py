"""A script's logs: the files that it appends to, or keeps open. A resume cuts them back to the checkpoint."""

from __future__ import annotations

import contextlib
import fcntl
import gc
import io
import os
import shutil
import time
import weakref
import zlib
from typing import Any

from ... import resume
from . import journal

Marks = dict[str, Any]  # "journal": its length; "sizes": for each log, its size and the checksum of its last bytes

TAIL_BYTES = 256
# A log that changed this long after the run's last sign of life has been written by something else.
LATE_SECONDS = 10.0

_streams: weakref.WeakSet[Any] = weakref.WeakSet()
_unbuffered: set[tuple[int, str]] = set()  # open files that have no stream


def open_files() -> dict[int, str]:
    """The descriptors that this process has open for writing, with the paths of their files."""
    found = {}
    for name in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            path = os.readlink(f"/proc/self/fd/{name}")
            if path.startswith("/") and fcntl.fcntl(int(name), fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY:
                found[int(name)] = path
    return found


def _descriptor_of(stream: Any) -> int:
    try:
        return stream.fileno()
    except (OSError, ValueError):
        return -1


def flush(files: dict[int, str]) -> None:
    """Writes out what Python has buffered for these files. Searching all objects is slow, so it is done seldom."""
    streams = {_descriptor_of(each) for each in _streams}
    if any(each not in streams and (each, path) not in _unbuffered for each, path in files.items()):
        kinds = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
        _streams.update(each for each in gc.get_objects() if type(each) in kinds)
        streams = {_descriptor_of(each) for each in _streams}
        _unbuffered.update(pair for pair in files.items() if pair[0] not in streams)
    for stream in list(_streams):
        with contextlib.suppress(OSError, ValueError, RuntimeError):
            if _descriptor_of(stream) in files:
                stream.flush()


def _tail_checksum(path: str, size: int) -> int:
    with open(path, "rb") as file:
        return zlib.crc32(os.pread(file.fileno(), min(size, TAIL_BYTES), max(size - TAIL_BYTES, 0)))


def _flush_held(entries: list[journal.Entry]) -> dict[int, str]:
    """Returns the descriptors and paths of the script's own open files."""
    written = {journal.absolute(entry.path) for entry in entries}
    held = {descriptor: path for descriptor, path in open_files().items() if path in written}
    flush(held)
    return held


def flush_at_exit() -> None:
    """Python flushes a file that the script never closes as it frees the file. If the agent has kept the file alive,
    the garbage collector may close its descriptor first, and lose its last lines."""
    with contextlib.suppress(OSError):
        _flush_held(journal.entries())


def mark() -> Marks:
    entries, sizes = journal.entries(), {}
    if entries:
        held = _flush_held(entries)
        appended = {entry.path for entry in entries if entry.action == "append"}
        for name in appended.union(map(journal.portable, held.values())):
            with contextlib.suppress(OSError):
                size = os.path.getsize(journal.absolute(name))
                sizes[name] = [size, _tail_checksum(journal.absolute(name), size)]
    return {"journal": journal.length(), "sizes": sizes}


def _make_own(path: str) -> bool:
    """In a mirror, a file may be a link to another run's. Returns whether this run may now change the file."""
    if not resume.MIRROR_AREA:
        return True
    if not os.path.realpath(os.path.dirname(path)).startswith(resume.MIRROR_AREA + "/"):
        return resume.PURPOSE not in ("fork", "replay")
    if os.path.islink(path):
        os.replace(shutil.copy2(path, resume.own_path("copy")), path)
    return True


def _cut(path: str, size: int) -> None:
    """What is cut off stays in the run's folder. A size of -1 deletes the file."""
    os.makedirs(resume.own_path("cut"), exist_ok=True)
    kept = resume.own_path(f"cut/{time.strftime('%Y%m%d-%H%M%S')}-{os.path.basename(path)}")
    with open(path, "r+b") as file, open(kept, "ab", opener=resume.open_private) as copy:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(max(size, 0))
        while piece := file.read(1 << 20):
            copy.write(piece)
        copy.flush()
        file.truncate(max(size, 0))
    if size < 0:
        os.remove(path)


def cut_back(marks: Marks) -> list[str]:
    """Returns the logs that it has left alone, because something else has changed them."""
    later = [entry for entry in journal.entries() if entry.offset >= marks["journal"]]
    made = {
        path for path, first in journal.first_entries().items() if first.size < 0 and first.offset >= marks["journal"]
    }
    appended = (entry for entry in reversed(later) if entry.action == "append")
    sizes = {**{entry.path: [-1 if entry.path in made else entry.size, None] for entry in appended}, **marks["sizes"]}
    deadline = float(os.environ.get("STOKER_LAST_ALIVE") or "inf") + LATE_SECONDS
    left = []
    for name, (size, checksum) in sizes.items():
        path = journal.absolute(name)
        with contextlib.suppress(FileNotFoundError):
            if os.path.getsize(path) <= size or not _make_own(path):
                continue
            if os.path.getmtime(path) > deadline or checksum not in (None, _tail_checksum(path, max(size, 0))):
                left.append(name)
            else:
                _cut(path, size)
    return left


def reopen(files: dict[int, str], twins: dict[str, str]) -> None:
    """Points each descriptor at the end of the file that is now at its path, or at its twin's."""
    for descriptor, path in files.items():
        with contextlib.suppress(OSError):
            flags = fcntl.fcntl(descriptor, fcntl.F_GETFL) & (os.O_ACCMODE | os.O_APPEND)
            target = twins[path] if path in twins and _make_own(twins[path]) else path
            new = os.open(target, flags | os.O_CREAT, 0o666)
            os.lseek(new, 0, os.SEEK_END)
            os.dup2(new, descriptor, inheritable=os.get_inheritable(descriptor))
            os.close(new)

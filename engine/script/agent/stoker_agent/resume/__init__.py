"""Resuming a script that has no resume code. docs/resume.md explains the method.

keeper.py     in any run: takes the snapshots that checkpoints hold
run_up.py     in a resumed run: brings the script to the saved place, and puts the snapshot back
seeds.py      gives a resumed run the seeds that the first start drew
proof.py      measures the loss that a resume after a stop must find again
termination.py  lets SIGTERM wait for a checkpoint
progress.py   works out the run's length from the script's loops
place/        where the script is: its frames, its loops, and their source
state/        what the script holds: its variables, generators, iterators and loaders
files/        what the script writes: its logs, and the files that a run-up must not destroy
"""

from __future__ import annotations

import atexit
import os

# The host sets these, in engine/script/rerun/rerun.c.
FOLDER = os.environ.get("STOKER_RESUME_FOLDER", "")
PURPOSE = os.environ.get("STOKER_RERUN", "")  # why the script is started again, such as "fork"; "" at its first start
CHECKPOINT = os.environ.get("STOKER_RESUME", "")  # where the loop's state is; "" for a start from the beginning
HAS_RUN_UP = bool(os.environ.get("STOKER_RUN_UP"))  # that state is a plain loop's, and not a framework's
IS_CHECK = bool(os.environ.get("STOKER_CHECK"))  # the script runs under `stoker check`
# In a mirror of the user's folder (see ../mirror.py): the mirror's area, and that folder.
MIRROR_AREA, USERS_FOLDER, *_ = *os.environ.get("STOKER_FILES", "").split("\n"), ""
# The process that trains sets this to its FOLDER, so that the processes it starts from then on are left alone.
HAS_BEGUN = "STOKER_HAS_BEGUN"

WORKING_FOLDER = ""  # as the process started
_held_folder = ""


class Unresumable(Exception):
    """The message says why the script cannot be resumed, in words for the user."""


def own_path(name: str) -> str:
    """The path of a file in the run's folder for resuming."""
    return f"{_held_folder or FOLDER}/{name}"


def hold_folder() -> None:
    """Keeps `own_path` valid if the run is renamed. Only a process that imports torch spends a descriptor on this."""
    global _held_folder
    if os.path.isdir(FOLDER):
        _held_folder = f"/proc/self/fd/{os.open(FOLDER, os.O_PATH)}"


def move_folder(folder: str) -> None:
    """For a rank on another machine that has found the run's folder. It brings along what it has written so far."""
    global FOLDER
    import contextlib
    import shutil

    from .files import journal

    if os.path.samefile(folder, FOLDER):
        return
    for name in os.listdir(FOLDER):
        if name.startswith("seeds-") and not os.path.exists(f"{folder}/{name}"):
            shutil.copy(f"{FOLDER}/{name}", f"{folder}/{name}")
    with contextlib.suppress(FileNotFoundError):
        os.rename(f"{FOLDER}/written", taken := f"{FOLDER}/written-{os.getpid()}")
        with open(taken, "rb") as source, open(f"{folder}/written", "ab", buffering=0, opener=open_private) as file:
            file.write(source.read())
    journal.forget_entries()
    FOLDER = os.environ["STOKER_RESUME_FOLDER"] = folder
    hold_folder()


def is_on() -> bool:
    return bool(WORKING_FOLDER)


def open_private(path: str, flags: int) -> int:
    """An opener for files that only the user may read, since a script's variables may hold anything."""
    return os.open(path, flags, 0o600)


def state_path(checkpoint: str, rank: int) -> str:
    return f"{checkpoint}/state-{rank}.safetensors"


def start() -> None:
    """Runs as Python starts, in every process of the script."""
    global WORKING_FOLDER
    if not os.path.isdir(FOLDER):
        return
    WORKING_FOLDER = os.getcwd()
    if os.environ.get(HAS_BEGUN) == FOLDER:
        return
    from . import seeds
    from .files import journal, logs

    journal.start()
    atexit.register(logs.flush_at_exit)
    seeds.start()
    if PURPOSE:
        _start_again()


def _start_again() -> None:
    from .files import outputs

    if HAS_RUN_UP:
        outputs.start_hiding()  # before pathlib is imported
        from . import run_up

        run_up.start()
    elif PURPOSE and not CHECKPOINT:
        outputs.start_again()
    if PURPOSE == "trial" and not HAS_RUN_UP:
        from . import run_up
        from .files import undo

        undo.start(run_up.refuse)


def begin_training() -> None:
    """The script's start-up is over."""
    from . import seeds
    from .files import outputs

    os.environ[HAS_BEGUN] = FOLDER
    seeds.stop()
    outputs.stop_hiding()

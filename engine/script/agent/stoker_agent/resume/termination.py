"""Lets a SIGTERM that reaches the script itself wait for a checkpoint, as when Slurm signals a whole job.

The first SIGTERM is reported to the host, which saves and then sends another. The second ends the process at once, even
if it hangs outside Python. A script that handles SIGTERM itself is left alone.
"""

from __future__ import annotations

import ctypes
import os
import signal
import threading
from typing import Any

from .. import resume
from ..core import events
from ..core.agent import agent
from ..core.link import Link
from ..core.subscribers import Subscriber


def _on_signal(number: int, _: Any) -> None:
    """It makes a connection of its own, since the agent may be in the middle of a message."""
    signal.signal(number, signal.SIG_DFL)
    try:
        if agent.on:
            link = Link()
            link.send({"signalled": number})
            if link.receive(seconds=5.0):
                return link.close()
    except OSError:
        pass
    return os.kill(os.getpid(), number)


def _disarm() -> None:
    if signal.getsignal(signal.SIGTERM) is _on_signal and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _arm(training: events.Training) -> None:
    """Outside Slurm, a launcher's SIGTERM means that another rank has failed, and no update will follow."""
    is_main = threading.current_thread() is threading.main_thread()
    is_alone = training.about["ranks"] == 1 or "SLURM_JOB_ID" in os.environ
    if is_main and is_alone and not agent.loop.name and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        library = ctypes.CDLL(None)
        library.signal.restype, once = ctypes.c_void_p, library.sysv_signal
        signal.signal(signal.SIGTERM, _on_signal)
        once(signal.SIGTERM, ctypes.c_void_p(library.signal(signal.SIGTERM, None)))  # the kernel resets the handler
        os.register_at_fork(after_in_child=_disarm)
    training.about["defers_sigterm"] = signal.getsignal(signal.SIGTERM) is _on_signal


subscriber = Subscriber("saving at SIGTERM")
if resume.is_on():
    subscriber.subscribe(events.training_described, _arm)
    subscriber.subscribe(events.training_ended, lambda _: _disarm())

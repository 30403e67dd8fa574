"""The real-time signals with which the host looks into any process of the script, without ptrace.

engine/script/watch/signals.h has the same numbers. This module is imported as Python starts, so it imports next to
nothing. A forked worker inherits the handlers.
"""

from __future__ import annotations

import _signal
import faulthandler
import os

from .. import resume
from . import writes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

STACK, PROFILE, INTERRUPT = (_signal.SIGRTMAX - count for count in (3, 4, 5))


def _import_and_profile() -> None:
    from ..timing import profile

    profile.start()


def _start_profile(*_: Any) -> None:
    """It runs between any two of the script's instructions, so it must never raise."""
    try:
        writes.unheard(_import_and_profile)
    except Exception:
        return


def install() -> None:
    """faulthandler writes the stacks from C, so it answers even while the script is blocked outside Python."""
    try:
        file = os.open(resume.own_path("stacks"), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    except OSError:
        return
    _signal.signal(STACK, _signal.SIG_IGN)  # Python puts this back as it exits
    faulthandler.register(STACK, file, all_threads=True)
    _signal.signal(PROFILE, _start_profile)
    _signal.siginterrupt(PROFILE, False)

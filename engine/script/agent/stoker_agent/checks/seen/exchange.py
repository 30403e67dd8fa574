"""Comparing values between ranks or workers, through files in the run's folder. A collective could hang them."""

from __future__ import annotations

import contextlib
import json
import os
from typing import Any

from ... import resume
from ...core import writes


def _write(path: str, value: Any) -> None:
    with contextlib.suppress(OSError):
        with open(path + ".tmp", "w", opener=resume.open_private) as file:
            json.dump(value, file)
        os.replace(path + ".tmp", path)


def put(topic: str, number: int, value: Any) -> None:
    if resume.is_on():
        writes.unheard(_write, resume.own_path(f"workers/{topic}-{number}.json"), value)


def get(topic: str, number: int) -> Any:
    """Returns None until that rank or worker has put its value."""
    try:
        with open(resume.own_path(f"workers/{topic}-{number}.json")) as file:
            return json.load(file)
    except OSError:
        return None

"""Comparing values between ranks or workers, without a collective, which could hang them.

The values go through files in the run's folder or, between ranks on several machines, through torch's store.
"""

from __future__ import annotations

import contextlib
import json
import os
from typing import Any

from .. import resume
from ..core import writes

store: Any = None  # joining.py sets it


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


def put_for_ranks(topic: str, rank: int, value: Any) -> None:
    if store is None:
        return put(topic, rank, value)
    store.set(f"{topic}/{rank}", json.dumps(value))
    store.add(f"{topic}/{rank}/count", 1)
    return None


def get_from_rank(topic: str, rank: int) -> Any:
    if store is None:
        return get(topic, rank)
    return json.loads(store.get(f"{topic}/{rank}")) if store.add(f"{topic}/{rank}/count", 0) else None

"""Barriers: the moments at which the script waits for the host.

The host decides everything. To carry out a command, it has all ranks stop at a barrier between the same two
updates. They obey it there until it says "go", so a pause is only a long barrier. An offer is a barrier
for one rank alone, which that rank asks for so that the host can save the weights.
"""

from __future__ import annotations

import itertools
import threading
from time import perf_counter
from typing import Any

from . import commands, events
from .agent import NEVER, agent
from .link import Message

_numbers = itertools.count(1)


def introduce(about: Message, mid_update: bool) -> Message:
    """Describes a new training to the host, and waits for the run's settings. Returns as wait_with_ranks does."""
    agent.begin(about)
    agent.is_new = True
    answer: Message = {}
    while agent.is_new and agent.on:  # a host that dies before it has started the training leaves it to the next
        lost_hosts = agent.lost_hosts
        agent.send({"hello": about})
        if lost_hosts == agent.lost_hosts:
            answer = wait_with_ranks(mid_update=mid_update)
        if lost_hosts == agent.lost_hosts:
            break
    agent.is_new = False
    return answer


def between_updates() -> None:
    """Stops here if a barrier is due. agents_call_barrier, in the host, explains how the ranks agree on the step."""
    if not agent.about:
        return
    events.between_updates.emit(None)
    while message := agent.receive(wait=agent.is_halted):
        commands.obey(message)
    if agent.on and agent.step >= agent.barrier_at:
        wait_with_ranks()


def wait_with_ranks(**details: Any) -> Message:
    """Obeys the host until it says "go". Returns that message, or {} if the host has died."""
    groups = {"groups": [group.describe() for group in agent.groups()]} if agent.rank == 0 else {}
    agent.barrier_at = NEVER
    go = _wait({**groups, **details}, None)
    agent.barrier_at, agent.is_halted = go.get("barrier_at", NEVER), False
    return go


def can_offer() -> bool:
    """For code that may run where an offer is not safe: in a worker, on another thread, or at a barrier."""
    is_main = threading.current_thread() is threading.main_thread()
    return is_main and not agent.barrier and agent.about is not None and agent.is_reporter()


def offer(reason: str, seconds: float | None, **details: Any) -> Message:
    """Offers the weights to the host, and obeys it until it says "go". Returns {} if it is silent for that long."""
    return _wait({"offer": reason, **details}, seconds)


def _wait(details: Message, seconds: float | None) -> Message:
    lost_hosts, number = agent.lost_hosts, next(_numbers)
    began = perf_counter() - agent.waited_seconds
    agent.fetcher.flush()
    agent.barrier = {"waiting": number, **details}
    try:
        events.waiting.emit(True)
        agent.send(agent.barrier)
        while lost_hosts == agent.lost_hosts and (message := agent.receive(True, seconds)):
            if message["do"] == "go" and message["barrier"] == number:
                agent.barrier = None
                return message
            commands.obey(message)
        return {}
    finally:
        agent.waited_seconds = perf_counter() - began
        events.waiting.emit(False)
        if agent.barrier:
            agent.barrier = None
            agent.send({"left": True})

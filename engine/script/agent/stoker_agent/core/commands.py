"""The host's commands. A new one is a function and a row of COMMANDS; the host's agents.h describes the messages.

A request is a command that gets a reply, with the function's result as its payload. The host gives each
request an id and a deadline, and drops a reply that comes after the deadline.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import NamedTuple

from . import events, tracebacks
from .agent import agent
from .link import Message


class Command(NamedTuple):
    function: Callable[[Message], object]
    is_request: bool = False


def _halt(_: Message) -> None:
    agent.is_halted = True


def _set_barrier(message: Message) -> None:
    agent.barrier_at, agent.is_halted = min(agent.barrier_at, message["step"]), False


def _start(message: Message) -> None:
    agent.step, agent.monitor, agent.is_new = message["step"], message["monitor"], False
    agent.has_all_shards = message.get("has_all_shards", False)
    agent.histograms_every, agent.histograms_exact = message["histograms_every"], message["histograms_exact"]


def _set_rates(message: Message) -> None:
    agent.factors = message["factors"]
    agent.decay_from, agent.finish_at = message["cooldown"]


def _save(request: Message) -> Message:
    from ..state.saving import saving

    events.saving.emit(True)
    try:
        return saving.save(request)
    finally:
        events.saving.emit(False)


def _settle(_: Message) -> list[str]:
    from ..resume import run_up

    return run_up.settle()


def _probe(_: Message) -> None:
    from ..resume import proof

    proof.probe()


def _load(request: Message) -> Message:
    from ..state.saving import saving

    return saving.load(request)


def _evaluate(_: Message) -> None:
    if not agent.loop.has_callback:
        raise RuntimeError("the framework's callback has stopped, so Stoker cannot validate")
    agent.loop.evaluate()


def _describe_batch(_: Message) -> Message | None:
    from ..inside.passes import passes

    return None if agent.rank and "offer" not in (agent.barrier or {}) else passes.describe_latest()


def _run_python(request: Message) -> Message:
    from ..inside.prompt import prompt

    return prompt.run(request["code"])


def _find_growth(_: Message) -> None:
    from ..inside import growth

    growth.start()


COMMANDS = {
    "halt": Command(_halt),
    "barrier_at": Command(_set_barrier),
    "start": Command(_start),
    "rates": Command(_set_rates),
    "finish": Command(lambda _: agent.loop.finish()),
    "off": Command(lambda _: agent.switch_off()),
    "probe": Command(_probe),
    "find_growth": Command(_find_growth),
    "batch": Command(_describe_batch, is_request=True),
    "py": Command(_run_python, is_request=True),
    "settle": Command(_settle, is_request=True),
    "save": Command(_save, is_request=True),
    "load": Command(_load, is_request=True),
    "eval": Command(_evaluate, is_request=True),
}


def _attempt(command: Command, message: Message) -> Message:
    try:
        result = command.function(message)
        json.dumps(result)  # a result that cannot be sent is this command's fault, and not the connection's
        return {"done": True, "result": result}
    except Exception as error:
        if tracebacks.is_scripts(error):
            raise
        return {"done": False, "reason": str(error) or type(error).__name__}


def obey(message: Message) -> None:
    """A command that fails is reported, and costs nothing else."""
    command = COMMANDS.get(message["do"])
    if command is None:  # "go", for a barrier that this rank has left already
        return
    if not command.is_request:
        outcome = _attempt(command, message)
        if not outcome["done"]:
            agent.warn("command-failed", f'the script could not carry out "{message["do"]}": {outcome["reason"]}')
    elif agent.barrier and message["barrier"] == agent.barrier["waiting"]:
        outcome = _attempt(command, message)
        agent.fetcher.flush()
        agent.send({**outcome, "barrier": message["barrier"], "request": message.get("request")})

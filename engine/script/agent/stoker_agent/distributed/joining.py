"""Brings the ranks on other machines to the run's host, as training begins.

Through torch's store, the ranks find out whether all of them have an agent, and which can reach a host. The first that
can opens a gateway (tunnel.py). Anybody on the network can read the store, so the gateway's address and secret go to
the other ranks in a broadcast instead.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import json
import os
import socket
import sys
import time
from typing import Any

from .. import resume
from ..core import events, link, tracebacks, writes
from ..core.agent import agent
from ..core.link import Message
from ..core.subscribers import Subscriber
from . import exchange, shards

ARRIVAL_SECONDS = 20.0  # a rank that is later than this has been started without Stoker
INVITATION_BYTES = 1 << 14
PRINTED_CHARACTERS = 1000  # in one message


class Obstacles:
    """What keeps a run on several machines from being loaded or restarted, as reasons for the user, or ""."""

    no_folder = no_restart = ""


obstacles = Obstacles()
_has_tried = False


def has_joined() -> bool:
    return exchange.store is not None


def _hosts_of_ranks(store: Any, rank: int, ranks: int) -> list[Message]:
    """Returns [] unless every rank has an agent. All ranks get the same answer, however late one is."""
    name = hashlib.sha256(os.environ["STOKER_AGENT"].encode()).hexdigest()
    store.set(f"host/{rank}", json.dumps({"name": name, "is_here": agent.has_host()}))
    deadline, count = time.monotonic() + ARRIVAL_SECONDS, store.add("ready", 1)
    while count < ranks and time.monotonic() < deadline:
        time.sleep(0.005)
        count = store.add("ready", 0)
    if store.compare_set("verdict", "", "all" if count == ranks else "some") != b"all":
        return []
    return [json.loads(store.get(f"host/{each}")) for each in range(ranks)]


def _own_address(master: str) -> list[str]:
    """The one on the way to the job's first machine. Connecting a UDP socket sends nothing."""
    with contextlib.suppress(OSError):
        family, _, _, _, place = socket.getaddrinfo(master, 1, type=socket.SOCK_DGRAM)[0]
        with socket.socket(family, socket.SOCK_DGRAM) as probe:
            probe.connect(place)
            address = probe.getsockname()[0]
            return [] if address.startswith("127.") or address == "::1" else [address]
    return []


def _invite() -> Message:
    """Returns {} if there can be no gateway."""
    from .tunnel import Gateway

    master = os.environ.get("MASTER_ADDR", "")
    is_local = master in ("localhost", "127.0.0.1")
    try:
        gateway, folder = Gateway(is_local), os.path.realpath(resume.own_path(""))
    except OSError as error:
        agent.warn("no-gateway", f"the other machines cannot join the run: {error}")
        return {}
    mark = f"gateway-{os.urandom(8).hex()}"
    exchange.put(mark, 0, True)
    addresses = ["127.0.0.1"] if is_local else [*_own_address(master), socket.gethostname(), master]
    return {
        "addresses": addresses,
        "port": gateway.port,
        "secret": gateway.secret.hex(),
        "machine": socket.gethostname(),
        "folder": folder,
        "mark": f"{folder}/workers/{mark}-0.json",
    }


def _broadcast(message: Message, source: int, device: Any) -> Message:
    torch = sys.modules["torch"]
    text = bytearray(json.dumps(message).encode().ljust(INVITATION_BYTES))
    tensor = shards.for_collective(torch.frombuffer(text, dtype=torch.uint8).to(device))
    torch.distributed.broadcast(tensor, source)
    return json.loads(bytes(tensor.tolist()))


def _tell_crash(error: Exception) -> None:
    reason = f"{type(error).__name__}: {error}"[:PRINTED_CHARACTERS]
    agent.warn("remote-rank-failed", f"rank {agent.rank}, on {socket.gethostname()}, has failed with {reason}")


def _send_printed(text: str) -> None:
    for at in range(0, len(text), PRINTED_CHARACTERS):
        agent.send({"printed": text[at : at + PRINTED_CHARACTERS]})


def _accept(invitation: Message, rank: int, sees_folder: bool) -> bool:
    """Connects this rank to the gateway. Returns whether it could."""
    from . import tunnel

    run, machine = os.path.dirname(invitation["folder"]), invitation["machine"]
    has_own_host = agent.has_host()
    if has_own_host:
        agent.send({"joined": f"{run}, on {machine}"})
        agent.disconnect()
    secret = bytes.fromhex(invitation["secret"])
    link.tunnel = functools.partial(tunnel.connect, invitation["addresses"], invitation["port"], secret, rank)
    if not agent.has_host():
        return False
    agent.send_early_messages()
    subscriber = Subscriber("telling the host of this machine's output")
    subscriber.subscribe(events.crashed, _tell_crash)
    if rank == 0 and tunnel.NODE:  # otherwise the launcher brings the output to the host
        subscriber.subscribe(events.printed, _send_printed)
    if tunnel.NODE:
        if sees_folder:
            resume.move_folder(invitation["folder"])
        with open(f"{tunnel.NODE}/joined-{rank}", "w") as file:
            json.dump({"run": run, "machine": machine, "sees_folder": sees_folder}, file)
        os.replace(file.name, f"{tunnel.NODE}/joined")
    return True


def _join(device: Any) -> None:
    distributed = sys.modules["torch"].distributed
    rank, ranks = distributed.get_rank(), distributed.get_world_size()
    whole = distributed.distributed_c10d._get_default_store()
    attempt = (whole.add("stoker/arrivals", 1) - 1) // ranks  # torchrun keeps its store when it restarts the ranks
    store = distributed.PrefixStore(f"stoker/{attempt}", whole)
    hosts = _hosts_of_ranks(store, rank, ranks)
    source = next((at for at, host in enumerate(hosts) if host["is_here"]), None)
    if source is None or all(host == hosts[source] for host in hosts):
        return
    invitation = _broadcast(_invite() if rank == source else {}, source, device)
    if not invitation:
        return
    sees_folder, is_remote = os.access(invitation["mark"], os.R_OK), hosts[rank] != hosts[source]
    has_connected = False
    try:
        has_connected = not is_remote or _accept(invitation, rank, sees_folder)
    finally:
        faults = sys.modules["torch"].tensor([not has_connected, not sees_folder], device=device)
        unconnected, without_folder = shards.sum_over_ranks(faults, device).tolist()
    if unconnected and rank == source:
        place = f"port {invitation['port']} of {invitation['machine']}"
        agent.warn("no-gateway", f"{unconnected:.0f} of the ranks cannot connect to {place}; is there a firewall?")
    exchange.store = None if unconnected else store
    if without_folder:
        obstacles.no_folder = obstacles.no_restart = "not every machine sees the run's folder"
    elif any(host["is_here"] and host != hosts[source] for host in hosts):
        obstacles.no_restart = "each machine has started a run of its own, as the command gives no --node-rank"


def join(device: Any) -> None:
    """Every rank calls it before its first update is over. `device` is that of the weights."""
    global _has_tried
    distributed = sys.modules["torch"].distributed
    if _has_tried or not (distributed.is_available() and distributed.is_initialized() and resume.is_on()):
        return
    _has_tried, ranks = True, distributed.get_world_size()
    if 1 < ranks <= link.MOST_RANKS and int(os.environ.get("LOCAL_WORLD_SIZE", 0)) != ranks:
        try:
            writes.unheard(_join, device)
        except Exception as fault:
            if tracebacks.is_scripts(fault):
                raise
            agent.warn("no-gateway", f"the other machines cannot join the run ({tracebacks.describe(fault)})")

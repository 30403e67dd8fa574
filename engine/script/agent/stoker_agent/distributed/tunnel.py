"""The connection between the host and a rank on another machine.

    rank's Link ── thread ══ TCP ══ thread ── the host's socket
      the other machine            a rank on the host's machine, the *gateway*

Every frame has a MAC under the job's secret, so nobody else can connect, or add to a connection. As with the job's
own gradients, nothing is encrypted.

The rank's thread stands in for what the host does with shared memory and signals on its own machine. It reports the
rank's step and heartbeat, answers a halt even while the rank is blocked in a collective, and raises signals.
"""

from __future__ import annotations

import contextlib
import hmac
import json
import mmap
import os
import select
import signal
import socket
import struct
import threading
from collections.abc import Callable
from typing import Any

from ..core import link
from ..core.link import MOST_RANKS, line_of

NONCE_BYTES = MAC_BYTES = 32
FRAME_BYTES = 1 << 16
GREETING_SECONDS = 10.0
MOST_STRANGERS = 2 * MOST_RANKS  # connections that have not shown the secret yet
TICK_SECONDS = 0.2
_LENGTH = struct.Struct("!I")

# The folder of the `stoker run` that has started this machine's ranks, or "". src/nodes/node.h lists its files.
NODE = os.environ.get("STOKER_NODE", "")


class Channel:
    """Raises OSError if the other end has gone, or does not know the secret."""

    def __init__(self, connection: socket.socket, secret: bytes, is_gateway: bool) -> None:
        self._connection = connection
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        connection.settimeout(GREETING_SECONDS)
        own = os.urandom(NONCE_BYTES)
        connection.sendall(own)
        other = self._read(NONCE_BYTES)
        self._key = hmac.digest(secret, own + other if is_gateway else other + own, "sha256")
        self._is_gateway, self._sent, self._received = is_gateway, 0, 0
        self.send(b"")
        self.receive()
        connection.settimeout(None)

    def fileno(self) -> int:
        return self._connection.fileno()

    def _read(self, count: int) -> bytes:
        data = b""
        while len(data) < count:
            if not (piece := self._connection.recv(count - len(data))):
                raise ConnectionError("the other end has gone")
            data += piece
        return data

    def _mac(self, is_from_gateway: bool, number: int, data: bytes) -> bytes:
        return hmac.digest(self._key, struct.pack("!?Q", is_from_gateway, number) + data, "sha256")

    def send(self, data: bytes) -> None:
        for at in range(0, len(data) or 1, FRAME_BYTES):
            frame, self._sent = data[at : at + FRAME_BYTES], self._sent + 1
            mac = self._mac(self._is_gateway, self._sent, frame)
            self._connection.sendall(_LENGTH.pack(len(frame)) + frame + mac, socket.MSG_NOSIGNAL)

    def receive(self) -> bytes:
        (length,) = _LENGTH.unpack(self._read(_LENGTH.size))
        frame, self._received = self._read(min(length, FRAME_BYTES)), self._received + 1
        if not hmac.compare_digest(self._read(MAC_BYTES), self._mac(not self._is_gateway, self._received, frame)):
            raise ConnectionError("the other end does not know the job's secret")
        return frame


def _start(work: Callable[..., None], *sockets: socket.socket) -> None:
    """Runs `work` on a thread that takes no signals, and then ends the connections, of which forks have copies."""

    def run() -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        with contextlib.suppress(OSError):
            work()
        for each in sockets:
            with contextlib.suppress(OSError), each:
                each.shutdown(socket.SHUT_RDWR)

    threading.Thread(target=run, name="stoker-tunnel", daemon=True).start()


def _ready(ends: tuple[Any, Any], seconds: float | None) -> list[Any]:
    poll = select.poll()
    for end in ends:
        poll.register(end, select.POLLIN)
    descriptors = dict(poll.poll(None if seconds is None else 1000 * seconds))
    return [end for end in ends if end.fileno() in descriptors]


class Gateway:
    def __init__(self, is_local: bool) -> None:
        """With `is_local`, only this machine can connect."""
        self.secret = os.urandom(32)
        self._strangers = threading.Semaphore(MOST_STRANGERS)
        if is_local or not socket.has_dualstack_ipv6():
            self._listener = socket.create_server(("127.0.0.1" if is_local else "", 0), backlog=MOST_RANKS)
        else:
            self._listener = socket.create_server(
                ("", 0), family=socket.AF_INET6, backlog=MOST_RANKS, dualstack_ipv6=True
            )
        self._listener.settimeout(None)
        self.port = self._listener.getsockname()[1]
        _start(self._accept, self._listener)

    def _accept(self) -> None:
        while self._strangers.acquire():
            connection, _ = self._listener.accept()
            _start(lambda connection=connection: self._serve(connection), connection)

    def _serve(self, connection: socket.socket) -> None:
        try:
            channel = Channel(connection, self.secret, is_gateway=True)
        finally:
            self._strangers.release()
        with link.connect_locally() as host:
            try:
                host.sendall(line_of({"remote": True}), socket.MSG_NOSIGNAL)
                while True:
                    ready = _ready((channel, host), None)
                    if channel in ready:
                        frame = channel.receive()
                        with contextlib.suppress(ConnectionError):  # a dead host's last words must still get across
                            host.sendall(frame, socket.MSG_NOSIGNAL)
                    if host in ready:
                        if not (data := host.recv(FRAME_BYTES)):
                            return
                        channel.send(data)
            finally:
                host.shutdown(socket.SHUT_RDWR)


class _RankEnd:
    def __init__(self, channel: Channel, inner: socket.socket, counter: mmap.mmap, rank: int) -> None:
        self._channel, self._inner, self._rank = channel, inner, rank
        self._words = memoryview(counter).cast("q")
        self._reported = (0, 0)
        self._from_host = self._from_agent = b""  # the lines that are not complete yet
        self._has_asked_to_stop = not NODE

    def _report(self, is_answer: bool = False) -> None:
        step, beat = progress = self._words[self._rank], self._words[MOST_RANKS + self._rank]
        if is_answer or progress != self._reported:
            self._channel.send(line_of({"at": step, "beat": beat, "is_answer": is_answer}))
        self._reported = progress

    def _hear_host(self) -> None:
        *lines, self._from_host = (self._from_host + self._channel.receive()).split(b"\n")
        for line in lines:
            message = json.loads(line or "{}")
            if message.get("do") == "signal":
                if message["ends"] and NODE:
                    os.close(os.open(f"{NODE}/stopped", os.O_CREAT | os.O_WRONLY, 0o600))
                os.kill(os.getpid(), message["number"])
                continue
            self._inner.sendall(line + b"\n", socket.MSG_NOSIGNAL)
            if message.get("do") == "halt":  # the step is read after the halt has arrived, as agents.c explains
                self._report(is_answer=True)

    def _pass_on_stop(self) -> None:
        if not self._has_asked_to_stop and self._reported != (0, 0) and os.path.islink(f"{NODE}/leave"):
            self._has_asked_to_stop = True
            self._channel.send(line_of({"stop": int(os.readlink(f"{NODE}/leave"))}))

    def serve(self) -> None:
        while True:
            ready = _ready((self._channel, self._inner), TICK_SECONDS)
            self._report()
            self._pass_on_stop()
            if self._inner in ready:
                if not (data := self._inner.recv(FRAME_BYTES)):
                    return
                lines, end, self._from_agent = (self._from_agent + data).rpartition(b"\n")
                self._channel.send(lines + end)
            if self._channel in ready:
                self._hear_host()


def connect(addresses: list[str], port: int, secret: bytes, rank: int, counter: mmap.mmap) -> socket.socket:
    """Returns a socket that behaves as the host's own does. The address that works moves to the front."""
    failure: OSError = ConnectionError("the host has no address")
    for address in list(addresses):
        with contextlib.ExitStack() as closing:
            try:
                connection = closing.enter_context(socket.create_connection((address, port), GREETING_SECONDS / 3))
                channel = Channel(connection, secret, is_gateway=False)
            except OSError as error:
                failure = error
                continue
            closing.pop_all()
        addresses.insert(0, addresses.pop(addresses.index(address)))
        outer, inner = socket.socketpair()
        outer.settimeout(None)
        inner.settimeout(None)
        _start(_RankEnd(channel, inner, counter, rank).serve, connection, inner)
        return outer
    raise failure

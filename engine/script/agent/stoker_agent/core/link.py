"""The connection to the host: a line of JSON for each message. engine/script/link/agents.h lists them."""

from __future__ import annotations

import json
import mmap
import os
import select
import socket
import struct
from collections import deque
from collections.abc import Callable
from typing import Any

Message = dict[str, Any]

# What is kept for a host that has stopped reading. Beyond it, reports are lost rather than the script held up.
MOST_UNSENT = 64 << 20
# The latest reports are kept, since a host that dies may not have written them to disk.
MOST_REPLAYED = 4 << 20
# How long a new host may take to accept the connection.
ACCEPT_SECONDS = 30.0

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_STEP = struct.Struct("q")
MOST_RANKS = 256


# On another machine than the host's, this gives the socket: see distributed/tunnel.py. It takes the step counter.
tunnel: Callable[[mmap.mmap], socket.socket] | None = None


def connect_locally() -> socket.socket:
    connection = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
    try:
        connection.settimeout(None)
        connection.connect("\0" + os.environ["STOKER_AGENT"])
        _, user, _ = struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        if user != os.geteuid():
            raise ConnectionError("the socket is another user's")
    except BaseException:
        connection.close()
        raise
    return connection


def line_of(message: Message) -> bytes:
    return (_encode(message) + "\n").encode()


class Link:
    """Raises OSError when the host is gone. Only `receive` and `close` ever wait."""

    def __init__(self) -> None:
        self.pid = os.getpid()
        self._counter: mmap.mmap | None = None
        self._reports: deque[bytes] = deque()
        self._report_bytes = 0
        self._connect()

    def _connect(self) -> None:
        self._inbox: deque[Message] = deque()
        self._unsent = bytearray()
        self._partial = b""
        self._is_accepted = False
        if tunnel:
            self._counter = self._counter or mmap.mmap(-1, 2 * MOST_RANKS * _STEP.size)
        self._socket = tunnel(self._counter) if tunnel and self._counter else connect_locally()
        self._poll = select.poll()
        self._poll.register(self._socket, select.POLLIN)

    def reconnect(self, about: Message | None) -> None:
        """Finds the host that follows one that has died. The relay keeps the socket open in between."""
        self._socket.close()
        self._connect()
        if about:
            self._unsent += line_of({"hello": {**about, "replays": len(self._reports)}}) + b"".join(self._reports)
            self._write()

    def show_step(self, rank: int, step: int) -> None:
        """Writes the step to shared memory, where the host and the relay read it."""
        if self._counter and rank < MOST_RANKS:
            # In one copy: pack_into would clear the bytes first, and a reader could see that.
            self._counter[rank * _STEP.size : (rank + 1) * _STEP.size] = _STEP.pack(step)

    def heartbeat(self, rank: int) -> Any:
        """The rank's word of shared memory, which the host reads to tell that the script moves, and in which phase."""
        words = memoryview(self._counter).cast("q")[MOST_RANKS + rank :][:1] if self._counter else None
        return words or [0]

    def _write(self) -> None:
        try:
            del self._unsent[: self._socket.send(self._unsent, socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL)]
        except BlockingIOError:
            return

    def send(self, message: Message, is_report: bool = False) -> None:
        line = line_of(message)
        if is_report:
            self._reports.append(line)
            self._report_bytes += len(line)
            while self._report_bytes > MOST_REPLAYED:
                self._report_bytes -= len(self._reports.popleft())
        if len(self._unsent) < MOST_UNSENT or not is_report:
            self._unsent += line
        self._write()

    def _read(self) -> None:
        """The host's first byte comes with the descriptor of the step counter."""
        data, descriptors, _, _ = socket.recv_fds(self._socket, 1 << 16, 1)
        for descriptor in descriptors:
            self._counter = self._counter or mmap.mmap(descriptor, 0)
            os.close(descriptor)
        if not data:
            raise ConnectionError("the host has gone")
        self._is_accepted = True
        *lines, self._partial = (self._partial + data).split(b"\n")
        self._inbox.extend(json.loads(line) for line in lines if line)

    def poll(self) -> Message | None:
        """The next message, if one has arrived."""
        while not self._inbox and self._poll.poll(0):
            self._read()
        return self._inbox.popleft() if self._inbox else None

    def receive(self, seconds: float | None = None) -> Message | None:
        """The next message, or None if the host has been silent for that long."""
        while not self._inbox:
            wait = ACCEPT_SECONDS if seconds is None and not self._is_accepted else seconds
            poll = select.poll()
            poll.register(self._socket, select.POLLIN | (select.POLLOUT if self._unsent else 0))
            events = poll.poll(None if wait is None else 1000 * wait)
            if not events:
                return None
            if events[0][1] == select.POLLOUT:
                self._write()
            else:
                self._read()
        return self._inbox.popleft()

    def close(self) -> None:
        """Ends the connection, although forked workers hold copies of its descriptor."""
        try:
            self._socket.settimeout(5)
            self._socket.sendall(self._unsent, socket.MSG_NOSIGNAL)
            self._socket.shutdown(socket.SHUT_WR if tunnel else socket.SHUT_RDWR)
            while tunnel and self._socket.recv(1 << 16):  # its thread closes the other end once all has been sent
                continue
        except OSError:
            pass
        self._socket.close()

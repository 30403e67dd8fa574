"""The connection to the host: a line of JSON for each message. engine/script/agents.h lists them."""

from __future__ import annotations

import json
import mmap
import os
import select
import socket
import struct
from collections import deque
from typing import Any

Message = dict[str, Any]

# What is kept for a host that has stopped reading. Beyond it, reports are lost rather than the script held up.
MOST_UNSENT = 64 << 20

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Link:
    """Raises OSError when the host is gone. Only `receive` and `drain` ever wait."""

    def __init__(self) -> None:
        self.pid = os.getpid()
        self.inbox: deque[Message] = deque()
        self._unsent = bytearray()
        self._partial = b""
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
        try:
            self._socket.settimeout(None)
            self._socket.connect("\0" + os.environ["STOKER_AGENT"])
            self._counter = self._take_counter()
        except BaseException:
            self._socket.close()
            raise
        self._poll = select.poll()
        self._poll.register(self._socket, select.POLLIN)

    def _take_counter(self) -> mmap.mmap:
        _, user, _ = struct.unpack("3i", self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        if user != os.geteuid():
            raise ConnectionError("the socket is another user's")
        _, descriptors, _, _ = socket.recv_fds(self._socket, 1, 1)
        if not descriptors:
            raise ConnectionError("the host has closed the connection")
        try:
            return mmap.mmap(descriptors[0], 8)
        finally:
            os.close(descriptors[0])

    def show_step(self, step: int) -> None:
        """Writes the step to shared memory, from where it is stamped on what the script prints."""
        self._counter[:8] = struct.pack("q", step)

    def send(self, message: Message) -> None:
        if len(self._unsent) < MOST_UNSENT:
            self._unsent += (_encode(message) + "\n").encode()
        try:
            del self._unsent[: self._socket.send(self._unsent, socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL)]
        except BlockingIOError:
            return

    def drain(self) -> None:
        self._socket.sendall(self._unsent, socket.MSG_NOSIGNAL)
        self._unsent.clear()

    def _read(self) -> None:
        data = self._socket.recv(1 << 16)
        if not data:
            raise ConnectionError("the host has gone")
        *lines, self._partial = (self._partial + data).split(b"\n")
        self.inbox.extend(json.loads(line) for line in lines)

    def poll(self) -> None:
        """Moves what has arrived to the inbox."""
        while self._poll.poll(0):
            self._read()

    def receive(self) -> Message:
        self.drain()
        while not self.inbox:
            self._read()
        return self.inbox.popleft()

    def close(self) -> None:
        """Ends the connection, although forked workers hold copies of its descriptor."""
        try:
            self._socket.settimeout(5)
            self.drain()
            self._socket.shutdown(socket.SHUT_RDWR)
        except OSError:
            pass
        self._socket.close()

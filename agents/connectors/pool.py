"""Kept HTTP connections to one origin. No proxy or redirect is ever followed, and every wait obeys a deadline.

It stands on `http.client`, which takes under a third of the processor time that httpx does for a request.
"""

import io
import select
import socket
import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from http.client import HTTPConnection, HTTPException, HTTPResponse
from typing import Any

from agents.confine.egress.deadline import Deadline
from agents.confine.egress.urls import Url
from agents.connectors.transport import Headers, Unavailable, lost
from agents.errors import Failed

CONNECT_SECONDS = 10
# A router may forget an older connection without a word to either end.
KEEP_SECONDS = 60
# How long a stream that has given its answer may take to end, before its connection is given up.
ENDING_SECONDS = 0.05

NEVER_CANCELLED = threading.Event()


class _Wire:
    """What `http.client` takes for a socket. A request is held back until `flush`, so that it leaves in one piece."""

    def __init__(self, connection: socket.socket, deadline: Deadline) -> None:
        self.socket, self.deadline = connection, deadline
        self.idle_since = 0.0
        self._unsent: list[bytes] = []

    def sendall(self, data: bytes) -> None:
        self._unsent.append(data)

    def flush(self) -> None:
        request, self._unsent = b"".join(self._unsent), []
        self.deadline.send_all(self.socket, request)

    def makefile(self, _mode: str) -> io.BufferedReader:
        return io.BufferedReader(_Reader(self))

    def close(self) -> None:
        """Left to the pool, since `http.client` closes a connection whose last reply is still being read."""


class _Reader(io.RawIOBase):
    def __init__(self, wire: _Wire) -> None:
        self._wire = wire

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        wire = self._wire
        return wire.deadline.wait_for(wire.socket, lambda: wire.socket.recv_into(buffer))


class Pool:
    def __init__(self, url: Url) -> None:
        self._url = url
        self._host = str(url.host)
        self._idle: list[_Wire] = []
        self._lock = threading.Lock()
        self._broken = False

    @contextmanager
    def exchange(self, method: str, headers: Headers, body: bytes | None, deadline: Deadline) -> Iterator[HTTPResponse]:
        """The reply, with its body unread. Any break or time-out once the request is on its way is `Uncertain`."""
        deadline.step()
        wire = self._take(deadline)
        client = HTTPConnection(self._url.host.name, self._url.port)
        client.sock = wire
        reply = None
        try:
            client.request(method, self._url.path + self._url.query, body, {"Host": self._host, **headers})
            wire.flush()
            reply = client.getresponse()
            yield reply
        except (OSError, HTTPException) as error:
            reply = None
            raise lost("The connection to the connector broke.") from error
        except Unavailable:
            raise
        except Failed as problem:
            reply = None
            raise lost(problem.message) from None
        finally:
            self._release(wire, reply)

    def interrupted(self) -> bool:
        """Whether a connection was lost since this was last asked. Those that were are dropped."""
        with self._lock:
            watch = select.poll()
            for wire in self._idle:
                watch.register(wire.socket, select.POLLIN)
            # Nothing is due on an idle connection, so one that can be read has been closed.
            closed = {descriptor for descriptor, _ in watch.poll(0)}
            oldest = time.monotonic() - KEEP_SECONDS
            gone = [wire for wire in self._idle if wire.socket.fileno() in closed or wire.idle_since < oldest]
            for wire in gone:
                self._idle.remove(wire)
                wire.socket.close()
            broken, self._broken = self._broken, False
            return broken or bool(gone)

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().socket.close()

    def _take(self, deadline: Deadline) -> _Wire:
        with self._lock:
            if self._idle:
                wire = self._idle.pop()
                wire.deadline = deadline
                return wire
        try:
            return _Wire(self._connect(), deadline)
        except OSError as error:
            self._broken = True
            message = f"Could not connect to {self._url.endpoint}. Check that the connector's server is running."
            raise Unavailable("unreachable", message, str(error)) from error

    def _connect(self) -> socket.socket:
        connection = socket.create_connection((self._url.host.name, self._url.port), CONNECT_SECONDS)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._url.scheme == "https":
            return _tls_context().wrap_socket(connection, server_hostname=self._url.host.name)
        return connection

    def _release(self, wire: _Wire, reply: HTTPResponse | None) -> None:
        if reply and not reply.will_close and _ends(reply, wire):
            wire.idle_since = time.monotonic()
            with self._lock:
                self._idle.append(wire)
        else:
            self._broken = True
            wire.socket.close()


def _ends(reply: HTTPResponse, wire: _Wire) -> bool:
    if reply.isclosed():
        return True
    wire.deadline = Deadline(ENDING_SECONDS, NEVER_CANCELLED)
    try:
        reply.read(io.DEFAULT_BUFFER_SIZE)
    except (OSError, HTTPException, Failed):
        return False
    return reply.isclosed()


@cache
def _tls_context() -> ssl.SSLContext:
    import httpx

    return httpx.create_ssl_context()

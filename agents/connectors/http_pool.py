"""A small HTTP client with a pool of keep-alive connections to one origin, for connectors.

It uses no proxy and follows no redirect, and every wait obeys a deadline. It is built on the httptools parser, because
httpx would double the CPU time of a whole action.
"""

import re
import select
import socket
import ssl
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from http import HTTPStatus

import httptools

from agents.confine.egress.deadline import Deadline
from agents.confine.egress.urls import Url
from agents.confine.stopping import NEVER_STOPPED
from agents.connectors.transport import Headers, Unavailable, lost
from agents.errors import Failed

CONNECT_SECONDS = 10
# A router may forget an older connection without a word to either end.
KEEP_SECONDS = 60
# Uvicorn and Node close a connection that has been idle for 5 or 6 seconds. A request sent just then would be lost.
CLOSING_SECONDS = (4.5, 6.5)
# How long a stream that has given its answer may take to end, before its connection is given up.
ENDING_SECONDS = 0.05
CHUNK_BYTES = 1 << 16
MAX_HEAD_BYTES = 4 * CHUNK_BYTES


_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_BROKEN = (OSError, httptools.HttpParserError, httptools.HttpParserUpgrade)


class Reply:
    """A reply whose head has arrived. The `on_` methods are the parser's."""

    def __init__(self, connection: socket.socket, deadline: Deadline) -> None:
        self.status = 0
        # By lower-case name.
        self.headers: dict[str, str] = {}
        self._connection, self._deadline = connection, deadline
        self._parser = httptools.HttpResponseParser(self)
        self._chunks: deque[bytes] = deque()
        self._ended = self._keeps_connection = False
        received = 0
        while not self.status:
            if received > MAX_HEAD_BYTES:
                raise ConnectionError("The reply's head has no end.")
            received += self._receive()

    def chunks(self) -> Iterator[bytes]:
        """The body, as it arrives."""
        while self._chunks or not self._ended:
            if self._chunks:
                yield self._chunks.popleft()
            else:
                self._receive()

    def frees_connection(self) -> bool:
        """Whether another request can follow. A stream that has given its answer gets a moment to end."""
        if not self._ended:
            self._deadline = Deadline(ENDING_SECONDS, NEVER_STOPPED)
            try:
                while not self._ended:
                    self._chunks.clear()
                    self._receive()
            except (*_BROKEN, Failed):
                return False
        return self._keeps_connection

    def close(self) -> None:
        """The parser refers back to the reply, and that cycle would hold the call's whole result in memory."""
        del self._parser

    def on_message_begin(self) -> None:
        if self._ended:
            raise ConnectionError("A second reply follows the first.")

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status:
            key, text = name.decode("latin-1").lower(), value.decode("latin-1").strip()
            self.headers[key] = f"{self.headers[key]}, {text}" if key in self.headers else text

    def on_headers_complete(self) -> None:
        if (status := self._parser.get_status_code()) >= HTTPStatus.OK:
            self.status = status
        else:
            self.headers.clear()

    def on_body(self, chunk: bytes) -> None:
        self._chunks.append(chunk)

    def on_message_complete(self) -> None:
        if self.status:
            self._ended, self._keeps_connection = True, self._parser.should_keep_alive()

    def _receive(self) -> int:
        if data := self._deadline.wait_for(self._connection, lambda: self._connection.recv(CHUNK_BYTES)):
            self._parser.feed_data(data)
        elif self.status and "content-length" not in self.headers and "transfer-encoding" not in self.headers:
            self._ended = True
        else:
            raise ConnectionError("The reply was cut off.")
        return len(data)


class Pool:
    def __init__(self, url: Url) -> None:
        self._url = url
        self._target = f"{url.path}{url.query} HTTP/1.1\r\nHost: {url.host}\r\nAccept-Encoding: identity"
        # Each with the time at which it became idle.
        self._idle: dict[socket.socket, float] = {}
        self._lock = threading.Lock()
        self._broken = False

    @contextmanager
    def exchange(self, method: str, headers: Headers, body: bytes, deadline: Deadline) -> Iterator[Reply]:
        """The reply, with its body unread. Any break or time-out once the request is on its way is `Uncertain`."""
        deadline.step()
        request = self._head(method, headers, len(body)) + body
        connection = self._take()
        reply = None
        try:
            deadline.send_all(connection, request)
            reply = Reply(connection, deadline)
            yield reply
        except _BROKEN as error:
            reply = None
            raise lost("The connection to the connector broke.") from error
        except Unavailable:
            raise
        except Failed as problem:
            reply = None
            raise lost(problem.message) from None
        finally:
            self._release(connection, reply)

    def interrupted(self) -> bool:
        """Whether a connection was lost since this was last asked. Those that were are dropped."""
        with self._lock:
            watch = select.poll()
            for connection in self._idle:
                watch.register(connection, select.POLLIN)
            # Nothing is due on an idle connection, so one that can be read has been closed.
            closed = {descriptor for descriptor, _ in watch.poll(0)}
            gone = [idle for idle, since in self._idle.items() if idle.fileno() in closed or _is_stale(since)]
            for connection in gone:
                del self._idle[connection]
                connection.close()
            broken, self._broken = self._broken, False
            return broken or bool(gone)

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.popitem()[0].close()

    def _head(self, method: str, headers: Headers, length: int) -> bytes:
        lines = [f"{name}: {value}" for name, value in headers.items()]
        if _CONTROL.search("".join(lines)):
            raise Unavailable("bad_header", "A header for the connector holds a control character. Remove it.")
        return "\r\n".join([f"{method} {self._target}", *lines, f"Content-Length: {length}\r\n\r\n"]).encode()

    def _take(self) -> socket.socket:
        with self._lock:
            if self._idle:
                return self._idle.popitem()[0]
        try:
            return self._connect()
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

    def _release(self, connection: socket.socket, reply: Reply | None) -> None:
        if reply and reply.frees_connection():
            with self._lock:
                self._idle[connection] = time.monotonic()
        else:
            self._broken = True
            connection.close()
        if reply:
            reply.close()


def _is_stale(idle_since: float) -> bool:
    seconds, (first, last) = time.monotonic() - idle_since, CLOSING_SECONDS
    return first < seconds < last or seconds > KEEP_SECONDS


@cache
def _tls_context() -> ssl.SSLContext:
    import httpx

    return httpx.create_ssl_context()

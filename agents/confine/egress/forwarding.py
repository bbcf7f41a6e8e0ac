"""Relays the egress proxy's traffic to an accepted host, as a CONNECT tunnel or exactly one plain HTTP exchange."""

import re
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from http import HTTPStatus

import h11

from agents.confine.egress.hosts import Host

CHUNK_BYTES = 65_536
MAX_REASON_BYTES = 1000

_CONTROL = re.compile(rb"[\x00-\x1f\x7f]+")

Headers = list[tuple[bytes, bytes]]

# These describe one connection, so they are not passed on to the next.
HOP_HEADERS = frozenset(
    [b"connection", b"expect", b"host", b"keep-alive", b"proxy-authorization", b"proxy-connection", b"te", b"upgrade"]
)


class Traffic:
    """What has passed between a sandbox and one host since it was last taken."""

    def __init__(self) -> None:
        self._counts = (0, 0, 0)
        self._lock = threading.Lock()

    def add(self, *, requests: int = 0, sent: int = 0, received: int = 0) -> None:
        with self._lock:
            self._counts = (self._counts[0] + requests, self._counts[1] + sent, self._counts[2] + received)

    def take(self) -> tuple[int, int, int]:
        """Requests or tunnelled connections, bytes sent and bytes received."""
        with self._lock:
            counts, self._counts = self._counts, (0, 0, 0)
        return counts


class Peer:
    """One side of an HTTP/1.1 conversation."""

    def __init__(self, connection: socket.socket, http: h11.Connection) -> None:
        self.connection = connection
        self.http = http

    def receive(self) -> h11.Event:
        while not isinstance(event := self.http.next_event(), h11.Event):
            self.http.receive_data(self.connection.recv(CHUNK_BYTES))
        return event

    def body(self) -> Iterator[h11.Event]:
        while isinstance(event := self.receive(), h11.Data):
            yield event
        yield h11.EndOfMessage()

    def send(self, event: h11.Event) -> None:
        self.connection.sendall(self.http.send(event) or b"")

    def answer(self, status: int, message: str) -> None:
        """Refuse in the proxy's own words. The connection is closed afterwards."""
        # Clients tend to show only the status line of a failed CONNECT, so the message goes there too.
        text = f"Seatwarden: {message}".encode("ascii", "backslashreplace")
        reason = b" ".join(_CONTROL.split(text))[:MAX_REASON_BYTES]
        headers = [("Content-Type", "text/plain"), ("Content-Length", str(len(text))), ("Connection", "close")]
        self.send(h11.Response(status_code=status, reason=reason, headers=headers))
        self.send(h11.Data(text))


def accept_tunnel(client: Peer) -> bytes:
    """Answer a CONNECT request, and give what the client has sent beyond it."""
    client.receive()  # the end of the request
    client.send(h11.Response(status_code=200, reason="Connection established", headers=[]))
    return client.http.trailing_data[0]


def upgrade(client: Peer, request: h11.Request, upstream: socket.socket, edit: Callable[[Headers], Headers]) -> None:
    """Relay a request for a WebSocket. Bytes pass freely only once the server has agreed to it."""
    server = Peer(upstream, h11.Connection(h11.CLIENT))
    server.send(request)
    for part in client.body():
        server.send(part)
    response = server.receive()
    if isinstance(response, h11.InformationalResponse) and response.status_code == HTTPStatus.SWITCHING_PROTOCOLS:
        client.send(h11.InformationalResponse(status_code=101, headers=edit(response.headers.raw_items())))
        client.connection.sendall(server.http.trailing_data[0])
        upstream.sendall(client.http.trailing_data[0])
        splice(client.connection, upstream, Traffic())
    else:
        client.answer(HTTPStatus.BAD_GATEWAY, "The server did not accept the WebSocket.")


def splice(client: socket.socket, upstream: socket.socket, traffic: Traffic) -> None:
    """Pass bytes both ways until both sides have finished."""
    inward = (upstream, client, lambda count: traffic.add(received=count))
    replies = threading.Thread(target=_pump, args=inward, name="egress", daemon=True)
    replies.start()
    _pump(client, upstream, lambda count: traffic.add(sent=count))
    replies.join()


def forward(
    client: Peer,
    request: h11.Request,
    host: Host,
    target: bytes,
    upstream: socket.socket,
    edit: Callable[[Headers], Headers] = list,
    traffic: Traffic | None = None,
) -> None:
    """Both messages are framed anew, so that no second request can ride along. `edit` is for the reply's headers."""
    server, traffic = Peer(upstream, h11.Connection(h11.CLIENT)), traffic or Traffic()
    headers = [(b"Host", str(host).encode()), *_onward_headers(request)]
    server.send(h11.Request(method=request.method, target=target, headers=headers))
    traffic.add(sent=len(target) + sum(len(name) + len(value) for name, value in headers))
    if client.http.they_are_waiting_for_100_continue:
        client.send(h11.InformationalResponse(status_code=100, headers=[]))
    for part in client.body():
        traffic.add(sent=len(getattr(part, "data", b"")))
        server.send(part)
    while not isinstance(response := server.receive(), h11.Response):
        pass
    client.send(
        h11.Response(status_code=response.status_code, reason=response.reason, headers=edit(_onward_headers(response)))
    )
    for part in server.body():
        traffic.add(received=len(getattr(part, "data", b"")))
        client.send(part)


def hang_up(connection: socket.socket) -> None:
    """Unlike closing it, this wakes every thread that is blocked on the socket."""
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _onward_headers(message: h11.Request | h11.Response) -> Headers:
    chunked = any(name == b"transfer-encoding" for name, _ in message.headers)
    dropped = HOP_HEADERS | {b"content-length"} if chunked else HOP_HEADERS
    kept = [(name, value) for name, value in message.headers.raw_items() if name.lower() not in dropped]
    return [*kept, (b"Connection", b"close")]


def _pump(source: socket.socket, sink: socket.socket, count: Callable[[int], None]) -> None:
    try:
        while chunk := source.recv(CHUNK_BYTES):
            count(len(chunk))
            sink.sendall(chunk)
        sink.shutdown(socket.SHUT_WR)
    except OSError:
        hang_up(source)
        hang_up(sink)

"""Reads one request from an intercepted client, checks that it is for the judged host, and spools its body to disk.

It takes bounded time, memory and disk space, whatever the client sends or holds back.
"""

import hashlib
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from http import HTTPStatus
from itertools import chain
from pathlib import Path
from urllib.parse import urlsplit

import h11

from agents.confine.egress.forwarding import HOP_HEADERS, Peer
from agents.confine.egress.hosts import DEFAULT_PORTS, Host, parse_host
from agents.confine.egress.messages import CHUNK_BYTES, Body, Headers, Request, header
from agents.confine.egress.urls import REROUTING_HEADERS, Url, parse_url
from agents.errors import Failed, Problem

STALL_SECONDS = 20
IDLE_SECONDS = 120
MAX_BODY_BYTES = 512 << 20
# For all of a sandbox's requests together.
MAX_SPOOLED_BYTES = 1 << 30
# A body earns a second more for each of these.
MIN_BYTES_PER_SECOND = 16_384

_FRAMING = frozenset(["content-length", "http2-settings", "trailer", "transfer-encoding"])


class Rejected(Problem):
    """The request breaks the protocol or a limit, so it was neither judged nor sent."""

    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__("bad_request", message)
        self.status = status


class Spool:
    """The disk space for one sandbox's request bodies."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._used = 0
        self._lock = threading.Lock()

    @contextmanager
    def holding(self, chunks: Iterator[bytes]) -> Iterator[Body]:
        if (first := next(chunks, None)) is None:
            yield Body()
            return
        size, digest = 0, hashlib.sha256()
        with ExitStack() as cleanup:
            cleanup.callback(lambda: self._take(-size))
            with _disk_errors():
                file = cleanup.enter_context(tempfile.TemporaryFile(dir=self._folder))
            for chunk in chain([first], chunks):
                size += len(chunk)
                if self._take(len(chunk)) > MAX_SPOOLED_BYTES or size > MAX_BODY_BYTES:
                    raise _too_large()
                digest.update(chunk)
                with _disk_errors():
                    file.write(chunk)
            with _disk_errors():
                file.seek(0)
            yield Body(file, size, digest.hexdigest())

    def _take(self, count: int) -> int:
        with self._lock:
            self._used += count
            return self._used


def next_head(client: Peer, *, first: bool) -> h11.Request | None:
    """None once the client has left, or has kept its connection unused for long."""
    if not first and not client.http.trailing_data[0]:
        client.connection.settimeout(IDLE_SECONDS)
        try:
            client.http.receive_data(client.connection.recv(CHUNK_BYTES))
        except OSError:
            return None
    event = _receive(client, time.monotonic() + STALL_SECONDS)
    return event if isinstance(event, h11.Request) else None


def url_of(head: h11.Request, scheme: str, hosts: tuple[Host, ...]) -> Url:
    """`hosts` are those that the connection may be for. With none it is to the proxy itself, and takes whole URLs."""
    target, named = head.target.decode(), header(decoded(head), "host")
    if not hosts:
        url = parse_url(target)
        if url.scheme != scheme:
            raise Rejected(HTTPStatus.BAD_REQUEST, "This proxy takes https only by CONNECT.")
        hosts = (url.endpoint,)
    elif not target.startswith("/"):
        raise Rejected(HTTPStatus.BAD_REQUEST, "Inside a connection to one host, a request must name a path.")
    claimed = parse_host(named) if named else hosts[0]
    host = Host(claimed.name, claimed.port or DEFAULT_PORTS[scheme])
    if host not in hosts:
        message = f"The Host header names {host}, but the connection is to {hosts[0]}. Use that name in the URL."
        raise Rejected(HTTPStatus.MISDIRECTED_REQUEST, message)
    return parse_url(f"{scheme}://{host}{target}" if target.startswith("/") else target)


@contextmanager
def whole_request(client: Peer, head: h11.Request, url: Url, spool: Spool) -> Iterator[Request]:
    headers = decoded(head)
    _check(headers)
    kept = tuple(each for each in end_to_end(headers) if each[0].lower() not in _FRAMING)
    target = head.target.decode()
    if not target.startswith("/"):
        parts = urlsplit(target)
        target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    if client.http.they_are_waiting_for_100_continue:
        client.send(h11.InformationalResponse(status_code=100, headers=[]))
    with spool.holding(_body(client)) as body:
        yield Request(head.method.decode(), url, kept, body, target)


def decoded(message: h11.Request | h11.Response) -> Headers:
    return tuple((name.decode(), value.decode("latin-1")) for name, value in message.headers.raw_items())


def end_to_end(headers: Headers) -> Headers:
    return tuple(each for each in headers if each[0].lower().encode() not in HOP_HEADERS)


def _check(headers: Headers) -> None:
    # Clients offer HTTP/2 over plain HTTP by themselves, and carry on when the offer is passed over.
    if header(headers, "upgrade").lower() not in ("", "h2c"):
        message = "A connection cannot be upgraded, as to a WebSocket. Use plain requests, or name the host beforehand."
        raise Rejected(HTTPStatus.UPGRADE_REQUIRED, message)
    length = header(headers, "content-length")
    if length and header(headers, "transfer-encoding"):
        raise Rejected(HTTPStatus.BAD_REQUEST, "A request cannot have both Content-Length and Transfer-Encoding.")
    if length and int(length) > MAX_BODY_BYTES:
        raise _too_large()
    if name := next((name for name, _ in headers if name.lower() in REROUTING_HEADERS), None):
        raise Rejected(HTTPStatus.BAD_REQUEST, f"The URL alone says where a request goes. Leave out {name}.")


def _body(client: Peer) -> Iterator[bytes]:
    give_up_at = time.monotonic() + STALL_SECONDS
    while isinstance(event := _receive(client, give_up_at), h11.Data):
        give_up_at = min(give_up_at + len(event.data) / MIN_BYTES_PER_SECOND, time.monotonic() + STALL_SECONDS)
        yield bytes(event.data)


def _receive(client: Peer, give_up_at: float) -> h11.Event:
    try:
        while not isinstance(event := client.http.next_event(), h11.Event):
            if (left := give_up_at - time.monotonic()) <= 0:
                raise TimeoutError
            client.connection.settimeout(left)
            client.http.receive_data(client.connection.recv(CHUNK_BYTES))
    except TimeoutError:
        raise Rejected(HTTPStatus.REQUEST_TIMEOUT, "The request came too slowly, so it was dropped.") from None
    except h11.RemoteProtocolError as error:
        raise Rejected(HTTPStatus(error.error_status_hint), "The request is not valid HTTP/1.1.") from None
    return event


def _too_large() -> Rejected:
    limits = f"{MAX_BODY_BYTES >> 20} MiB, and those under way {MAX_SPOOLED_BYTES >> 20} MiB together"
    return Rejected(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"A request's body may be {limits}. Send less at a time.")


@contextmanager
def _disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        advice = "Ask the operator to check the data folder's free space."
        raise Failed("file_error", f"The request's body could not be stored ({error.strerror}). {advice}") from error

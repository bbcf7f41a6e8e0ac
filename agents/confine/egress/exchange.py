"""One intercepted request's way to its host, and the reply's way back.

The reply is passed on as it arrives and is never held whole. The secrets that are bound to the host are masked in it.
A compressed reply that the client did not ask for keeps its bytes, and is cut off before any secret.
"""

import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from http import HTTPStatus
from typing import Protocol

import h11

from agents.confine.egress import byte_ranges
from agents.confine.egress.compression import ENCODINGS, CheckedStream, Inflater
from agents.confine.egress.forwarding import Peer, Traffic
from agents.confine.egress.hosts import Host
from agents.confine.egress.intake import decoded, end_to_end
from agents.confine.egress.messages import Answer, Headers, Request, header
from agents.confine.egress.swapping import BoundSecrets, MaskedStream
from agents.confine.egress.upstream import Upstream
from agents.confine.reach import Reach
from agents.errors import Refused, Uncertain

# How long a client may leave a reply unread.
MAX_UNREAD_SECONDS = 120


class Observer(Protocol):
    def head(self, status: int, headers: Headers) -> None: ...

    def data(self, chunk: bytes) -> None: ...

    def end(self, complete: bool) -> object:
        """Called if `head` was, and before the client has the last of the reply."""


@dataclass(frozen=True)
class Sending:
    """How a request is to be sent."""

    reach: Reach
    secrets: BoundSecrets
    traffic: Traffic
    observer: Observer
    plain_reply: bool = False
    # For an action: the operator's signal to stop it. Its reply is awaited even if the client leaves.
    cancelled: threading.Event | None = None


class Exchange:
    def __init__(
        self,
        client: Peer,
        upstream: Upstream,
        client_left: Callable[[], bool],
        stopped: threading.Event,
        watched: Callable[[Host], AbstractContextManager[None]],
    ) -> None:
        """`watched` marks the time in which the connection leads to a host, so that it can be cut."""
        self.client_left = client_left
        self._client, self._upstream, self._stopped, self._watched = client, upstream, stopped, watched

    @property
    def has_answered(self) -> bool:
        return self._client.http.our_state not in (h11.IDLE, h11.SEND_RESPONSE)

    def answer(self, answer: Answer) -> None:
        headers = [("Content-Type", answer.content_type), ("Content-Length", str(len(answer.body)))]
        headers.append(("Connection", "close"))
        self._write(h11.Response(status_code=answer.status, headers=headers), h11.Data(answer.body), h11.EndOfMessage())

    def forward(self, request: Request, sending: Sending) -> None:
        """Raises `Failed` or `Refused` if nothing was sent, and `Uncertain` if no reply came."""
        with self._watched(request.url.endpoint):
            self._relay(request, sending, self._write)

    def fetch(self, request: Request, sending: Sending) -> None:
        """Like `forward`, but only the observer sees the reply."""
        self._relay(request, sending, lambda *events: None)

    def _relay(self, request: Request, sending: Sending, write: Callable[..., None]) -> None:
        secrets, observer, cancelled = sending.secrets, sending.observer, sending.cancelled
        readable = sending.plain_reply or bool(secrets.values)
        headers = secrets.swapped(request.headers)
        repeatable = cancelled is None and headers == request.headers and not request.body.size
        self._upstream.abandoned = (
            (lambda: cancelled.is_set() or self._stopped.is_set()) if cancelled else self.client_left
        )
        window = None
        if secrets.margin and request.method == "GET":
            headers, window = byte_ranges.widened(headers, secrets.margin)
        sent = replace(request, headers=_asking_for_readable(headers) if readable else headers)
        sending.traffic.add(requests=1, sent=_size(request.headers) + len(request.target) + request.body.size)
        response = self._upstream.ask(sent, sending.reach, repeatable=repeatable, client_left=self.client_left)
        compressed = readable and _is_compressed(response, request)
        # A client that did not ask for gzip may keep the bytes as they come, as pip does to check an archive's hash.
        unpacks = sending.plain_reply or sent.header("accept-encoding") == "gzip"
        inflater = Inflater() if compressed and unpacks else None
        checked = CheckedStream(secrets) if compressed and not unpacks else None
        head = _onward_head(response, secrets, inflated=inflater is not None)
        if window and head.status_code == HTTPStatus.PARTIAL_CONTENT and not inflater:
            head = window.narrowed(head)
        else:
            window = None
        observer.head(head.status_code, decoded(head))
        sending.traffic.add(received=_size(decoded(head)))
        unwritten: list[h11.Event] = [head]
        masking, complete = MaskedStream(secrets), False
        try:
            while not complete:
                # The head goes out with whatever has come of the body, and waits only if that may yet be refused.
                received, complete = self._next_part(wait=not unwritten or checked is not None)
                sending.traffic.add(received=len(received))
                if checked:
                    received = checked.feed(received, last=complete)
                for piece, last in _pieces(received, inflater, complete):
                    piece = masking.feed(piece, last=last)
                    if piece := window.cut(piece) if window else piece:
                        observer.data(piece)
                        unwritten.append(h11.Data(piece))
                    if not last:
                        write(*unwritten)
                        unwritten = []
        except (OSError, h11.ProtocolError, zlib.error, Refused) as error:
            self._upstream.close()
            observer.end(False)
            if isinstance(error, Refused):
                raise
            raise ConnectionAbortedError from None
        observer.end(True)
        write(*unwritten, h11.EndOfMessage())

    def _next_part(self, *, wait: bool) -> tuple[bytes, bool]:
        """All of the body that has arrived, and whether that is its end."""
        parts: list[bytes | bytearray] = []
        while isinstance(event := self._upstream.next_event(wait=wait and not parts), h11.Data):
            parts.append(event.data)
        return b"".join(parts), event is not None

    def _write(self, *events: h11.Event) -> None:
        if data := b"".join(self._client.http.send(event) or b"" for event in events):
            self._client.connection.settimeout(MAX_UNREAD_SECONDS)
            self._client.connection.sendall(data)


def _pieces(received: bytes, inflater: Inflater | None, complete: bool) -> Iterator[tuple[bytes, bool]]:
    """The plain bytes, each piece with whether it is the reply's last."""
    if inflater is None:
        yield received, complete
        return
    for piece in inflater.feed(received, last=complete):
        yield piece, False
    yield b"", complete


def _asking_for_readable(headers: Headers) -> Headers:
    gzip = "gzip" in header(headers, "accept-encoding") and not header(headers, "range")
    others = (each for each in headers if each[0].lower() != "accept-encoding")
    return (*others, ("Accept-Encoding", "gzip" if gzip else "identity"))


def _is_compressed(response: h11.Response, request: Request) -> bool:
    encoding = header(decoded(response), "content-encoding").lower()
    if encoding in ("", "identity"):
        return False
    if encoding in ENCODINGS:
        return True
    raise Uncertain(
        "bad_reply",
        f"{request.url.host} compressed its reply in a way that was not asked for, so it could not be checked for "
        "secrets and was dropped. The request had already been sent.",
    )


def _onward_head(response: h11.Response, secrets: BoundSecrets, *, inflated: bool) -> h11.Response:
    headers = end_to_end(decoded(response))
    # Another way to the host, such as HTTP/3, does not exist in a sandbox.
    dropped = {"alt-svc", "trailer", "transfer-encoding"}
    if inflated or header(headers, "transfer-encoding"):
        dropped |= {"content-length", "content-encoding"} if inflated else {"content-length"}
    kept = [
        (name.encode(), secrets.masked(value.encode("latin-1")))
        for name, value in headers
        if name.lower() not in dropped and secrets.masked(name.encode()) == name.encode()
    ]
    return h11.Response(status_code=response.status_code, reason=secrets.masked(response.reason), headers=kept)


def _size(headers: Headers) -> int:
    return sum(len(name) + len(value) + len(": \r\n") for name, value in headers)

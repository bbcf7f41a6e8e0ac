"""The connection from the egress proxy to an intercepted host, kept from one of a client's requests to the next.

It is opened under the network floor and verified. A request is sent twice only if its caller says that this is safe.
"""

import select
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import h11

from agents.confine.egress import trust
from agents.confine.egress.connections import connect, request_target
from agents.confine.egress.deadline import CALL_SECONDS, Deadline
from agents.confine.egress.messages import CHUNK_BYTES, Request
from agents.confine.egress.urls import Url, parse_url
from agents.confine.reach import Reach
from agents.errors import Failed, Uncertain

# A model may think for many minutes before its first byte.
MAX_SILENCE_SECONDS = 900
MAX_SEND_SECONDS = 120
MAX_HEAD_BYTES = 262_144
LOOK_SECONDS = 0.25
# Many servers close an unused connection after five seconds, and a request that cannot be repeated must not meet that.
MAX_IDLE_SECONDS_FOR_ONE_TRY = 2

_CARRY_A_BODY = ("POST", "PUT", "PATCH")


class Upstream:
    def __init__(self, stopped: threading.Event) -> None:
        self._stopped = stopped
        self._connection: socket.socket | None = None
        self._http = h11.Connection(h11.CLIENT)
        self._leads_to: object = None
        self._last_used = 0.0
        # Whether the reply is no longer wanted.
        self.abandoned: Callable[[], bool] = stopped.is_set

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def ask(self, request: Request, reach: Reach, *, repeatable: bool, client_left: Callable[[], bool]) -> h11.Response:
        """Send the request and wait for the head of its reply. Raises `Uncertain` once any of it may have left."""
        url = request.url
        kept = self._is_usable((url.origin, reach), repeatable)
        if not kept:
            self._open(url, reach)
        # Connecting can take long enough for a client to give up, or for a pause to cut it off.
        if client_left() or self.abandoned():
            self.close()
            raise Failed("not_sent", f"The request to {url.host} was given up or stopped, so nothing was sent.")
        try:
            self._send(request, reach)
            while not isinstance(event := self.next_event(wait=True), h11.Response):
                if not isinstance(event, h11.InformationalResponse) or self.abandoned():
                    raise ConnectionAbortedError
        except (OSError, h11.ProtocolError):
            self.close()
            if kept and repeatable and not self.abandoned():
                return self.ask(request, reach, repeatable=False, client_left=client_left)
            raise Uncertain(
                "reply_lost",
                f"The reply from {url.host} broke off or was not valid HTTP. The request had already been sent, so "
                "check whether it took effect before repeating it.",
            ) from None
        return event

    def next_event(self, *, wait: bool) -> h11.Event | None:
        """Without `wait`, None if the host has sent no more yet. Raises `OSError` or `h11.ProtocolError`."""
        while not isinstance(event := self._http.next_event(), h11.Event):
            if not wait:
                return None
            self._http.receive_data(self._receive())
        self._last_used = time.monotonic()
        return event

    def _is_usable(self, leads_to: object, repeatable: bool) -> bool:
        finished = self._http.states == {h11.CLIENT: h11.DONE, h11.SERVER: h11.DONE} and not self._http.trailing_data[0]
        fresh = repeatable or time.monotonic() - self._last_used < MAX_IDLE_SECONDS_FOR_ONE_TRY
        if not (self._connection and finished and fresh and leads_to == self._leads_to):
            return False
        poller = select.poll()
        poller.register(self._connection, select.POLLIN)
        if poller.poll(0):
            return False
        self._http.start_next_cycle()
        return True

    def _open(self, url: Url, reach: Reach) -> None:
        self.close()
        deadline, secure = Deadline(CALL_SECONDS, self._stopped), url.scheme == "https"
        context = trust.client_context() if secure else None
        connection = connect(url.endpoint, reach, deadline, tunnel=secure)
        self._connection = trust.start_tls(connection, context, url.host, deadline) if context else connection
        self._http, self._leads_to = h11.Connection(h11.CLIENT, MAX_HEAD_BYTES), (url.origin, reach)

    def _send(self, request: Request, reach: Reach) -> None:
        assert self._connection
        body, url = request.body, request.url
        respelled = request.target != url.path + url.query
        if (
            respelled
            and request.method in ("GET", "HEAD")
            and not body.size
            and parse_url(url.origin + request.target) == url
        ):
            # A signed URL is valid only as it was spelled.
            url = replace(url, path=request.target or "/", query="")
        headers = [("Host", str(url.host)), *request.headers]
        if body.size or request.method in _CARRY_A_BODY:
            headers.append(("Content-Length", str(body.size)))
        try:
            encoded = [(name.encode(), value.encode("latin-1")) for name, value in headers]
            head = h11.Request(method=request.method, target=request_target(url, reach), headers=encoded)
        except h11.LocalProtocolError:
            # The library's message is left out, because it quotes the header.
            raise Failed("bad_header", "A header is not valid once its secret is filled in.") from None
        self._connection.settimeout(MAX_SEND_SECONDS)
        # A host may answer, and hang up, before it has read all of the body.
        with suppress(ConnectionError):
            unsent = self._http.send(head)
            for chunk in body.chunks():
                if self.abandoned():
                    raise TimeoutError
                self._connection.sendall(unsent + self._http.send(h11.Data(chunk)))
                unsent = b""
            if unsent := unsent + self._http.send(h11.EndOfMessage()):
                self._connection.sendall(unsent)
        self._connection.settimeout(LOOK_SECONDS)

    def _receive(self) -> bytes:
        assert self._connection
        give_up_at = time.monotonic() + MAX_SILENCE_SECONDS
        while True:
            try:
                return self._connection.recv(CHUNK_BYTES)
            except TimeoutError:
                if self.abandoned() or time.monotonic() > give_up_at:
                    raise

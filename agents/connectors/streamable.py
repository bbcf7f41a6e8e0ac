"""MCP's streamable HTTP transport. A request runs on its caller's thread, and is never sent twice."""

import math
import threading
import time
from contextlib import AbstractContextManager, suppress
from http import HTTPStatus

import orjson

from agents.confine.egress.deadline import Deadline
from agents.confine.egress.urls import Url
from agents.confine.stopping import NEVER_STOPPED
from agents.connectors import transport
from agents.connectors.http_pool import Pool, Reply
from agents.connectors.sse import Events
from agents.connectors.transport import Headers, MessageHandler, NotAccepted, Unauthorized, Unavailable
from agents.errors import Failed, Problem
from agents.mcp_protocol import Code
from agents.tools.base import Json

SESSION = "Mcp-Session-Id"
STREAM = "text/event-stream"
OWN_HEADERS = {"Accept": f"application/json, {STREAM}", "Content-Type": "application/json"}
CLOSE_SECONDS = 1
# The errors with which servers refuse an unknown session or revision, before any tool sees the request.
_NOT_TAKEN = (-32000, -32001, Code.UNSUPPORTED_REVISION, Code.INVALID_REQUEST)
_UNKNOWN_THERE = (HTTPStatus.BAD_REQUEST, HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED)


class StreamableHttp:
    always_answers = True

    def __init__(self, url: Url, credentials: Headers, hear: MessageHandler) -> None:
        self.credentials = credentials
        self._url, self._hear = url, hear
        self._pool = Pool(url)
        self._session: Headers = {}
        # Set to end the listener, which was started for this subscription's parameters.
        self._deaf = threading.Event()
        self._subscribed: Json | None = None
        self._listener: threading.Thread | None = None

    def request(self, message: Json, headers: Headers, deadline: Deadline) -> Json:
        events = Events()
        with self._open(self._pool, message, headers, deadline) as reply:
            if reply.status != HTTPStatus.OK:
                return refusal_in(reply, message["id"])
            if message["method"] == "initialize" and (session := reply.headers.get(SESSION.lower())):
                self._session = {SESSION: session}
            if not is_stream(reply):
                return _whole_answer(reply)
            answer = self._answer_among(events, reply)
        return answer or self._resume(events, headers, deadline)

    def send(self, message: Json, headers: Headers, deadline: Deadline) -> None:
        with self._open(self._pool, message, headers, deadline):
            pass

    def listen(self, subscription: Json | None, headers: Headers) -> None:
        wanted = subscription and subscription["params"]
        if not (self._listener and self._listener.is_alive() and wanted == self._subscribed):
            self._deaf.set()
            self._deaf, self._subscribed = threading.Event(), wanted
            arguments = (subscription, headers, Deadline(math.inf, self._deaf))
            self._listener = threading.Thread(target=self._listen, args=arguments, daemon=True)
            self._listener.start()

    def interrupted(self) -> bool:
        return self._pool.interrupted()

    def close(self, headers: Headers) -> None:
        self._deaf.set()
        if self._session:
            farewell = Deadline(CLOSE_SECONDS, NEVER_STOPPED)
            with suppress(Problem), self._pool.exchange("DELETE", self._headers(headers), b"", farewell):
                pass
        self._pool.close()

    def _headers(self, headers: Headers) -> Headers:
        return {**self.credentials, **OWN_HEADERS, **self._session, **headers}

    def _open(
        self, pool: Pool, message: Json | None, headers: Headers, deadline: Deadline
    ) -> AbstractContextManager[Reply]:
        if message is None:
            return pool.exchange("GET", self._headers(headers), b"", deadline)
        return pool.exchange("POST", self._headers(headers), orjson.dumps(message), deadline)

    def _answer_among(self, events: Events, reply: Reply) -> Json | None:
        for data in events.read(reply.chunks()):
            if (message := transport.decode(data)) is None:
                raise transport.malformed()
            if transport.is_answer(message):
                return message
            self._hear(message)
        return None

    def _resume(self, events: Events, headers: Headers, deadline: Deadline) -> Json:
        """A server may end a stream early and have the client come back for the rest."""
        with suppress(Failed):
            while events.last_id:
                due = time.monotonic() + events.retry_seconds
                while time.monotonic() < due:
                    time.sleep(deadline.step())
                with self._open(self._pool, None, {**headers, "Last-Event-ID": events.last_id}, deadline) as reply:
                    if not is_stream(reply):
                        break
                    if answer := self._answer_among(events, reply):
                        return answer
        raise transport.lost("The connector ended its reply without an answer.")

    def _listen(self, subscription: Json | None, headers: Headers, deadline: Deadline) -> None:
        # On a connection of its own, so that it never takes the one that is kept for calls.
        pool = Pool(self._url)
        with suppress(Problem), self._open(pool, subscription, headers, deadline) as reply:
            if is_stream(reply):
                self._answer_among(Events(), reply)
        pool.close()


def is_stream(reply: Reply) -> bool:
    return reply.status == HTTPStatus.OK and reply.headers.get("content-type", "").lower().startswith(STREAM)


def _body(reply: Reply) -> Json | None:
    chunks, size = [], 0
    for chunk in reply.chunks():
        chunks.append(chunk)
        if (size := size + len(chunk)) > transport.MAX_MESSAGE_BYTES:
            raise transport.too_large()
    return transport.decode(b"".join(chunks))


def _whole_answer(reply: Reply) -> Json:
    message = _body(reply)
    if message is None or not transport.is_answer(message):
        raise transport.malformed()
    return message


def refusal_in(reply: Reply, request_id: object) -> Json:
    """The answer in a reply that is not a success, if it holds one."""
    status = reply.status
    challenge = reply.headers.get("www-authenticate", "")
    if status == HTTPStatus.UNAUTHORIZED or (status == HTTPStatus.FORBIDDEN and "insufficient_scope" in challenge):
        message = "The connector's server wants credentials, or wider ones. Sign in to it, or give it a token."
        raise Unauthorized("unauthorized", message, challenge)
    if HTTPStatus.MULTIPLE_CHOICES <= status < HTTPStatus.BAD_REQUEST:
        message = "The connector's server redirects, which is never followed. Correct its URL."
        raise Unavailable("redirected", message, reply.headers.get("location", ""))
    answer = _body(reply) or {}
    error = answer.get("error")
    if isinstance(error, dict) and answer.get("id") == request_id and error.get("code") not in _NOT_TAKEN:
        return answer
    if not HTTPStatus.BAD_REQUEST <= status < HTTPStatus.INTERNAL_SERVER_ERROR:
        raise transport.lost(f"The connector's server answered HTTP {status}.")
    kind = NotAccepted if status in _UNKNOWN_THERE else Unavailable
    message = f"The connector's server refused with HTTP {status}. Check its URL and credentials."
    raise kind("refused", message, str(error or ""))

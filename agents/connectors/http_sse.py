"""Reaches a connector by its URL: over streamable HTTP, or else over the HTTP+SSE transport of revision 2024-11-05.

As the specification says, a server that refuses the POST of `initialize` is asked for an event stream. Its first event
names where to post, which must be on the connector's own origin, since the credentials go there.
"""

import math
import threading
from concurrent.futures import Future
from contextlib import suppress
from http import HTTPStatus

from agents.confine.egress.deadline import Deadline
from agents.confine.egress.urls import Url, parse_url
from agents.connectors import transport
from agents.connectors.answers import Answers
from agents.connectors.http_pool import Pool
from agents.connectors.sse import Events
from agents.connectors.streamable import StreamableHttp, is_stream, refusal_in
from agents.connectors.transport import Headers, MessageHandler, NotAccepted, Unauthorized, Unavailable
from agents.errors import Problem
from agents.tools.base import Json


class Http(StreamableHttp):
    def __init__(self, url: Url, credentials: Headers, hear: MessageHandler) -> None:
        super().__init__(url, credentials, hear)
        # The connections to where an HTTP+SSE server takes its messages. None with any other server.
        self._posts: Pool | None = None
        self._answers = Answers(hear)
        self._ended = threading.Event()

    def request(self, message: Json, headers: Headers, deadline: Deadline) -> Json:
        if self._posts is None:
            try:
                return super().request(message, headers, deadline)
            except NotAccepted:
                if message["method"] != "initialize" or not self._open_stream(deadline):
                    raise
        return self._answers.exchange(message, lambda: self.send(message, headers, deadline), deadline)

    def send(self, message: Json, headers: Headers, deadline: Deadline) -> None:
        if self._posts is None:
            return super().send(message, headers, deadline)
        if self._ended.is_set():
            raise NotAccepted("stream_ended", "The connector's server has closed its event stream.")
        # This drops the connections that the server has closed. The session lasts as long as the stream.
        self._posts.interrupted()
        with self._open(self._posts, message, headers, deadline) as reply:
            if reply.status >= HTTPStatus.MULTIPLE_CHOICES:
                self._answers.take(refusal_in(reply, message.get("id")))
        return None

    def listen(self, subscription: Json | None, headers: Headers) -> None:
        if self._posts is None:
            super().listen(subscription, headers)

    def interrupted(self) -> bool:
        return self._ended.is_set() if self._posts else super().interrupted()

    def close(self, headers: Headers) -> None:
        self._ended.set()
        super().close(headers)
        if self._posts:
            self._posts.close()

    def _open_stream(self, deadline: Deadline) -> bool:
        endpoint: Future[str] = Future()
        threading.Thread(target=self._read, args=(endpoint,), daemon=True).start()
        if not (named := deadline.result(endpoint)):
            return False
        with suppress(Problem):
            if (url := parse_url(named, self._url)).origin == self._url.origin:
                self._posts = Pool(url)
                return True
        message = "The connector's server asks for its messages at another address, where they are never sent."
        raise Unavailable("redirected", f"{message} Use its own host name in its URL.", named)

    def _read(self, endpoint: Future[str]) -> None:
        pool, problem = Pool(self._url), None
        try:
            with self._open(pool, None, {}, Deadline(math.inf, self._ended)) as reply:
                if not is_stream(reply):
                    refusal_in(reply, None)
                for kind, data in Events().named(reply.chunks()):
                    if kind == b"endpoint" and not endpoint.done():
                        endpoint.set_result(data.decode(errors="replace").strip())
                    elif kind == b"message":
                        self._answers.take(transport.decode(data) or {})
        except Problem as error:
            problem = error
        finally:
            self._ended.set()
            pool.close()
            self._answers.fail_all(transport.lost("The connector's event stream ended before it answered."))
        if endpoint.done():
            return
        if isinstance(problem, Unauthorized):
            endpoint.set_exception(problem)
        else:
            endpoint.set_result("")

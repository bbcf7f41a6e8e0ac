"""The HTTP server: Daphne, listening on loopback, with a limit on the size of request bodies.

The limit is enforced here because Daphne reads a whole body before the application sees any of it.
"""

import asyncio
import io
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import console.server.reactor  # noqa: F401  # isort: skip

import orjson
from daphne.http_protocol import HTTPFactory, WebRequest
from daphne.server import Server
from django.conf import settings
from twisted.internet import defer, reactor

from console.local.data_folder import LOOPBACK
from console.server.backpressure import paced
from console.web import problems
from console.web.exchange import Application, Message, Scope

MAX_BODY: int = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
# A client that is cut off while it sends may never read the refusal, so the rest of its body is dropped for a while.
LINGER_SECONDS = 5
BACKLOG = 1024
# How long the last replies get to leave when the server closes.
LAST_REPLIES_SECONDS = 1


class LimitedRequest(WebRequest):  # type: ignore[misc]
    refused = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs | {"parsePOSTFormSubmission": False})

    def gotLength(self, length: int | None) -> None:
        # In memory, where Twisted would spill a large body, and any secret in it, to a temporary file.
        self.content = io.BytesIO()
        if length and length > MAX_BODY:
            self._refuse()

    def handleContentChunk(self, data: bytes) -> None:
        if not self.refused:
            self.content.write(data)
            if self.content.tell() > MAX_BODY:
                self._refuse()

    def process(self) -> None:
        if self.refused:
            self.transport.loseConnection()
        else:
            super().process()

    def _refuse(self) -> None:
        self.refused = True
        self.content = io.BytesIO()
        message = f"body: the limit is {MAX_BODY >> 20} MiB. Send less at a time."
        body = orjson.dumps(problems.describe(problems.HttpProblem(413, "too_large", message)))
        head = f"Content-Type: {problems.CONTENT_TYPE}\r\nContent-Length: {len(body)}\r\nConnection: close"
        self.transport.write(f"HTTP/1.1 413 Content Too Large\r\n{head}\r\n\r\n".encode() + body)
        reactor.callLater(LINGER_SECONDS, self.transport.abortConnection)  # type: ignore[arg-type]


class LimitedFactory(HTTPFactory):  # type: ignore[misc]
    def buildProtocol(self, addr: object) -> Any:
        protocol = super().buildProtocol(addr)
        protocol.requestFactory = LimitedRequest
        # An idle connection is kept: closing it could cross an agent's next call, and timing it costs every request.
        protocol.timeOut = None
        return protocol

    def log(self, request: object) -> None:
        """No access log: a page's path is half of its sign-in."""


class LoopbackServer(Server):  # type: ignore[misc]
    connections: dict[object, dict[str, Any]]
    failure: BaseException | None = None

    def __init__(
        self,
        application: Application,
        port: int,
        on_listening: Callable[[int], None],
        on_closing: Callable[[], Awaitable[None]],
    ) -> None:
        endpoint = f"tcp:port={port}:interface={LOOPBACK}:backlog={BACKLOG}"
        super().__init__(application, [endpoint], request_buffer_size=MAX_BODY, server_name="")
        self.on_listening, self.on_closing = on_listening, on_closing

    def listen_success(self, port: Any) -> None:
        port.factory = LimitedFactory(self)
        self.on_listening(port.getHost().port)

    def listen_error(self, failure: Any) -> None:
        self.failure = failure.value
        self.stop()

    def create_application(self, protocol: Any, scope: Scope) -> Any:
        queue = super().create_application(protocol, scope)
        if isinstance(protocol, WebRequest):
            self.connections[protocol]["application_instance"].add_done_callback(partial(self._forget, protocol))
        return queue

    def _forget(self, request: WebRequest, served: asyncio.Future[None]) -> None:
        """Daphne would keep each answered request for up to a second. It is left those whose errors it must log."""
        if request.finished and not (served.cancelled() or served.exception()):
            self.connections.pop(request, None)

    async def handle_reply(self, protocol: Any, message: Message) -> None:
        if message.get("more_body"):
            async with paced(protocol):
                await super().handle_reply(protocol, message)
        else:
            await super().handle_reply(protocol, message)

    def kill_all_applications(self) -> Any:
        """Daphne's last step. It waits for what is returned."""
        return defer.Deferred.fromFuture(asyncio.ensure_future(self._close()))

    async def _close(self) -> None:
        try:
            await self.on_closing()
        except Exception as error:
            self.failure = error
        if replying := [task for each, task in self._applications().items() if isinstance(each, WebRequest)]:
            await asyncio.wait(replying, timeout=LAST_REPLIES_SECONDS)
        rest = self._applications().values()
        for task in rest:
            task.cancel()
        await asyncio.gather(*rest, return_exceptions=True)

    def _applications(self) -> dict[object, asyncio.Future[None]]:
        # A connection that is idle or was refused has none.
        tasks = {each: details.get("application_instance") for each, details in self.connections.items()}
        return {each: task for each, task in tasks.items() if task}

"""Daphne, on loopback, with a limit on bodies. Daphne reads a whole body before the application sees any of it."""

import io
from collections.abc import Callable
from typing import Any

import console.reactor  # noqa: F401  # isort: skip

import orjson
from daphne.http_protocol import HTTPFactory, WebRequest
from daphne.server import Server
from django.conf import settings
from twisted.internet import reactor

from console import problems
from console.edge.messages import Application, Message
from console.home import LOOPBACK
from console.pacing import paced

MAX_BODY: int = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
# A client that is cut off while it sends may never read the refusal, so the rest of its body is dropped for a while.
LINGER_SECONDS = 5
BACKLOG = 1024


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

    def __init__(self, application: Application, port: int, on_listening: Callable[[int], None]) -> None:
        endpoint = f"tcp:port={port}:interface={LOOPBACK}:backlog={BACKLOG}"
        super().__init__(application, [endpoint], request_buffer_size=MAX_BODY, server_name="")
        self.on_listening = on_listening

    def listen_success(self, port: Any) -> None:
        port.factory = LimitedFactory(self)
        self.on_listening(port.getHost().port)

    def listen_error(self, failure: Any) -> None:
        self.failure = failure.value
        self.stop()

    async def handle_reply(self, protocol: Any, message: Message) -> None:
        if message.get("more_body"):
            async with paced(protocol):
                await super().handle_reply(protocol, message)
        else:
            await super().handle_reply(protocol, message)

    def kill_all_applications(self) -> Any:
        # Daphne expects an application on every connection, and one that is idle or was refused has none.
        self.connections = {key: value for key, value in self.connections.items() if "application_instance" in value}
        return super().kill_all_applications()

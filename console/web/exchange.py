"""A small wrapper around an ASGI request and its response, for the routes that are served outside Django."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import orjson

from console.web import problems

Scope = dict[str, Any]
Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[[Scope, Receive, Send], Awaitable[None]]

JSON = {"Content-Type": "application/json"}


@dataclass
class Exchange:
    """One request and its reply."""

    scope: Scope
    receive: Receive
    send: Send

    @cached_property
    def headers(self) -> dict[str, str]:
        """By lower-case name. Repeats are joined, so that a second Host or Origin can never go unseen."""
        headers: dict[str, str] = {}
        for raw_name, raw_value in self.scope["headers"]:
            name, value = raw_name.decode("latin-1"), raw_value.decode(errors="replace")
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
        return headers

    @property
    def token(self) -> str:
        return bearer(self.headers.get("authorization", ""))

    async def body(self) -> bytes:
        chunks = []
        while True:
            message = await self.receive()
            chunks.append(message.get("body", b""))
            if not message.get("more_body"):
                return b"".join(chunks)

    async def client_left(self) -> bool:
        """To be asked once the body is read, when the only message that can still come is the disconnect."""
        disconnect = asyncio.ensure_future(self.receive())
        await asyncio.sleep(0)
        return not disconnect.cancel()

    async def start(self, status: int, headers: Mapping[str, str]) -> None:
        encoded = [(name.encode(), value.encode()) for name, value in headers.items()]
        await self.send({"type": "http.response.start", "status": status, "headers": encoded})

    async def write(self, body: bytes, last: bool = False) -> None:
        await self.send({"type": "http.response.body", "body": body, "more_body": not last})

    async def reply(self, status: int, body: bytes = b"", headers: Mapping[str, str] = JSON) -> None:
        await self.start(status, {**headers, "Content-Length": str(len(body))})
        await self.write(b"" if self.scope["method"] == "HEAD" else body, last=True)

    async def refuse(self, error: Exception) -> None:
        if self.scope["type"] == "websocket":
            await self.send({"type": "websocket.close"})
            return
        problem = problems.describe(error)
        await self.reply(problem["status"], orjson.dumps(problem), problems.headers(problem["status"]))


def bearer(authorization: str) -> str:
    scheme, _, token = authorization.partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""

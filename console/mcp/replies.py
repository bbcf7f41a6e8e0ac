"""Sends the response to one MCP request: as plain JSON, or as an event stream if progress was sent first."""

import re

import orjson

from console.mcp import rpc
from console.mcp.requests import Request
from console.mcp.rpc import Json
from console.web.exchange import Exchange

EVENT_STREAM = "text/event-stream"
MAX_MESSAGE_LENGTH = 500
# Progress must rise with every notification. The console's own steps are small, to leave room for a connector's.
_STEP = 0.001
_NUMBER = r"\d{1,15}(?:\.\d+)?(?:e[+-]\d\d)?"
_COUNTED = re.compile(rf"(?P<progress>{_NUMBER})(?:/(?P<total>{_NUMBER}))?(?: (?P<message>.*))?", re.ASCII)


class Reply:
    def __init__(self, exchange: Exchange, request: Request) -> None:
        self.exchange = exchange
        self.request = request
        self.wants_progress = request.progress_token is not None and EVENT_STREAM in exchange.headers.get("accept", "")
        self._progress: float | None = None

    async def report(self, message: str, progress: float = 0, total: float | None = None) -> None:
        if self._progress is None:
            await self.exchange.start(200, {"Content-Type": EVENT_STREAM})
        elif progress <= self._progress:
            progress = self._progress + _STEP
        self._progress = progress
        said = {"progress": progress, "total": total, "message": message[:MAX_MESSAGE_LENGTH] or None}
        params = {"progressToken": self.request.progress_token} | {k: v for k, v in said.items() if v is not None}
        await self._event({"jsonrpc": "2.0", "method": "notifications/progress", "params": params})

    async def relay(self, line: str) -> None:
        """Pass on a connector's progress, which arrives as a line such as `2/5 copying`."""
        if counted := _COUNTED.fullmatch(line):
            total = float(counted["total"]) if counted["total"] else None
            await self.report(counted["message"] or "", float(counted["progress"]), total)
        else:
            await self.report(line)

    async def succeed(self, result: Json) -> None:
        complete = result | {"resultType": "complete"} if self.request.stateless else result
        await self._end(rpc.result(self.request.id, complete))

    async def fail(self, fault: rpc.Fault) -> None:
        await self._end(rpc.failure(self.request.id, fault))

    async def _end(self, message: Json) -> None:
        if self._progress is None:
            await self.exchange.reply(200, orjson.dumps(message))
        else:
            await self._event(message, last=True)

    async def _event(self, message: Json, last: bool = False) -> None:
        await self.exchange.write(b"event: message\ndata: %b\n\n" % orjson.dumps(message), last)

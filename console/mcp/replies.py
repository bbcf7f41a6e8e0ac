"""Sends the response to one MCP request: as plain JSON, or as an event stream if progress was sent first."""

import re

import orjson

from agents import ids
from agents.mcp_protocol import OLDER_REVISIONS
from console.mcp import older_content, rpc
from console.mcp.requests import SESSION_HEADER, Request
from console.mcp.rpc import Json
from console.web.exchange import JSON, Exchange

EVENT_STREAM = "text/event-stream"
EVENT_START = b"event: message\ndata: "
MAX_MESSAGE_LENGTH = 500
# Progress must rise with every notification. The console's own steps are small, to leave room for a connector's.
_STEP = 0.001
_NUMBER = r"\d{1,15}(?:\.\d+)?(?:e[+-]\d\d)?"
_COUNTED = re.compile(rf"(?P<progress>{_NUMBER})(?:/(?P<total>{_NUMBER}))?(?: (?P<message>.*))?", re.ASCII)


def event(message: bytes) -> bytes:
    return b"%b%b\n\n" % (EVENT_START, message)


class Reply:
    def __init__(self, exchange: Exchange, request: Request) -> None:
        self.exchange = exchange
        self.request = request
        self.wants_progress = request.progress_token is not None and EVENT_STREAM in exchange.headers.get("accept", "")
        self._progress: float | None = None
        self._headers = JSON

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
        if self.request.method == "initialize" and result["protocolVersion"] in OLDER_REVISIONS:
            self._headers = JSON | {SESSION_HEADER: f"{result['protocolVersion']}.{ids.new()}"}
        elif self.request.revision in OLDER_REVISIONS:
            result = older_content.fitted(result, self.request.revision)
        complete = result | {"resultType": "complete"} if self.request.stateless else result
        await self._end(rpc.result(self.request.id, complete))

    async def fail(self, fault: rpc.Fault) -> None:
        await self._end(rpc.failure(self.request.id, fault))

    async def _end(self, message: Json) -> None:
        if self._progress is None:
            await self.exchange.reply(200, orjson.dumps(message), self._headers)
        else:
            await self._event(message, last=True)

    async def _event(self, message: Json, last: bool = False) -> None:
        await self.exchange.write(event(orjson.dumps(message)), last)

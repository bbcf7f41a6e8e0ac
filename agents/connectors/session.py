"""An MCP client session that lists and calls tools, in whichever protocol revision the upstream supports.

The console declares no client capabilities, so an upstream cannot request sampling, user input or roots.
"""

import itertools
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import version

from agents.confine.egress.deadline import Deadline
from agents.confine.stopping import NEVER_STOPPED
from agents.connectors.transport import Headers, MessageHandler, NotAccepted, Transport, Unavailable, malformed
from agents.errors import Problem, Uncertain
from agents.mcp_protocol import (
    CAPABILITIES_KEY,
    CLIENT_KEY,
    HANDSHAKE_REVISIONS,
    OLDER_REVISIONS,
    REVISION_KEY,
    STATELESS_REVISION,
    Code,
)
from agents.tools.base import Json

MAX_TOOLS = 5000
MAX_PAGES = 1000
NOTIFY_SECONDS = 1

# Long enough not to be mistaken for another number in a reply that cannot be parsed.
_ids = itertools.count(1_000_000_001)


class Session:
    def __init__(self, connect: Callable[[MessageHandler], Transport], on_list_changed: Callable[[], None]) -> None:
        self.revision = ""
        self.begun = False
        self._announces_changes = False
        self._on_list_changed = on_list_changed
        self._progress: dict[int, Callable[[Json], None]] = {}
        self.transport = connect(self._hear)

    @property
    def busy(self) -> bool:
        return bool(self._progress)

    def begin(self, deadline: Deadline) -> None:
        # An old server on stdio may ignore `server/discover` or die of it, so there the handshake comes first.
        ways = (self._discover, self._initialize)
        for way in ways if self.transport.always_answers else reversed(ways):
            try:
                greeting = way(deadline)
            except NotAccepted as error:
                refusal = error
                continue
            match greeting:
                case {"capabilities": {"tools": {"listChanged": True}}}:
                    self._announces_changes = True
            self.begun = True
            return
        raise refusal

    def tools(self, deadline: Deadline) -> list[object]:
        if self._announces_changes:
            wanted = {"notifications": {"toolsListChanged": True}}
            subscription = (
                self._message("subscriptions/listen", wanted) if self.revision == STATELESS_REVISION else None
            )
            self.transport.listen(subscription, self._headers("subscriptions/listen"))
        found: list[object] = []
        params: Json = {}
        for _ in range(MAX_PAGES):
            page = self._ask("tools/list", params, deadline)
            if not isinstance(page.get("tools"), list) or len(found) + len(page["tools"]) > MAX_TOOLS:
                break
            found += page["tools"]
            if not page.get("nextCursor"):
                return found
            params = {"cursor": page["nextCursor"]}
        raise Unavailable("bad_listing", f"The connector did not give a list of at most {MAX_TOOLS:,} tools.")

    def call(
        self, tool: str, args: Json, mirrored: Headers, deadline: Deadline, report: Callable[[Json], None]
    ) -> Json:
        """The upstream's answer, which has a `result` or an `error`."""
        message = self._message("tools/call", {"name": tool, "arguments": args})
        request_id = message["id"]
        message["params"].setdefault("_meta", {})["progressToken"] = request_id
        headers = self._headers("tools/call") | (dict(mirrored) if self.revision == STATELESS_REVISION else {})
        self._progress[request_id] = report
        try:
            return self._exchange(message, headers, deadline)
        except Uncertain:
            self._tell({"method": "notifications/cancelled", "params": {"requestId": request_id}})
            raise
        finally:
            del self._progress[request_id]

    def close(self) -> None:
        self.transport.close(self._headers(""))

    def _discover(self, deadline: Deadline) -> Json:
        self.revision = STATELESS_REVISION
        try:
            greeting = self._ask("server/discover", {}, deadline)
        except Uncertain as error:
            # Some servers that do not know the method answer with HTTP 500.
            raise _not_mcp(error.message) from None
        match greeting:
            case {"supportedVersions": [*revisions]} if STATELESS_REVISION in revisions:
                return greeting
        raise _not_mcp(f"It offers {greeting.get('supportedVersions')}.")

    def _initialize(self, deadline: Deadline) -> Json:
        self.revision = ""
        hello = {"protocolVersion": HANDSHAKE_REVISIONS[0], "capabilities": {}, "clientInfo": _client()}
        greeting = self._ask("initialize", hello, deadline)
        if greeting.get("protocolVersion") not in HANDSHAKE_REVISIONS + OLDER_REVISIONS:
            raise _not_mcp(f"It offers {greeting.get('protocolVersion')}.")
        self.revision = greeting["protocolVersion"]
        self.transport.send({"jsonrpc": "2.0", "method": "notifications/initialized"}, self._headers(""), deadline)
        return greeting

    def _ask(self, method: str, params: Json, deadline: Deadline) -> Json:
        answer = self._exchange(self._message(method, params), self._headers(method), deadline)
        if "error" in answer:
            raise _not_mcp(f"{method}: {answer['error'].get('message')}")
        return dict(answer["result"])

    def _exchange(self, message: Json, headers: Headers, deadline: Deadline) -> Json:
        match self.transport.request(message, headers, deadline):
            case {"error": dict(error)}:
                return {"error": error}
            case {"result": dict(result), "id": answered} if answered == message["id"]:
                return {"result": result}
        raise malformed()

    def _message(self, method: str, params: Json) -> Json:
        if self.revision == STATELESS_REVISION:
            envelope = {REVISION_KEY: STATELESS_REVISION, CAPABILITIES_KEY: {}, CLIENT_KEY: _client()}
            params = params | {"_meta": envelope}
        return {"jsonrpc": "2.0", "id": next(_ids), "method": method, "params": params}

    def _headers(self, method: str) -> dict[str, str]:
        headers = {"MCP-Protocol-Version": self.revision} if self.revision else {}
        return headers | {"Mcp-Method": method} if method and self.revision == STATELESS_REVISION else headers

    def _tell(self, message: Json) -> None:
        """Send a message on which nothing of ours depends."""
        with suppress(Problem):
            deadline = Deadline(NOTIFY_SECONDS, NEVER_STOPPED)
            self.transport.send({"jsonrpc": "2.0", **message}, self._headers(message.get("method", "")), deadline)

    def _hear(self, message: Json) -> None:
        match message:
            case {"method": "ping", "id": int() | str() as asked}:
                self._tell({"id": asked, "result": {}})
            case {"method": _, "id": int() | str() as asked}:
                self._tell({"id": asked, "error": {"code": Code.METHOD_NOT_FOUND, "message": "Method not found"}})
            case {"method": "notifications/tools/list_changed"}:
                self._on_list_changed()
            case {"method": "notifications/progress", "params": {"progressToken": int(token)}}:
                if report := self._progress.get(token):
                    report(message["params"])


@cache
def _client() -> Json:
    return {"name": "seatwarden", "version": version("seatwarden")}


def _not_mcp(detail: str) -> NotAccepted:
    message = "The connector does not answer as an MCP server with tools. Check its URL or command."
    return NotAccepted("not_mcp", message, detail)

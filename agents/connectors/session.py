"""An MCP client session with an upstream server, in whichever protocol revision that supports.

The only client capability that the console declares is elicitation.
"""

import itertools
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from functools import cache
from importlib.metadata import version

from django.db import connection

from agents.confine.egress.deadline import Deadline
from agents.confine.stopping import NEVER_STOPPED
from agents.connectors.call import CAPABILITIES, Call, refusal
from agents.connectors.transport import Headers, MessageHandler, NotAccepted, Transport, Unavailable, lost, malformed
from agents.errors import Failed, Problem, Uncertain
from agents.mcp_protocol import (
    CAPABILITIES_KEY,
    CLIENT_KEY,
    HANDSHAKE_REVISIONS,
    REVISION_KEY,
    STATELESS_REVISION,
    Code,
    Method,
)
from agents.tools.base import Json

MAX_TOOLS = 5000
MAX_PAGES = 1000
# How often a server of the newest revision may send one call back for more input.
MAX_ROUNDS = 25
NOTIFY_SECONDS = 1
ANSWER_SECONDS = 30

# Long enough not to be mistaken for another number in a reply that cannot be parsed.
_ids = itertools.count(1_000_000_001)
_UNFINISHED = {"error": {"code": Code.INTERNAL_ERROR, "message": "The server did not bring the call to an end."}}


class Session:
    def __init__(self, connect: Callable[[MessageHandler], Transport], on_notice: MessageHandler) -> None:
        self.revision = ""
        self.begun = False
        self.capabilities: Json = {}
        self._on_notice = on_notice
        self._calls: dict[int, Call] = {}
        # The resources that a server of the newest revision is to tell of.
        self._watched: frozenset[str] = frozenset()
        self._listening = threading.Lock()
        self.transport = connect(self._hear)

    @property
    def busy(self) -> bool:
        return bool(self._calls)

    def begin(self, deadline: Deadline) -> None:
        # An old server on stdio may ignore `server/discover` or die of it, so there the handshake comes first.
        ways = (self._discover, self._initialize)
        for way in ways if self.transport.always_answers else reversed(ways):
            try:
                greeting = way(deadline)
            except NotAccepted as error:
                refused = error
                continue
            if isinstance(offered := greeting.get("capabilities"), dict):
                self.capabilities = {name: each for name, each in offered.items() if isinstance(each, dict)}
            self.begun = True
            return
        raise refused

    def tools(self, deadline: Deadline) -> list[object]:
        self._listen()
        try:
            found = self.items("tools/list", "tools", MAX_TOOLS, deadline)
        except NotAccepted as error:
            offers = self.capabilities.keys()
            if error.code == "not_mcp" and "tools" not in offers and offers & {"prompts", "resources"}:
                return []
            raise
        if len(found) > MAX_TOOLS:
            raise _bad_listing("tools", MAX_TOOLS)
        return found

    def items(self, method: str, key: str, most: int, deadline: Deadline) -> list[object]:
        """All pages of a list, or as many as it takes to hold more than `most`."""
        found: list[object] = []
        params: Json = {}
        for _ in range(MAX_PAGES):
            page = self._ask(method, params, deadline)
            if not isinstance(page.get(key), list):
                break
            found += page[key]
            if len(found) > most or not page.get("nextCursor"):
                return found
            params = {"cursor": page["nextCursor"]}
        raise _bad_listing(key, most)

    def call(self, method: str, params: Json, mirrored: Headers, call: Call) -> Json:
        """The upstream's answer, which has a `result` or an `error`."""
        headers = self._headers(method) | (dict(mirrored) if self.revision == STATELESS_REVISION else {})
        given: Json = {}
        for _ in range(MAX_ROUNDS):
            try:
                answer = self._round(self._message(method, params | given), headers, call)
            except Failed as problem:
                # The server has begun the call, so it must not be sent afresh.
                raise (lost(problem.message) if given else problem) from None
            result = answer.get("result", {})
            if result.get("resultType", "complete") == "complete":
                return answer
            if result["resultType"] != "input_required" or "error" in (given := call.inputs_for(result)):
                return given if "error" in given else _UNFINISHED
        return _UNFINISHED

    def watch(self, method: Method, uri: str, deadline: Deadline) -> Json:
        """Subscribe to a resource, or unsubscribe. The answer has a `result` or an `error`."""
        if not self.capabilities.get("resources", {}).get("subscribe"):
            return {"error": {"code": Code.METHOD_NOT_FOUND, "message": "This server does not tell of changes."}}
        if self.revision != STATELESS_REVISION:
            return self._exchange(self._message(method, {"uri": uri}), self._headers(method), deadline)
        with self._listening:
            self._watched = self._watched | {uri} if method is Method.SUBSCRIBE else self._watched - {uri}
        self._listen()
        return {"result": {}}

    def close(self) -> None:
        self.transport.close(self._headers(""))

    def _listen(self) -> None:
        lists = (name for name in ("tools", "prompts", "resources") if name in self.capabilities)
        wanted: Json = {f"{name}ListChanged": True for name in lists if self.capabilities[name].get("listChanged")}
        with self._listening:
            if self.revision != STATELESS_REVISION:
                # Such a server may also send its questions there.
                self.transport.listen(None, self._headers(""))
            elif wanted or self._watched:
                wanted |= {"resourceSubscriptions": sorted(self._watched)} if self._watched else {}
                subscription = self._message("subscriptions/listen", {"notifications": wanted})
                self.transport.listen(subscription, self._headers("subscriptions/listen"))

    def _round(self, message: Json, headers: Headers, call: Call) -> Json:
        request_id = message["id"]
        message["params"].setdefault("_meta", {})["progressToken"] = request_id
        self._calls[request_id] = call
        try:
            return self._exchange(message, headers, call)
        except Uncertain:
            self._tell({"method": "notifications/cancelled", "params": {"requestId": request_id}})
            raise
        finally:
            del self._calls[request_id]
            call.end()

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
        hello = {"protocolVersion": HANDSHAKE_REVISIONS[0], "capabilities": CAPABILITIES, "clientInfo": _client()}
        greeting = self._ask("initialize", hello, deadline)
        if greeting.get("protocolVersion") not in HANDSHAKE_REVISIONS:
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
            envelope = {REVISION_KEY: STATELESS_REVISION, CAPABILITIES_KEY: CAPABILITIES, CLIENT_KEY: _client()}
            params = params | {"_meta": envelope}
        return {"jsonrpc": "2.0", "id": next(_ids), "method": method, "params": params}

    def _headers(self, method: str) -> dict[str, str]:
        headers = {"MCP-Protocol-Version": self.revision} if self.revision else {}
        return headers | {"Mcp-Method": method} if method and self.revision == STATELESS_REVISION else headers

    def _tell(self, message: Json, seconds: float = NOTIFY_SECONDS) -> None:
        """Send a message on which nothing of ours depends."""
        with suppress(Problem):
            deadline = Deadline(seconds, NEVER_STOPPED)
            self.transport.send({"jsonrpc": "2.0", **message}, self._headers(message.get("method", "")), deadline)

    def _hear(self, message: Json) -> None:
        match message:
            case {"method": "ping", "id": int() | str() as asked}:
                self._tell({"id": asked, "result": {}})
            case {"method": _, "id": int() | str() as asked}:
                self._serve(asked, message)
            case {"method": "notifications/progress", "params": {"progressToken": int(token)}}:
                if call := self._calls.get(token):
                    call.report(message["params"])
            case {"method": "notifications/cancelled", "params": {"requestId": int() | str() as asked}}:
                for call in list(self._calls.values()):
                    call.withdraw(asked)
            case _:
                self._on_notice(message)

    def _serve(self, asked: int | str, request: Json) -> None:
        """A request that comes in a call's own reply is that call's. On a shared stream, it is the newest call's."""
        calls = list(self._calls.values())
        own = [call for call in calls if call.thread == threading.get_ident()] or calls
        if not (own and own[-1].has_room):
            self._tell({"id": asked} | refusal(request["method"]))
            return
        answer = own[-1].take(asked, request)

        def send() -> None:
            with closing(connection):
                self._tell({"id": asked} | answer(), ANSWER_SECONDS)

        # The stream must go on being read, since the server may give up on its question.
        threading.Thread(target=send, name="question", daemon=True).start()


def _bad_listing(what: str, most: int) -> Unavailable:
    return Unavailable("bad_listing", f"The connector did not give a list of at most {most:,} {what}.")


@cache
def _client() -> Json:
    return {"name": "seatwarden", "version": version("seatwarden")}


def _not_mcp(detail: str) -> NotAccepted:
    message = "The connector does not answer as an MCP server. Check its URL or command."
    return NotAccepted("not_mcp", message, detail)

"""The stdio bridge, which forwards MCP messages between standard input and output and the console's `/mcp`.

Every request that is not cancelled gets an answer, and none is sent twice. Each message looks the console up again and
uses its own connection, so a restart between two messages goes unnoticed.

A host gives up for good on a server that fails at its start. So while the console is down, the bridge itself opens the
session and lists no tools, and tells the host to list them again once the console is up.

Once a host has opened its session, the bridge also keeps a stream of the console's notices open for it.
"""

import json
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from typing import BinaryIO
from weakref import WeakValueDictionary

from agents.errors import Problem
from agents.mcp_protocol import OLDER_REVISIONS, Code
from console.local import loopback
from console.mcp import handshake, rpc
from console.mcp.rpc import Fault, Id, Json

# Longer than the console ever keeps a client waiting.
READ_TIMEOUT_SECONDS = 90
# Once the host has closed its end, a result that is still to come would reach nobody, yet count as delivered.
SHUTDOWN_SECONDS = 2
RETRY_SECONDS = 1
REFUSED_SECONDS = 300
# Those that list the tools again when told to. Any other is better served by an error that its user sees.
RELISTING_HOSTS = ("claude-code", "gemini")
LOST = (
    "The Seatwarden console went away before it answered. If the call was waiting for approval, send it again and it "
    "joins the first. Otherwise it may have had its effect: check before you repeat it."
)

_HEADERS = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
_NEVER = threading.Event()
_LISTS = ("tools", "prompts", "resources")
_EMPTY_LISTS = {f"{name}/list": name for name in _LISTS} | {"resources/templates/list": "resourceTemplates"}


class Bridge:
    """`reach` gives the console's URL and the seat's token, or raises `Problem`."""

    def __init__(
        self, reach: Callable[[], tuple[str, str]], headers: Mapping[str, str], output: BinaryIO, host: str | None
    ) -> None:
        self._reach = reach
        self._headers = dict(headers)
        self._output = output
        self._url = ""
        self._host = host
        self._writing = threading.Lock()
        # Whether the bridge, and not the console, answered `initialize`.
        self._opened_alone = False
        self._listening = threading.Lock()
        # Set once the console has been found down, so that the host's lists may be out of date.
        self._missed = False
        self._subscriptions: dict[str, bytes] = {}
        # Each lasts as long as its request's thread.
        self._cancels: WeakValueDictionary[Id, threading.Event] = WeakValueDictionary()

    def run(self, lines: Iterable[bytes]) -> None:
        carriers: list[threading.Thread] = []
        for line in filter(bytes.strip, lines):
            self._follow(line)
            carrier = threading.Thread(target=self._carry, args=(line, self._note(line)), daemon=True)
            carrier.start()
            carriers = [*filter(threading.Thread.is_alive, carriers), carrier]
        deadline = time.monotonic() + SHUTDOWN_SECONDS
        for carrier in carriers:
            carrier.join(deadline - time.monotonic())
        # Kept, so that the process never exits in the middle of a message.
        self._writing.acquire()

    def _note(self, line: bytes) -> threading.Event:
        """The event that is set if the host cancels this message. It then takes an answer for a fault of the server."""
        cancelled = threading.Event()
        match _parsed(line):
            case {"id": int() | str() as request_id}:
                self._cancels[request_id] = cancelled
            case {"method": "notifications/cancelled", "params": {"requestId": int() | str() as request_id}}:
                if earlier := self._cancels.get(request_id):
                    earlier.set()
        return cancelled

    def _follow(self, line: bytes) -> None:
        """Keep what the console, which has no sessions, must be told again."""
        match _parsed(line):
            case {"method": "initialize", "params": {"protocolVersion": wanted}} if wanted in OLDER_REVISIONS:
                self._headers["MCP-Protocol-Version"] = wanted
            case {"method": "notifications/initialized"}:
                self._begin_listening()
            case {"method": "resources/subscribe", "params": {"uri": str(uri)}}:
                self._subscriptions[uri] = line
            case {"method": "resources/unsubscribe", "params": {"uri": str(uri)}}:
                self._subscriptions.pop(uri, None)

    def _carry(self, line: bytes, cancelled: threading.Event) -> None:
        try:
            for message in self._post(line):
                self._write(message, cancelled)
                # Only a stream of notices has no end of its own.
                if cancelled.is_set() and _is_notice_stream(line):
                    break
        except Problem as problem:
            own = self._own_answer(line) if problem.code == "not_running" else None
            if answer := own or _failure(line, problem.message):
                self._write(json.dumps(answer).encode(), cancelled)

    def _own_answer(self, line: bytes) -> Json | None:
        """What keeps a host's session open while the console is down."""
        match _parsed(line):
            case {"id": request_id, "method": "initialize", "params": {"protocolVersion": str(wanted), **rest}}:
                client = rest.get("clientInfo")
                if (self._host or (isinstance(client, dict) and client.get("name"))) in RELISTING_HOSTS:
                    self._opened_alone = True
                    return rpc.result(request_id, handshake.initialized(wanted))
            case {"id": request_id, "method": "ping"} if self._opened_alone:
                return rpc.result(request_id, {})
            case {"id": request_id, "method": str(method)} if self._opened_alone and method in _EMPTY_LISTS:
                self._missed = True
                self._begin_listening()
                return rpc.result(request_id, {_EMPTY_LISTS[method]: []})
        return None

    def _begin_listening(self) -> None:
        if self._listening.acquire(blocking=False):
            threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        while True:
            try:
                with self._open("GET", None) as reply:
                    if reply.status == HTTPStatus.UNAUTHORIZED:
                        # Each try would be recorded as a refused sign-in. A host's own request gets the reason.
                        time.sleep(REFUSED_SECONDS)
                    elif reply.status == HTTPStatus.OK:
                        self._catch_up()
                        for message in _events(reply):
                            self._write(message, _NEVER)
            except (Problem, OSError, HTTPException):
                pass
            self._missed = True
            time.sleep(RETRY_SECONDS)

    def _catch_up(self) -> None:
        if self._missed:
            self._missed = False
            for line in list(self._subscriptions.values()):
                list(self._post(line))
            for name in _LISTS:
                self._write(b'{"jsonrpc":"2.0","method":"notifications/%b/list_changed"}' % name.encode(), _NEVER)

    def _open(self, method: str, line: bytes | None) -> HTTPResponse:
        self._url, token = self._reach()
        headers = {**_HEADERS, **self._headers, "Authorization": f"Bearer {token}"}
        return loopback.stream(self._url, method, "/mcp", headers, line, READ_TIMEOUT_SECONDS)

    def _post(self, line: bytes) -> Iterator[bytes]:
        try:
            with self._open("POST", line) as reply:
                yield from _messages(reply, self._url)
        except (OSError, HTTPException):
            raise Problem("lost", LOST) from None

    def _write(self, message: bytes, cancelled: threading.Event) -> None:
        with self._writing:
            if not cancelled.is_set():
                self._output.write(message + b"\n")
                self._output.flush()


def _messages(reply: HTTPResponse, url: str) -> Iterator[bytes]:
    match reply.headers.get_content_type():
        case "application/json":
            yield reply.read()
        case "text/event-stream":
            answered = False
            for message in _events(reply):
                answered = "id" in json.loads(message)
                yield message
            if not answered:
                raise Problem("lost", LOST)
        case _ if reply.status == HTTPStatus.UNAUTHORIZED:
            raise Problem("no_valid_token", "The console knows no seat by this token. Check SEATWARDEN_TOKEN.")
        case _ if reply.status != HTTPStatus.ACCEPTED:
            loopback.read(url, reply.status, reply.read())


def _events(reply: HTTPResponse) -> Iterator[bytes]:
    whole = (line for line in reply if line.startswith(b"data: ") and line.endswith(b"\n"))
    return (line.removeprefix(b"data: ").rstrip() for line in whole)


def _parsed(line: bytes) -> object:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


def _is_notice_stream(line: bytes) -> bool:
    return isinstance(request := _parsed(line), dict) and request.get("method") == "subscriptions/listen"


def _failure(line: bytes, reason: str) -> Json | None:
    """The answer that the console could not give. A notification is owed none."""
    match _parsed(line):
        case None:
            return rpc.failure(None, Fault(Code.PARSE_ERROR, "The line is not valid JSON."))
        case {"id": request_id, "method": "tools/call"}:
            return rpc.failure(request_id, rpc.CallFault(reason))
        case {"id": request_id}:
            return rpc.failure(request_id, Fault(Code.INTERNAL_ERROR, reason))
    return None

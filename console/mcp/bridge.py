"""The stdio bridge, which forwards MCP messages between standard input and output and the console's `/mcp`.

Every request that is not cancelled gets an answer, and none is sent twice. Each message looks the console up again and
uses its own connection, so a restart between two messages goes unnoticed.

A host gives up for good on a server that fails at its start. So while the console is down, the bridge itself opens the
session and lists no tools, and tells the host to list them again once the console is up.
"""

import json
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from typing import BinaryIO
from weakref import WeakValueDictionary

from agents.errors import Problem
from agents.mcp_protocol import Code
from console.local import loopback
from console.mcp import handshake, rpc
from console.mcp.rpc import Fault, Id, Json

# Longer than the console ever keeps a client waiting.
READ_TIMEOUT_SECONDS = 90
# Once the host has closed its end, a result that is still to come would reach nobody, yet count as delivered.
SHUTDOWN_SECONDS = 2
RETRY_SECONDS = 1
# Those that list the tools again when told to. Any other is better served by an error that its user sees.
RELISTING_HOSTS = ("claude-code", "gemini")
LOST = (
    "The Seatwarden console went away before it answered. If the call was waiting for approval, send it again and it "
    "joins the first. Otherwise it may have had its effect: check before you repeat it."
)

_HEADERS = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
_PING = b'{"jsonrpc":"2.0","id":"bridge","method":"ping"}'
_TOOLS_CHANGED = b'{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}'


class Bridge:
    """`reach` gives the console's URL and the seat's token, or raises `Problem`."""

    def __init__(
        self, reach: Callable[[], tuple[str, str]], headers: Mapping[str, str], output: BinaryIO, host: str | None
    ) -> None:
        self._reach = reach
        self._headers = headers
        self._output = output
        self._host = host
        self._writing = threading.Lock()
        # Whether the bridge, and not the console, answered `initialize`.
        self._opened_alone = False
        self._watching = threading.Lock()
        # Each lasts as long as its request's thread.
        self._cancels: WeakValueDictionary[Id, threading.Event] = WeakValueDictionary()

    def run(self, lines: Iterable[bytes]) -> None:
        carriers: list[threading.Thread] = []
        for line in filter(bytes.strip, lines):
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

    def _carry(self, line: bytes, cancelled: threading.Event) -> None:
        try:
            for message in self._post(line):
                self._write(message, cancelled)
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
                    able = {"capabilities": {"tools": {"listChanged": True}}}
                    return rpc.result(request_id, handshake.initialized(wanted) | able)
            case {"id": request_id, "method": "ping"} if self._opened_alone:
                return rpc.result(request_id, {})
            case {"id": request_id, "method": "tools/list"} if self._opened_alone:
                if self._watching.acquire(blocking=False):
                    threading.Thread(target=self._announce_tools, daemon=True).start()
                return rpc.result(request_id, {"tools": []})
        return None

    def _announce_tools(self) -> None:
        while True:
            time.sleep(RETRY_SECONDS)
            with suppress(Problem):
                list(self._post(_PING))
                break
        self._watching.release()
        self._write(_TOOLS_CHANGED, threading.Event())

    def _post(self, line: bytes) -> Iterator[bytes]:
        url, token = self._reach()
        headers = {**_HEADERS, **self._headers, "Authorization": f"Bearer {token}"}
        try:
            with loopback.stream(url, "POST", "/mcp", headers, line, READ_TIMEOUT_SECONDS) as reply:
                yield from _messages(reply, url)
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
            for line in reply:
                if line.startswith(b"data: ") and line.endswith(b"\n"):
                    message = line.removeprefix(b"data: ").rstrip()
                    answered = "id" in json.loads(message)
                    yield message
            if not answered:
                raise Problem("lost", LOST)
        case _ if reply.status == HTTPStatus.UNAUTHORIZED:
            raise Problem("no_valid_token", "The console knows no seat by this token. Check SEATWARDEN_TOKEN.")
        case _ if reply.status != HTTPStatus.ACCEPTED:
            loopback.read(url, reply.status, reply.read())


def _parsed(line: bytes) -> object:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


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

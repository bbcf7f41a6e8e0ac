"""Serves the seat's MCP tools on a loopback port inside a launched program's sandbox.

The program holds no token. The relay adds one that exists only in the console's memory and ends with the launch, and
it passes on nothing but requests to `/mcp`.
"""

import re
import select
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import h11
from django.conf import settings

from agents import tokens
from agents.confine.sandbox.lasting import LastingSandbox
from agents.errors import Conflict

PORT = 3129
URL = f"http://127.0.0.1:{PORT}/mcp"
# A launched program has file, shell and web tools of its own.
_OWN_TOOLS = ("files.", "shell.", "web.")
MAX_CONNECTIONS = 64
READ_BYTES = 1 << 16
QUIET_SECONDS = 30

_PASSED_HEADER = re.compile(rb"accept|content-type|mcp-[\w-]+|seatwarden-wait")
_REFUSAL = b"HTTP/1.1 %d Refused\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"

# By the hash of each token.
_runs: dict[str, str] = {}


def run_of(token: str) -> str | None:
    """The id of the launched run that a relay's token stands for."""
    return _runs.get(tokens.hashed(token)) if _runs else None


def is_offered(tool: str) -> bool:
    return not tool.startswith(_OWN_TOOLS)


@contextmanager
def serving(sandbox: LastingSandbox, run: str, console_port: int) -> Iterator[None]:
    token = tokens.new()
    with sandbox.new_socket() as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            listener.bind(("127.0.0.1", PORT))
        except OSError:
            raise Conflict("port_taken", f"A program in the draft holds port {PORT}. Stop it first.") from None
        listener.listen()
        _runs[tokens.hashed(token)] = run
        threading.Thread(target=_accept, args=(listener, token, console_port), name="mcp", daemon=True).start()
        try:
            yield
        finally:
            del _runs[tokens.hashed(token)]
            listener.shutdown(socket.SHUT_RDWR)


def _accept(listener: socket.socket, token: str, console_port: int) -> None:
    room = threading.Semaphore(MAX_CONNECTIONS)

    def serve(client: socket.socket) -> None:
        with client, suppress(OSError, h11.ProtocolError):
            client.settimeout(QUIET_SECONDS)
            _relay(client, token, console_port)
        room.release()

    with suppress(OSError):
        while room.acquire():
            threading.Thread(target=serve, args=(listener.accept()[0],), name="mcp", daemon=True).start()


def _relay(client: socket.socket, token: str, console_port: int) -> None:
    """One request for each connection, which is built afresh, so that no second one can be hidden in it."""
    request, body = _read(client)
    # A page in the run's browser can reach the draft's ports, and it is not the agent.
    if request.target != b"/mcp" or any(name == b"origin" for name, _ in request.headers):
        return client.sendall(_REFUSAL % 404)
    if len(body) > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
        return client.sendall(_REFUSAL % 413)
    headers = [(name, value) for name, value in request.headers if _PASSED_HEADER.fullmatch(name)]
    headers += [(b"host", b"localhost"), (b"connection", b"close"), (b"content-length", b"%d" % len(body))]
    headers.append((b"authorization", f"Bearer {token}".encode()))
    head = h11.Connection(h11.CLIENT).send(h11.Request(method=request.method, target=b"/mcp", headers=headers))
    with socket.create_connection(("127.0.0.1", console_port)) as console:
        console.sendall(head + body)
        poller = select.poll()
        for end in (client, console):
            poller.register(end, select.POLLIN)
        # The console must see the client leave, to keep a result for its next try.
        while console.fileno() in dict(poller.poll()) and (data := console.recv(READ_BYTES)):
            client.sendall(data)
    return None


def _read(client: socket.socket) -> tuple[h11.Request, bytes]:
    """Reading stops once the body is too large."""
    parser, request, body = h11.Connection(h11.SERVER), None, bytearray()
    while len(body) <= settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
        event = parser.next_event()
        if event is h11.NEED_DATA:
            parser.receive_data(client.recv(READ_BYTES))
        elif isinstance(event, h11.Request):
            request = event
        elif isinstance(event, h11.Data):
            body += event.data
        else:
            break
    if request is None:
        raise ConnectionAbortedError
    return request, bytes(body)

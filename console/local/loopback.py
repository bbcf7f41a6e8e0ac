"""A minimal HTTP client for calling the console, on loopback only.

Ordinary calls use a raw socket, because importing `http.client` would take longer than the whole call.
"""

import json
import socket

from agents.errors import Problem

TYPE_CHECKING = False
if TYPE_CHECKING:
    from http.client import HTTPResponse
    from typing import Any

LOOPBACK = {"localhost": "localhost", "127.0.0.1": "127.0.0.1", "[::1]": "::1"}
TIMEOUT_SECONDS = 15


def address(url: str) -> tuple[str, int]:
    name, _, port = url.removeprefix("http://").rstrip("/").rpartition(":")
    # A token must never leave the machine in the clear.
    if not (url.startswith("http://") and name in LOOPBACK and port.isdecimal() and int(port) < 2**16):
        raise Problem("bad_url", "The console's URL must be http://127.0.0.1:PORT. Reach another machine by `ssh -L`.")
    return LOOPBACK[name], int(port)


def require_printable(*header_values: str) -> None:
    if not all(map(str.isprintable, header_values)):
        raise Problem("bad_header", "The token or the run's name holds a control character. Check both.")


def post(url: str, path: str, token: str, body: "dict[str, Any]", run: str = "") -> "dict[str, Any]":
    """A hook's call, which may not outlast the wait that it asks for by much."""
    reply: dict[str, Any] = call(url, "POST", path, token, body, run, TIMEOUT_SECONDS + body.get("wait", 0))
    return reply


def call(
    url: str, method: str, path: str, token: str, body: object = None, run: str = "", seconds: float | None = None
) -> "Any":
    """The reply's JSON. A problem is raised with the console's own words."""
    name, port = address(url)
    data = b"" if body is None else json.dumps(body).encode()
    require_printable(token, run)
    # HTTP/1.0, so that the reply is never chunked and ends with the connection.
    head = (
        f"{method} /api/v1{path} HTTP/1.0\r\nHost: localhost:{port}\r\nAuthorization: Bearer {token}\r\n"
        f"Seatwarden-Run: {run}\r\nContent-Type: application/json\r\nContent-Length: {len(data)}\r\n\r\n"
    )
    try:
        # As bytes, the name needs no IDNA codec.
        with socket.create_connection((name.encode(), port), seconds) as link:  # type: ignore[arg-type]
            link.sendall(head.encode() + data)
            headers, _, content = link.makefile("rb").read().partition(b"\r\n\r\n")
        status = int(headers[len("HTTP/1.0 ") :][:3])
    except (OSError, ValueError):
        raise not_running(url) from None
    return None if status == 204 else read(url, status, content)


def stream(
    url: str, method: str, path: str, headers: dict[str, str], body: bytes | None = None, seconds: float | None = None
) -> "HTTPResponse":
    """A reply of any size, unread. Unlike `call`, this client notices one that is cut short.

    A problem means that nothing was sent. An OSError or HTTPException means that the request may have arrived.
    """
    from http.client import HTTPConnection

    require_printable(*headers.values())
    connection = HTTPConnection(*address(url), timeout=seconds)
    try:
        connection.connect()
    except OSError:
        raise not_running(url) from None
    # The socket then closes with the reply.
    encoded = {name: value.encode() for name, value in (headers | {"Connection": "close"}).items()}
    connection.request(method, path, body, encoded)
    return connection.getresponse()


def read(url: str, status: int, content: bytes) -> "Any":
    try:
        reply = json.loads(content)
        if status < 300:
            return reply
        raise Problem(reply["code"], reply["detail"])
    except (ValueError, KeyError, TypeError):
        raise not_running(url) from None


def not_running(url: str = "") -> Problem:
    cause = f"No Seatwarden console answers at {url}." if url else "The Seatwarden console is not running."
    return Problem("not_running", f"{cause} Start it with `seatwarden up`.")

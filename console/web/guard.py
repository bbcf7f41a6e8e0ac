"""Checks the Host and Origin headers of every request, and adds security headers to every response.

A page on another site can direct the operator's browser at loopback with a form, a WebSocket or DNS rebinding. The Host
check stops rebinding, and the Origin check stops the rest.
"""

import re

from console.web.exchange import Exchange, Message, Send
from console.web.problems import HttpProblem

# Any port, so that an SSH tunnel works.
LOOPBACK_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d{1,5})?", re.IGNORECASE | re.ASCII)

CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = [
    (b"Content-Security-Policy", CONTENT_SECURITY_POLICY.encode()),
    (b"X-Frame-Options", b"DENY"),
    (b"X-Content-Type-Options", b"nosniff"),
    (b"Referrer-Policy", b"no-referrer"),
    (b"Cross-Origin-Opener-Policy", b"same-origin"),
    (b"Cross-Origin-Resource-Policy", b"same-origin"),
]
_NO_STORE = (b"Cache-Control", b"no-store")


def check(exchange: Exchange) -> None:
    if not LOOPBACK_HOST.fullmatch(exchange.headers.get("host", "")):
        raise HttpProblem(
            400, "bad_host", "The console answers only as localhost, 127.0.0.1 or [::1]. Use one of those."
        )
    if "origin" in exchange.headers and not from_own_page(exchange):
        raise HttpProblem(403, "bad_origin", "The request comes from a page that is not the console's own.")


def from_own_page(exchange: Exchange) -> bool:
    """Whether the browser vouches that one of the console's pages sent the request. No page can forge either header."""
    origin = exchange.headers.get("origin", "")
    # With no referrer, a browser gives a plain form's origin as "null".
    if origin == "null":
        return exchange.headers.get("sec-fetch-site") == "same-origin"
    return origin.lower() == f"http://{exchange.headers['host'].lower()}"


def with_headers(send: Send) -> Send:
    async def send_with_headers(message: Message) -> None:
        if message["type"] == "http.response.start":
            given = message["headers"]
            cacheable = any(name == b"Cache-Control" for name, _ in given)
            message["headers"] = [*given, *_HEADERS] if cacheable else [*given, *_HEADERS, _NO_STORE]
        await send(message)

    return send_with_headers

"""Checks the Host and Origin headers of every request, and adds security headers to every response.

A page on another site can direct the operator's browser at loopback with a form, a WebSocket or DNS rebinding. The Host
check stops rebinding, and the Origin check stops the rest. A request that any proxy has passed on is taken to come
through the operator's tunnel, whatever its Host says, and is refused unless they have named one.
"""

import re

from console.web import tunnel
from console.web.exchange import Exchange, Message, Scope, Send
from console.web.problems import HttpProblem
from console.web.threads import in_thread

# Any port, so that an SSH tunnel works.
LOOPBACK_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d{1,5})?", re.IGNORECASE | re.ASCII)
# A proxy that rewrites Host to a loopback name shows itself by one of these.
FORWARDING_HEADERS = frozenset(("forwarded", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip"))
BAD_HOST = (
    "The console answers only as localhost, 127.0.0.1 or [::1], and at the HTTPS address of a tunnel that you have "
    "named. Use one of those, or name this one with `seatwarden tunnel URL`."
)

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


async def check(exchange: Exchange) -> None:
    """Refuse the request, or else note in its scope whether it came through the tunnel."""
    headers = exchange.headers
    host = headers.get("host", "").lower()
    direct = bool(LOOPBACK_HOST.fullmatch(host)) and FORWARDING_HEADERS.isdisjoint(headers)
    # No tunnel has the console's own port, so most requests are spared the query.
    if not (direct and host.endswith(f":{exchange.scope['server'][1]}")):
        address = await in_thread(tunnel.address)
        if not direct or address == f"https://{host}":
            if not (address and _is_meant_for(address, headers)):
                raise HttpProblem(400, "bad_host", BAD_HOST)
            exchange.scope = _tunnelled(exchange.scope, address)
    if "origin" in exchange.headers and not from_own_page(exchange):
        raise HttpProblem(403, "bad_origin", "The request comes from a page that is not the console's own.")


def from_own_page(exchange: Exchange) -> bool:
    """Whether the browser vouches that one of the console's pages sent the request. No page can forge either header."""
    origin = exchange.headers.get("origin", "")
    # With no referrer, a browser gives a plain form's origin as "null".
    if origin == "null":
        return exchange.headers.get("sec-fetch-site") == "same-origin"
    return origin.lower() == (exchange.scope.get(tunnel.SCOPE_KEY) or f"http://{exchange.headers['host'].lower()}")


def with_headers(send: Send) -> Send:
    async def send_with_headers(message: Message) -> None:
        if message["type"] == "http.response.start":
            given = message["headers"]
            cacheable = any(name == b"Cache-Control" for name, _ in given)
            message["headers"] = [*given, *_HEADERS] if cacheable else [*given, *_HEADERS, _NO_STORE]
        await send(message)

    return send_with_headers


def _is_meant_for(address: str, headers: dict[str, str]) -> bool:
    named = address.removeprefix("https://")
    # Some proxies leave the port out, and some add the default one. The Origin check compares the whole address.
    names = (named, f"{named}:443", re.sub(r":\d+$", "", named))
    host = headers.get("host", "").lower()
    return (
        (host in names or bool(LOOPBACK_HOST.fullmatch(host)))
        and headers.get("x-forwarded-host", named).lower() in names
        and headers.get("x-forwarded-proto", "https").lower() in ("https", "wss")
    )


def _tunnelled(scope: Scope, address: str) -> Scope:
    """No token counts through the tunnel, and the addresses that pages hand to agents stay the console's own."""
    kept = [(name, value) for name, value in scope["headers"] if name not in (b"host", b"authorization")]
    own_host = "{}:{}".format(*scope["server"]).encode()
    return scope | {"headers": [(b"host", own_host), *kept], tunnel.SCOPE_KEY: address}

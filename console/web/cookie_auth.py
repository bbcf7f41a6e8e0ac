"""Authenticates a browser's request by its sign-in path and cookie, and checks it for CSRF.

Django is given the sign-in path as its root path, so the links that it builds stay under that path.
"""

import re

from django.http import parse_cookie

from console.web import guard, signins, tunnel
from console.web.exchange import Exchange, Scope
from console.web.problems import HttpProblem
from console.web.threads import in_thread

SIGNED_IN_PATH = re.compile(r"/s/([\w-]+)(?=/)", re.ASCII)
# The scope's key for a signed-in browser's `signins.SignInCredentials`.
PASS = "seatwarden.pass"


async def admit(exchange: Exchange) -> Scope:
    """The scope to hand on. It has a `PASS` only if the request is the signed-in operator's."""
    scope = exchange.scope
    match = SIGNED_IN_PATH.match(scope["path"])
    if not match:
        return scope | {"root_path": ""}
    # This is the CSRF check: a cookie alone never changes anything or opens a socket.
    if scope.get("method") not in ("GET", "HEAD") and not guard.from_own_page(exchange):
        raise HttpProblem(403, "bad_origin", "The request does not come from one of the console's own pages.")
    # Another local server can set a cookie of this name for `/`. Browsers send ours first; the last one parsed wins.
    cookies = parse_cookie(";".join(reversed(exchange.headers.get("cookie", "").split(";"))))
    shown = signins.SignInCredentials(match[1], cookies.get(signins.COOKIE, ""), scope.get(tunnel.SCOPE_KEY, ""))
    valid = await in_thread(signins.is_valid, shown)
    return scope | {"root_path": match[0], PASS: shown if valid else None}

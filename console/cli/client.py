"""The operator's commands are clients of the REST API, so a command can do nothing that a route cannot."""

import json
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode, urlsplit

from agents.errors import Problem
from console import home

if TYPE_CHECKING:
    from http.client import HTTPResponse

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
NOT_RUNNING = "The console is not running. Start it with `seatwarden up`."


def console_url() -> str:
    url = os.environ.get("SEATWARDEN_URL", "").rstrip("/") or home.console_url()
    if not url:
        raise Problem("not_running", NOT_RUNNING)
    # A token must never leave the machine in the clear.
    if not url.startswith("http://") or urlsplit(url).hostname not in LOOPBACK_NAMES:
        raise Problem("bad_url", "SEATWARDEN_URL must be http:// on loopback. Reach another machine through `ssh -L`.")
    return url


def stored_token() -> str:
    from console import operator_token

    token = operator_token.read(home.folder())
    if token is None:
        raise Problem("no_token", f"There is no operator token for {home.folder()} yet. Run `seatwarden up` first.")
    return token


def operator_token() -> str:
    from agents import tokens

    # A seat's token is often exported in the same shell, for trying that seat out.
    given = os.environ.get("SEATWARDEN_TOKEN", "")
    return given if given and not given.startswith(tokens.SEAT) else stored_token()


def route(template: str, *parts: str) -> str:
    """A path with each {} filled by a name that stays one segment."""
    return template.format(*(quote(part, safe="") for part in parts))


def request(method: str, path: str, body: object = None, **query: object) -> "HTTPResponse":
    """The reply, unread. A problem is raised with the console's own words."""
    from http.client import HTTPConnection, HTTPException

    url = console_url()
    given = urlencode({name: value for name, value in query.items() if value not in (None, "")})
    headers = {"Authorization": f"Bearer {operator_token()}", "Content-Type": "application/json"}
    try:
        connection = HTTPConnection(urlsplit(url).netloc)
        connection.request(method, f"/api/v1{path}?{given}", None if body is None else json.dumps(body), headers)
        reply = connection.getresponse()
    except (OSError, HTTPException):
        raise Problem("not_running", f"No console answers at {url}. Start it with `seatwarden up`.") from None
    if reply.status < 300:
        return reply
    if reply.headers.get_content_type() != "application/problem+json":
        raise Problem("bad_reply", f"{url} answered {reply.status} {reply.reason}. Check that it is the console.")
    problem = json.load(reply)
    if reply.status == 401:
        raise Problem(problem["code"], f"{url} does not accept this token. Check SEATWARDEN_TOKEN and SEATWARDEN_HOME.")
    raise Problem(problem["code"], problem["detail"])


def call(method: str, path: str, body: object = None, **query: object) -> Any:
    return json.loads(request(method, path, body, **query).read() or "null")


def listing(path: str, cursor: object = None, **query: object) -> Iterator[dict[str, Any]]:
    """Every item of a list, page after page."""
    while True:
        page = call("GET", path, None, cursor=cursor, **query)
        yield from page["items"]
        if not (cursor := page["next"]):
            return

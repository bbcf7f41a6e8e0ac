"""The REST client that the operator's commands use. Through it, a command can do only what the API allows."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

from agents.errors import Problem
from console.local import data_folder, loopback

if TYPE_CHECKING:
    from http.client import HTTPResponse

TOKEN_KEPT_SECONDS = 1

_STARTED = time.monotonic()


def console_url() -> str:
    url = os.environ.get("SEATWARDEN_URL", "").rstrip("/") or data_folder.console_url()
    if not url:
        raise loopback.not_running()
    loopback.address(url)
    return url


def stored_token() -> str:
    from console.local import operator_token

    token = operator_token.read(data_folder.folder())
    if token is None:
        raise Problem(
            "no_token", f"There is no operator token for {data_folder.folder()} yet. Run `seatwarden up` first."
        )
    return token


def operator_token() -> str:
    if given := os.environ.get("SEATWARDEN_TOKEN"):
        from agents import tokens

        # A seat's token is often exported in the same shell, for trying that seat out.
        if not given.startswith(tokens.SEAT):
            return given
    return _kept_token(int((time.monotonic() - _STARTED) // TOKEN_KEPT_SECONDS))


@lru_cache(1)
def _kept_token(period: int) -> str:
    """A command's calls share one reading of the keyring, and a command that lasts still follows a rotation."""
    return stored_token()


def route(template: str, *parts: str) -> str:
    """A path with each {} filled by a name that stays one segment."""
    return template.format(*(quote(_spelled_out(part), safe="") for part in parts))


def call(method: str, path: str, /, body: object = None, **query: object) -> Any:
    url = console_url()
    with _with_next_step(url):
        return loopback.call(url, method, _target(path, query), operator_token(), body)


def download(path: str, **query: object) -> "HTTPResponse":
    from http.client import HTTPException

    url = console_url()
    headers = {"Authorization": f"Bearer {operator_token()}"}
    with _with_next_step(url):
        try:
            reply = loopback.stream(url, "GET", f"/api/v1{_target(path, query)}", headers)
        except (OSError, HTTPException):
            raise loopback.not_running(url) from None
        if reply.status >= 300:
            loopback.read(url, reply.status, reply.read())
    return reply


def listing(path: str, /, cursor: object = None, **query: object) -> Iterator[dict[str, Any]]:
    """Every item of a list, page after page."""
    while True:
        page = call("GET", path, None, cursor=cursor, **query)
        yield from page["items"]
        if not (cursor := page["next"]):
            return


def _target(path: str, query: dict[str, object]) -> str:
    given = {name: _spelled_out(str(value)) for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given)}"


def _spelled_out(argument: str) -> str:
    """A byte that is not UTF-8 is written as the console writes it in a file's name."""
    return argument.encode(errors="surrogateescape").decode(errors="backslashreplace")


@contextmanager
def _with_next_step(url: str) -> Iterator[None]:
    try:
        yield
    except Problem as problem:
        if problem.code != "no_valid_token":
            raise
        message = f"{url} does not accept this token. Check SEATWARDEN_TOKEN and SEATWARDEN_HOME."
        raise Problem(problem.code, message) from None

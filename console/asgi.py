"""The ASGI application. It runs the guard, serves the long-polling routes itself, and passes the rest to Django."""

import re

from django.core.handlers.asgi import ASGIHandler

from agents.core import pubsub
from console.api import action_calls, hook_calls
from console.live import consumer, partial_replies, terminal
from console.mcp import endpoint
from console.web import cookie_auth, guard, tunnel, waiting
from console.web.exchange import Application, Exchange, Receive, Scope, Send
from console.web.problems import HttpProblem

ACTIONS = "/api/v1/actions"
ONE_ACTION = re.compile(f"{ACTIONS}/([^/]+)")
LIVE = "/live"
DRAFT_SHELL = re.compile("/drafts/([0-9A-Za-z_-]+)/shell")
LAUNCH_TERMINAL = re.compile("/launches/([0-9A-Za-z_-]+)/terminal")
NOT_A_PAGE = re.compile("/(api|mcp|metrics|healthz|oauth)(/|$)")

_django = ASGIHandler()
_live: Application = consumer.LiveConsumer.as_asgi()


def follow_notices() -> None:
    """Pass what changes on to waiting agents and open pages, for as long as the process lives."""
    pubsub.listeners.extend([waiting.on_notice, partial_replies.on_notice, consumer.relay.on_notice])


async def application(scope: Scope, receive: Receive, send: Send) -> None:
    exchange = Exchange(scope, receive, guard.with_headers(send))
    try:
        await guard.check(exchange)
        # The routes of agents and of commands are not served through the tunnel.
        serve = _hand_on if tunnel.SCOPE_KEY in exchange.scope else _route
        await serve(exchange, scope.get("method"), scope["path"])
    except Exception as error:
        await exchange.refuse(error)


async def _route(exchange: Exchange, method: str | None, path: str) -> None:
    if method == "POST" and path == ACTIONS:
        return await action_calls.submit(exchange)
    if method == "GET" and (match := ONE_ACTION.fullmatch(path)):
        return await action_calls.read(exchange, match[1])
    if method and path in endpoint.PATHS:
        return await endpoint.serve(exchange)
    if method == "POST" and path == "/api/v1/hooks":
        return await hook_calls.serve(exchange)
    if method in ("GET", "HEAD") and path == "/healthz":
        return await exchange.reply(200, b"ok\n", {"Content-Type": "text/plain"})
    if not method and (match := DRAFT_SHELL.fullmatch(path)):
        return await terminal.serve_shell(exchange, match[1])
    if not method and (match := LAUNCH_TERMINAL.fullmatch(path)):
        return await terminal.serve_launch(exchange, match[1])
    return await _hand_on(exchange, method, path)


async def _hand_on(exchange: Exchange, method: str | None, path: str) -> None:
    if "\0" in path or b"%00" in exchange.scope["query_string"]:
        raise HttpProblem(400, "bad_url", "The URL holds a NUL character. Remove it.")
    scope = await cookie_auth.admit(exchange)
    if (
        scope.get(tunnel.SCOPE_KEY)
        and not scope.get(cookie_auth.PASS)
        and NOT_A_PAGE.match(path, len(scope["root_path"]))
    ):
        raise HttpProblem(403, "local_only", "Only the pages are served through the tunnel. Use the loopback address.")
    if method:
        return await _django(scope, exchange.receive, exchange.send)  # type: ignore[arg-type]
    if path.removeprefix(scope["root_path"]) != LIVE:
        raise HttpProblem(404, "no_such_route", "There is no socket here.")
    return await _live(scope, exchange.receive, exchange.send)

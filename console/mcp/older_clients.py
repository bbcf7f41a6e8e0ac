"""The two ways of sending that only older clients have: JSON-RPC batches, and the HTTP+SSE transport of 2024-11-05.

Each of their messages is served as a POST to `/mcp` of its own, so it is checked and judged like any other.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from urllib.parse import parse_qs

import orjson

from agents import tokens
from agents.errors import NotFound
from agents.mcp_protocol import OLDER_REVISIONS, Code
from console.mcp import requests, rpc, streams
from console.mcp.replies import EVENT_START, event
from console.mcp.rpc import Fault
from console.web import bearer_auth, problems
from console.web.exchange import Exchange, Message
from console.web.threads import in_thread

SSE_PATH = "/mcp/sse"
MAX_BATCH = 100

Serve = Callable[[Exchange], Awaitable[None]]


@dataclass
class _Client:
    """Where the answers to an older client's messages go."""

    take: Callable[[bytes], Awaitable[None]]
    token: str = field(default="", repr=False)
    left: asyncio.Event = field(default_factory=asyncio.Event)
    # The session header that `initialize` gave, which names the revision.
    session: list[tuple[bytes, bytes]] = field(default_factory=list)


_sse_clients: dict[str, _Client] = {}


async def serve_batch(exchange: Exchange, body: bytes, serve: Serve) -> None:
    await in_thread(bearer_auth.caller, exchange.token)
    messages = await in_thread(requests.decode, body)
    if exchange.headers.get(requests.REVISION_HEADER, OLDER_REVISIONS[0]) not in OLDER_REVISIONS:
        raise Fault(Code.INVALID_REQUEST, "This revision has no batches. Send one JSON-RPC request at a time.")
    if not isinstance(messages, list) or not 0 < len(messages) <= MAX_BATCH:
        raise Fault(Code.INVALID_REQUEST, f"A batch holds 1 to {MAX_BATCH} messages.")
    answers: list[bytes] = []

    async def take(answer: bytes) -> None:
        answers.append(answer)

    client = _Client(take)
    watch = asyncio.ensure_future(exchange.receive())
    watch.add_done_callback(lambda _: client.left.set())
    # A list inside a batch is no request, and null is refused as none.
    parts = (orjson.dumps(each if isinstance(each, dict) else None) for each in messages)
    await asyncio.gather(*(_pass_on(exchange, part, client, b"application/json", serve) for part in parts))
    watch.cancel()
    await (exchange.reply(200, b"[%b]" % b",".join(answers)) if answers else exchange.reply(202, headers={}))


async def serve_sse(exchange: Exchange, serve: Serve) -> None:
    """A GET opens the session, whose messages are then posted to the address that its first event names."""
    body, seat = await exchange.body(), await in_thread(bearer_auth.caller, exchange.token)
    session = parse_qs(exchange.scope["query_string"].decode("latin-1")).get("session", [""])[0]
    if exchange.scope["method"] == "POST" and session:
        client = _sse_clients.get(session)
        if client is None or client.token != exchange.token:
            raise NotFound("no_such_session", "The session has ended. Open its event stream again.")
        await exchange.reply(202, headers={})
        return await _pass_on(exchange, body, client, b"application/json, text/event-stream", serve)
    if exchange.scope["method"] != "GET":
        return await exchange.reply(405, headers={"Allow": "GET"})
    session = tokens.new()
    client = _sse_clients[session] = _Client(lambda message: exchange.write(event(message)), exchange.token)
    try:
        opening = f"event: endpoint\ndata: {SSE_PATH}?session={session}\n\n".encode()
        return await streams.Stream(exchange, seat, streams.owner_of(exchange, seat)).serve(opening)
    finally:
        del _sse_clients[session]
        client.left.set()


async def _pass_on(exchange: Exchange, body: bytes, client: _Client, accept: bytes, serve: Serve) -> None:
    unread = [{"type": "http.request", "body": body}]

    async def receive() -> Message:
        if unread:
            return unread.pop()
        await client.left.wait()
        return {"type": "http.disconnect"}

    async def send(message: Message) -> None:
        client.session += [pair for pair in message.get("headers", ()) if pair[0].decode() == requests.SESSION_HEADER]
        if message.get("body") and not client.left.is_set():
            await client.take(message["body"].removeprefix(EVENT_START).rstrip())

    headers = [(name, value) for name, value in exchange.scope["headers"] if name != b"accept"]
    scope = exchange.scope | {"headers": [*headers, (b"accept", accept), *client.session[-1:]]}
    try:
        await serve(Exchange(scope, receive, send))
    except Exception as error:
        fault = Fault(Code.INTERNAL_ERROR, problems.describe(error)["detail"])
        await send({"body": orjson.dumps(rpc.failure(requests.id_in(body), fault))})

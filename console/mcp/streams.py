"""A client's long-lived event stream, which tells it when its seat's lists or a resource that it watches have changed.

A notice holds no text of a server's, so it taints nothing. A stream ends when its token does.
"""

import asyncio
from collections.abc import Collection, Hashable
from contextlib import suppress

import orjson

from agents.connectors import content_lists
from agents.connectors.definitions import Kind
from agents.core import pubsub
from agents.core.pubsub import Notice, Topic
from agents.errors import Problem, TooMany
from agents.gate import visible_tools
from agents.gate.evaluation import digest_of
from agents.models import Seat
from console.mcp import content, subscriptions
from console.mcp.replies import EVENT_STREAM, event
from console.mcp.rpc import Json
from console.web import bearer_auth, waiting
from console.web.exchange import Exchange
from console.web.threads import in_thread

LISTS = ("tools", "prompts", "resources")
MAX_PER_SEAT = 100
# Clients give up on a stream that is silent for a minute or more.
KEEP_ALIVE_SECONDS = 15
# Seats change with every run that starts, so the lists are compared no more often than this.
SHORTEST_PAUSE_SECONDS = 0.25

_TOPICS = (Topic.CONNECTORS, Topic.POLICY, Topic.SEATS, Topic.SIGNINS)
_streams: dict[object, set["Stream"]] = {}


def owner_of(exchange: Exchange, seat: Seat) -> Hashable:
    """Whose subscriptions a client of a revision with a handshake shares."""
    return seat.id, exchange.headers.get(bearer_auth.RUN_HEADER, "")


class Stream:
    def __init__(
        self, exchange: Exchange, seat: Seat, owner: Hashable, lists: Collection[str] = LISTS, meta: Json | None = None
    ) -> None:
        self._exchange, self._seat, self._owner, self._lists = exchange, seat, owner, lists
        self._params: Json = {"_meta": meta} if meta else {}
        self._loop = asyncio.get_running_loop()
        self._stirred = asyncio.Event()
        self._stale = False
        self._updated: dict[str, None] = {}

    async def serve(self, opening: bytes = b": open\n\n") -> None:
        """Send `opening`, and then notices until the client leaves."""
        if len(_streams.get(self._seat.id, ())) >= MAX_PER_SEAT:
            raise TooMany("too_many_streams", f"The seat has {MAX_PER_SEAT} open streams. Close some of its clients.")
        with waiting.registered_in(_streams, self._seat.id, self):
            known = await in_thread(self._digests)
            await self._exchange.start(200, {"Content-Type": EVENT_STREAM, "Cache-Control": "no-store"})
            await self._exchange.write(opening)
            # The body has been read, so the only message that can still come is the disconnect.
            tasks = [asyncio.ensure_future(self._exchange.receive()), asyncio.ensure_future(self._announce(known))]
            try:
                done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            finally:
                for task in tasks:
                    task.cancel()
            if tasks[0] not in done:
                with suppress(Problem):
                    tasks[1].result()
                await self._exchange.write(b"", last=True)

    def stir(self, updated: Collection[str] = ()) -> None:
        """From any thread. With no URI, the lists may have changed."""

        def note() -> None:
            self._stale |= not updated
            self._updated |= dict.fromkeys(updated)
            self._stirred.set()

        self._loop.call_soon_threadsafe(note)

    def on_update(self, connector: str, uri: str) -> None:
        if updated := subscriptions.matching(self._owner, connector, uri):
            self.stir(updated)

    async def _announce(self, known: dict[str, str]) -> None:
        while True:
            try:
                await asyncio.wait_for(self._stirred.wait(), KEEP_ALIVE_SECONDS)
            except TimeoutError:
                await self._exchange.write(b": alive\n\n")
                continue
            self._stirred.clear()
            stale, updated, self._stale, self._updated = self._stale, list(self._updated), False, {}
            now = await in_thread(self._digests) if stale else known
            for name in self._lists:
                if now[name] != known[name]:
                    await self._notify(f"notifications/{name}/list_changed", {})
            known = now
            for uri in updated:
                if await in_thread(content.is_trusted, self._seat.name, uri):
                    await self._notify("notifications/resources/updated", {"uri": uri})
            await asyncio.sleep(SHORTEST_PAUSE_SECONDS)

    async def _notify(self, method: str, params: Json) -> None:
        await self._exchange.write(event(orjson.dumps(notification(method, params | self._params))))

    def _digests(self) -> dict[str, str]:
        """Stands for each list as the seat would get it now. Raises once the token no longer holds."""
        seat = self._seat = bearer_auth.caller(self._exchange.token)
        return {
            "tools": digest_of(visible_tools.outline(seat)),
            "prompts": digest_of(content.listing(seat, Kind.PROMPT)),
            "resources": digest_of(content.listing(seat, Kind.RESOURCE), content.listing(seat, Kind.TEMPLATE)),
        }


def notification(method: str, params: Json) -> Json:
    return {"jsonrpc": "2.0", "method": method} | ({"params": params} if params else {})


def _open_streams() -> list[Stream]:
    return [stream for group in list(_streams.values()) for stream in list(group)]


def _on_notice(notice: Notice) -> None:
    if _streams and notice.topic in _TOPICS:
        for stream in _open_streams():
            stream.stir()


def _on_update(connector: str, uri: str) -> None:
    for stream in _open_streams():
        stream.on_update(connector, uri)


pubsub.listeners.append(_on_notice)
content_lists.watchers.append(_on_update)

"""The WebSocket that keeps pages and `approvals watch` up to date.

It is one-way: it tells clients what to reload, and accepts no commands.
"""

import asyncio
import logging
import threading
from time import time
from typing import Any

from channels.generic.websocket import AsyncJsonWebsocketConsumer
from channels.layers import get_channel_layer

from agents.core import installation
from agents.core.pubsub import Notice, Topic
from agents.states import Status
from console.local.escape import visible
from console.web import signins
from console.web.cookie_auth import PASS
from console.web.exchange import bearer
from console.web.threads import in_thread

logger = logging.getLogger(__name__)

GROUP = "operator"
# The first notice goes out at once. Those that follow it this closely share one message.
GATHER_SECONDS = 0.025
# How much of a running action's output is kept for pages to show.
OUTPUT_TAIL = 4000
SIGNED_OUT = 4401


class Relay:
    """Carries notices from any thread to the channel layer, which may be used only on the server's loop."""

    def __init__(self) -> None:
        self.loop: asyncio.AbstractEventLoop | None = None
        self.sockets = 0
        # Counted here, since a socket must not outlive its sign-in even if the channel layer loses the message.
        self.signin_changes = 0
        self._gathered: list[Notice] = []
        self._outputs: dict[str, str] = {}
        self._sending = False
        self._lock = threading.Lock()

    def output_of(self, action_id: str) -> str:
        return self._outputs.get(action_id, "")

    def on_notice(self, notice: Notice) -> None:
        if notice.topic is Topic.SIGNINS:
            self.signin_changes += 1
        if action := notice.action:
            if action.status != Status.RUNNING:
                self._outputs.pop(action.id, None)
            elif notice.text:
                self._outputs[action.id] = (self.output_of(action.id) + visible(notice.text))[-OUTPUT_TAIL:]
        if not (self.sockets and self.loop):
            return
        with self._lock:
            self._gathered.append(notice)
            if not self._sending:
                self._sending = True
                asyncio.run_coroutine_threadsafe(self._send(), self.loop)

    async def _send(self) -> None:
        while gathered := self._take():
            try:
                await get_channel_layer().group_send(GROUP, {"type": "changed", "content": self._message(gathered)})
            except Exception as error:
                logger.warning("Open pages were not told of a change: %s", error)
            await asyncio.sleep(GATHER_SECONDS)

    def _take(self) -> list[Notice]:
        with self._lock:
            gathered, self._gathered = self._gathered, []
            self._sending = bool(gathered)
        return gathered

    def _message(self, notices: list[Notice]) -> dict[str, Any]:
        return {
            "topics": sorted({notice.topic.value for notice in notices}),
            "seats": sorted({notice.action.seat.name for notice in notices if notice.action}),
            "output": {each.action.id: self.output_of(each.action.id) for each in notices if each.action and each.text},
        }


relay = Relay()


class LiveConsumer(AsyncJsonWebsocketConsumer):  # type: ignore[misc]
    joined = False
    # The count of changes to sign-ins, and the minute, at which this socket's own was last found valid.
    valid_at = (-1, 0.0)

    async def connect(self) -> None:
        if not await self._admitted():
            await self.close()
            return
        await self.channel_layer.group_add(GROUP, self.channel_name)
        self.joined, relay.loop = True, asyncio.get_running_loop()
        relay.sockets += 1
        await self.accept()

    async def disconnect(self, code: int) -> None:
        if self.joined:
            relay.sockets -= 1
            await self.channel_layer.group_discard(GROUP, self.channel_name)

    async def receive(self, *args: object, **kwargs: object) -> None:
        """The socket is one-way."""

    async def changed(self, event: dict[str, Any]) -> None:
        if await self._admitted():
            await self.send_json(event["content"])
        else:
            await self.close(code=SIGNED_OUT)

    async def _admitted(self) -> bool:
        now = (relay.signin_changes, time() // 60)
        if self.valid_at != now and await in_thread(self._is_operator):
            self.valid_at = now
        return self.valid_at == now

    def _is_operator(self) -> bool:
        if shown := self.scope.get(PASS):
            return signins.is_valid(shown)
        return installation.is_operator(
            bearer(dict(self.scope["headers"]).get(b"authorization", b"").decode("latin-1"))
        )

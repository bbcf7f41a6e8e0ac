"""Back-pressure for streamed responses. Without it, Daphne would buffer all that a slow client has not yet read."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any


class Valve(asyncio.Event):
    """A producer in Twisted's terms. It is set while the connection's buffer has room, and once that is lost."""

    pauseProducing = asyncio.Event.clear
    resumeProducing = stopProducing = asyncio.Event.set


@asynccontextmanager
async def paced(request: Any) -> AsyncIterator[None]:
    """Around a write to a Twisted request: if it fills the buffer, wait until the client has caught up."""
    channel = request.channel
    if channel is None:
        yield
        return
    valve = Valve()
    valve.set()
    channel.registerProducer(valve, streaming=True)
    try:
        yield
        await valve.wait()
    finally:
        channel.unregisterProducer()

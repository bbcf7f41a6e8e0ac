"""The one event loop on which models are called, so that connections to a provider are kept between turns."""

import asyncio
import functools
import threading
from collections.abc import Coroutine
from concurrent import futures
from typing import Any, TypeVar

import httpx2

from agents.crews.engines.base import REPLY_SECONDS, interrupted

CONNECT_SECONDS = 10
STOP_CHECK_SECONDS = 0.1

T = TypeVar("T")

_loop = asyncio.new_event_loop()
threading.Thread(target=_loop.run_forever, name="providers", daemon=True).start()


def complete(work: Coroutine[Any, Any, T], stopped: threading.Event) -> T:
    """Wait for the work on this thread, and abandon it if told to stop."""
    future = asyncio.run_coroutine_threadsafe(work, _loop)
    while not futures.wait([future], STOP_CHECK_SECONDS).done:
        if stopped.is_set():
            future.cancel()
            raise interrupted()
    return future.result()


@functools.cache
def client(proxy: str) -> httpx2.AsyncClient:
    """It follows no redirect, which could take a key to another host."""
    timeout = httpx2.Timeout(REPLY_SECONDS, connect=CONNECT_SECONDS)
    return httpx2.AsyncClient(proxy=proxy or None, trust_env=False, follow_redirects=False, timeout=timeout)

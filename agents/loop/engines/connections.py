"""The shared event loop and HTTP client for model calls, which keep connections to a provider open between turns."""

import asyncio
import contextlib
import functools
import threading
from collections.abc import Coroutine
from concurrent import futures
from typing import Any, TypeVar

import httpx2
import orjson

from agents.core import installation
from agents.crews import providers
from agents.crews.models import Provider
from agents.loop.engines.base import REPLY_SECONDS, interrupted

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


def client_for(provider: Provider) -> httpx2.AsyncClient:
    return _client("" if providers.is_local(provider) else installation.current().proxy)


@functools.cache
def _client(proxy: str) -> httpx2.AsyncClient:
    """It follows no redirect, which could take a key to another host."""
    timeout = httpx2.Timeout(REPLY_SECONDS, connect=CONNECT_SECONDS)
    return _Client(proxy=proxy or None, trust_env=False, follow_redirects=False, timeout=timeout)


class _Client(httpx2.AsyncClient):
    """Some servers send a chat completion whole though asked for a stream. Asking again would pay for it twice."""

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        response = await super().send(request, **options)
        whole = response.is_success and response.headers.get("content-type", "").startswith("application/json")
        if not (whole and options.get("stream") and request.url.path.endswith("/chat/completions")):
            return response
        return httpx2.Response(response.status_code, content=_as_stream(await response.aread()), request=request)


def _as_stream(completion: bytes) -> bytes:
    """A stream of one chunk. What is no completion goes on as it is, for the library to refuse."""
    with contextlib.suppress(orjson.JSONDecodeError, LookupError, TypeError, AttributeError):
        chunk = orjson.loads(completion)
        choice = chunk["choices"][0]
        message = choice.pop("message")
        calls = [call | {"index": index} for index, call in enumerate(message.get("tool_calls") or ())]
        ending = choice.get("finish_reason") or "stop"
        chunk["choices"] = [choice | {"index": 0, "delta": message | {"tool_calls": calls}, "finish_reason": ending}]
        completion = orjson.dumps(chunk | {"object": "chat.completion.chunk"})
    return b"data: " + b" ".join(completion.splitlines()) + b"\n\n"

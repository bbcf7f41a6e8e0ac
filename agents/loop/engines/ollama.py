"""Asks Ollama how large a window it gives a model.

That depends on the server's memory and settings. A chat completion cannot choose it, and a longer prompt is cut without
a word.
"""

import threading
from contextlib import suppress

import httpx2

from agents.crews import prices, providers
from agents.crews.providers import Model
from agents.loop.engines import connections
from agents.loop.engines.base import NoReply

SMALLEST_DEFAULT = 4_096


def window(model: Model, stopped: threading.Event) -> int:
    given = model.provider.context_tokens
    # A cloud model has its whole window, and is never loaded.
    if model.name.endswith((":cloud", "-cloud")) or model.provider.url.startswith("https://ollama.com/"):
        return prices.window(model)
    headers = {"Authorization": f"Bearer {key}"} if (key := providers.key(model.provider)) else {}
    try:
        served = connections.complete(_served(connections.client_for(model.provider), model, headers), stopped)
    except (httpx2.HTTPError, NoReply):
        # The turn's own request meets the same failure and reports it. A small guess would trim the history for good.
        return prices.window(model)
    return min(filter(None, (served, given)), default=SMALLEST_DEFAULT)


async def _served(http: httpx2.AsyncClient, model: Model, headers: dict[str, str]) -> int | None:
    """None if the server does not say, as behind a proxy that passes only chat completions."""
    root = model.provider.url.removesuffix("/v1")
    # With no prompt this only loads the model, which the turn would wait for anyway.
    loading = await http.post(f"{root}/api/generate", json={"model": model.name, "stream": False}, headers=headers)
    if loading.is_server_error:
        loading.raise_for_status()
    loaded = await http.get(f"{root}/api/ps", headers=headers)
    names = (model.name.lower(), f"{model.name.lower()}:latest")
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        return next(
            (int(each["context_length"]) for each in loaded.json()["models"] if each["name"].lower() in names), None
        )
    return None

"""The engine that makes one streamed request to a provider's API, through pydantic-ai.

Importing this module takes about a second.
"""

import functools
import gc
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic import ValidationError
from pydantic_ai import exceptions, messages, models
from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.settings import ModelSettings

from agents.crews import providers
from agents.crews.models import Kind
from agents.crews.providers import Model
from agents.crews.usage import Usage
from agents.loop.engines import connections, failures, translation
from agents.loop.engines.base import REPLY_SECONDS, Prompt, Reply

_LIBRARY_VARIABLES = ("OPENAI_", "ANTHROPIC_", "OPENROUTER_", "OLLAMA_")


def ask(model: Model, prompt: Prompt, on_words: Callable[[str], None], stopped: threading.Event) -> Reply:
    try:
        client = _client(model)
        _freeze_gc(type(client))
        response = connections.complete(_respond(client, prompt, on_words), stopped)
    # The libraries trip with the last two over a reply of another shape than they expect.
    except (exceptions.AgentRunError, exceptions.UserError, AttributeError, ValidationError) as error:
        raise failures.explain(error, model, prompt) from None
    failures.require_finished(response, model)
    counts = response.usage
    usage = Usage(counts.input_tokens, counts.output_tokens, counts.cache_read_tokens, counts.cache_write_tokens)
    # Of any other provider, this figure would be the library's guess from the model's name.
    charged = counts.cost if model.provider.kind == Kind.OPENROUTER else None
    return Reply(
        text=response.text or "",
        calls=translation.calls(response),
        usage=usage if counts.input_tokens else None,
        native=translation.native(response),
        cut_short=response.finish_reason == "length",
        cost=None if charged is None else float(charged),
    )


@functools.cache
def _freeze_gc(library: type) -> None:
    """A library brings so many lasting objects that each full collection would stall the whole console."""
    gc.freeze()


async def _respond(client: models.Model, prompt: Prompt, on_words: Callable[[str], None]) -> messages.ModelResponse:
    """Two limits of a model show only in a refusal, which costs nothing: on its output, and on streaming."""
    streamed = True
    while True:
        try:
            response = await _request(client, prompt, on_words, streamed)
            break
        except exceptions.ModelHTTPError as refusal:
            if streamed and failures.refuses_streaming(refusal):
                streamed = False
            elif limit := failures.output_limit(refusal, prompt.most_output_tokens):
                prompt = replace(prompt, most_output_tokens=limit)
            else:
                raise
    for part in response.parts:
        vars(part).update({name: _whole(value) for name, value in vars(part).items() if isinstance(value, str)})
    return response


async def _request(
    client: models.Model, prompt: Prompt, on_words: Callable[[str], None], streamed: bool
) -> messages.ModelResponse:
    # Retries are the run's own, so that it holds no worker between them.
    settings = ModelSettings(max_tokens=prompt.most_output_tokens, max_retries=0, request_timeout=REPLY_SECONDS)
    # The other providers cache a prompt's start unasked.
    if client.system in (Kind.ANTHROPIC, Kind.OPENROUTER):
        settings["cache"] = True
    parameters = models.ModelRequestParameters(function_tools=list(map(translation.tool, prompt.tools)))
    options: dict[str, Any] = {"model_settings": settings, "model_request_parameters": parameters, "instrument": False}
    if not streamed:
        return await model_request(client, translation.history(prompt), **options)
    async with model_request_stream(client, translation.history(prompt), **options) as stream:
        async for event in stream:
            match event:
                case (
                    messages.PartStartEvent(part=messages.TextPart(content=words))
                    | messages.PartDeltaEvent(delta=messages.TextPartDelta(content_delta=words))
                ):
                    on_words(_whole(words))
    return stream.get()


def _whole(text: str) -> str:
    """A stream may cut an emoji into its two surrogates, which cannot be stored. A half on its own is replaced."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _client(model: Model) -> models.Model:
    """Made for each request, so that it holds the key only for that long."""
    # The providers' libraries take keys and extra headers from these, and would send them to whichever URL is in use.
    for name in [name for name in os.environ if name.startswith(_LIBRARY_VARIABLES)]:
        with suppress(KeyError):
            del os.environ[name]
    provider = model.provider
    http = connections.client_for(provider)
    # The libraries insist on a key, even for a server that asks for none.
    key = providers.key(provider) or "none"
    if provider.kind == Kind.ANTHROPIC:
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        return AnthropicModel(
            model.name, provider=AnthropicProvider(api_key=key, base_url=provider.url, http_client=http)
        )

    from agents.loop.engines import chat

    return chat.client(model, key, http)

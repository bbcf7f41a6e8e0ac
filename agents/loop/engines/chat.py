"""Builds model clients for the providers that use OpenAI's library, each with the dialect and API it requires."""

import re
from functools import cached_property
from typing import Any, get_args

import httpx2
from openai import AsyncOpenAI
from openai.resources.chat import AsyncChat, AsyncCompletions
from openai.resources.responses import AsyncResponses
from openai.types.shared import ResponsesModel
from pydantic_ai import models
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel, OpenAIResponsesModelSettings
from pydantic_ai.models.openrouter import OpenRouterModel
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers.ollama import OllamaProvider
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.providers.openrouter import OpenRouterProvider

from agents.crews.models import Kind
from agents.crews.providers import Model

# Without this, a stream that a proxy or a crash has closed early passes for a whole reply.
_WHOLE = OpenAIModelProfile(openai_chat_streaming_requires_finish_reason=True)
_COMPATIBLE = _WHOLE | OpenAIModelProfile(
    # Whether it takes tools for a model of that name is the server's to say.
    openai_chat_function_tools_require_reasoning_off=False,
    # They all know `max_tokens`. Several ignore the newer name, or refuse it.
    openai_chat_supports_max_completion_tokens=False,
)
# The models that chat completions does not serve: those that OpenAI's library lists, and later ones of their families.
_LISTED_FOR_RESPONSES = get_args(get_args(ResponsesModel)[-1])
_RESPONSES_FAMILIES = re.compile(r"(^|-)(codex|pro|deep-research|computer-use)(-|$)")


def client(model: Model, key: str, http: httpx2.AsyncClient) -> models.Model:
    library = _Library(api_key=key, base_url=model.provider.url, http_client=http)
    if model.provider.kind == Kind.OPENROUTER:
        return OpenRouterModel(model.name, provider=OpenRouterProvider(openai_client=library), profile=_WHOLE)
    if model.provider.kind == Kind.OLLAMA:
        return OpenAIChatModel(model.name, provider=OllamaProvider(openai_client=library), profile=_WHOLE)
    provider = OpenAIProvider(openai_client=library)
    if model.provider.kind == Kind.OPENAI_COMPATIBLE:
        return OpenAIChatModel(model.name, provider=provider, profile=_COMPATIBLE)
    chat = OpenAIChatModel(model.name, provider=provider, profile=_WHOLE)
    responses_only = model.name in _LISTED_FOR_RESPONSES or _RESPONSES_FAMILIES.search(model.name)
    if not (responses_only or chat.profile.get("openai_chat_function_tools_require_reasoning_off")):
        return chat
    # This API keeps a copy of each request unless told not to.
    settings = OpenAIResponsesModelSettings(openai_store=False)
    return OpenAIResponsesModel(model.name, provider=provider, settings=settings)


class _Completions(AsyncCompletions):
    async def create(self, *, messages: Any, extra_body: Any = None, **options: Any) -> Any:
        """The library walks `messages` against its type hints and changes nothing: most of a long run's turn."""
        return await super().create(messages=[], extra_body={"messages": messages, **(extra_body or {})}, **options)


class _Responses(AsyncResponses):
    async def create(self, *, input: Any = (), extra_body: Any = None, **options: Any) -> Any:
        return await super().create(input=[], extra_body={"input": input, **(extra_body or {})}, **options)


class _Chat(AsyncChat):
    @cached_property
    def completions(self) -> AsyncCompletions:
        return _Completions(self._client)


class _Library(AsyncOpenAI):
    @cached_property
    def chat(self) -> AsyncChat:
        return _Chat(self)

    @cached_property
    def responses(self) -> AsyncResponses:
        return _Responses(self)

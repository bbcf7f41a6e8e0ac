"""One streamed request to a provider's API, through pydantic-ai. Importing this takes about a second."""

import os
import threading
from collections.abc import Callable

from pydantic import TypeAdapter
from pydantic_ai import exceptions, messages, models
from pydantic_ai.direct import model_request_stream
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from agents import installation
from agents.crews import providers
from agents.crews.engines import connections, failures
from agents.crews.engines.base import REPLY_SECONDS, Entry, NoReply, Prompt, Reply, ToolCall, Usage
from agents.crews.models import Kind, Role
from agents.crews.providers import Model

# The providers' libraries take keys and extra headers from these, and would send them to whichever URL is in use.
for _name in [name for name in os.environ if name.startswith(("OPENAI_", "ANTHROPIC_", "OPENROUTER_", "OLLAMA_"))]:
    del os.environ[_name]

_RESPONSE = TypeAdapter(messages.ModelResponse)
_NATIVE_FIELDS = {"parts", "model_name", "provider_name", "history_digest"}


def ask(model: Model, prompt: Prompt, on_words: Callable[[str], None], stopped: threading.Event) -> Reply:
    client = _client(model)
    try:
        response = connections.complete(_stream(client, prompt, on_words), stopped)
    except exceptions.AgentRunError as error:
        raise failures.explain(error, model) from None
    if response.finish_reason == "content_filter":
        raise NoReply("refused", f"{model.name} declined to answer. Reword the task, or use another model.")
    counts = response.usage
    usage = Usage(counts.input_tokens, counts.output_tokens, counts.cache_read_tokens, counts.cache_write_tokens)
    return Reply(
        text=response.text or "",
        calls=tuple(ToolCall(call.tool_call_id, call.tool_name, _written(call)) for call in response.tool_calls),
        usage=usage if counts.total_tokens else None,
        native=_RESPONSE.dump_python(response, mode="json", include=_NATIVE_FIELDS, exclude_none=True),
        cut_short=response.finish_reason == "length",
    )


async def _stream(client: models.Model, prompt: Prompt, on_words: Callable[[str], None]) -> messages.ModelResponse:
    tools = [
        ToolDefinition(
            name=tool["name"],
            description=tool.get("description"),
            parameters_json_schema=tool["inputSchema"],
            strict=False,
        )
        for tool in prompt.tools
    ]
    history = [messages.ModelRequest([messages.SystemPromptPart(prompt.instructions)]), *map(_message, prompt.entries)]
    # Retries are the run's own, so that it holds no worker between them.
    settings = ModelSettings(max_tokens=prompt.most_output_tokens, max_retries=0, request_timeout=REPLY_SECONDS)
    if client.system == Kind.ANTHROPIC:
        settings["cache"] = True
    parameters = models.ModelRequestParameters(function_tools=tools)
    async with model_request_stream(
        client, history, model_settings=settings, model_request_parameters=parameters, instrument=False
    ) as stream:
        async for event in stream:
            match event:
                case (
                    messages.PartStartEvent(part=messages.TextPart(content=words))
                    | messages.PartDeltaEvent(delta=messages.TextPartDelta(content_delta=words))
                ):
                    on_words(_whole(words))
    response = stream.get()
    for part in response.parts:
        vars(part).update({name: _whole(value) for name, value in vars(part).items() if isinstance(value, str)})
    return response


def _whole(text: str) -> str:
    """A stream may cut an emoji into its two surrogates, which cannot be stored. A half on its own is replaced."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _written(call: messages.ToolCallPart) -> str:
    """The arguments as the model wrote them. The library would wrap broken JSON in an object of its own."""
    return call.args if call.args and isinstance(call.args, str) else call.args_as_json_str()


def _message(entry: Entry) -> messages.ModelMessage:
    if entry.role == Role.MODEL:
        return _RESPONSE.validate_python(entry.native or {"parts": [{"part_kind": "text", "content": entry.text}]})
    if entry.role == Role.TOOL:
        result = messages.ToolReturnPart(entry.tool, entry.text, entry.call_id)
        result.outcome = "failed" if entry.failed else "success"
        return messages.ModelRequest([result])
    return messages.ModelRequest([messages.UserPromptPart(entry.text)])


def _client(model: Model) -> models.Model:
    """Made for each request, so that it holds the key only for that long."""
    provider = model.provider
    http = connections.client("" if providers.is_local(provider) else installation.current().proxy)
    # The libraries insist on a key, even for a server that asks for none.
    key = providers.key(provider) or "none"
    if provider.kind == Kind.ANTHROPIC:
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        return AnthropicModel(
            model.name, provider=AnthropicProvider(api_key=key, base_url=provider.url, http_client=http)
        )

    from agents.crews.engines import chat

    return chat.client(model, key, http)

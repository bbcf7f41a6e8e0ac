"""Converts a prompt to pydantic-ai's messages, and a pydantic-ai response to the form that a run stores."""

from collections.abc import Iterable
from itertools import takewhile
from typing import Any
from weakref import WeakKeyDictionary

from pydantic import TypeAdapter
from pydantic_ai import messages
from pydantic_ai.tools import ToolDefinition

from agents.crews.models import Role
from agents.loop.engines.base import Entry, Prompt, ToolCall
from agents.tools.base import Json
from vault.redactor import masks

_RESPONSE = TypeAdapter(messages.ModelResponse)
# The last tells the library that Anthropic has dropped stale reasoning. Without it, each later turn is sent twice.
_NATIVE: Any = {"parts": True, "model_name": True, "provider_name": True, "provider_details": {"input_transformations"}}
_translated: WeakKeyDictionary[Entry, messages.ModelMessage] = WeakKeyDictionary()


def history(prompt: Prompt) -> list[messages.ModelMessage]:
    entries = prompt.entries
    for place, entry in enumerate(entries, 1):
        if entry not in _translated:
            _translated[entry] = _response(entry, entries[place:]) if entry.role == Role.MODEL else _request(entry)
    return [
        messages.ModelRequest([messages.SystemPromptPart(prompt.instructions)]),
        *map(_translated.__getitem__, entries),
    ]


def tool(definition: Json) -> ToolDefinition:
    name, description, schema = (definition[key] for key in ("name", "description", "inputSchema"))
    return ToolDefinition(name=name, description=description, parameters_json_schema=schema, strict=False)


def native(response: messages.ModelResponse) -> Any:
    return _RESPONSE.dump_python(response, mode="json", include=_NATIVE, exclude_none=True)


def calls(response: messages.ModelResponse) -> tuple[ToolCall, ...]:
    cut = response.parts[-1] if response.parts and response.finish_reason == "length" else None
    return tuple(
        ToolCall(call.tool_call_id, call.tool_name, _written(call, call is cut)) for call in response.tool_calls
    )


def _written(call: messages.ToolCallPart, cut: bool) -> str:
    """The arguments as the model wrote them. The library would wrap broken JSON, and take missing ones for `{}`."""
    if not call.args:
        return "" if cut else "{}"
    return call.args if isinstance(call.args, str) else call.args_as_json_str()


def _request(entry: Entry) -> messages.ModelRequest:
    if entry.role == Role.TOOL:
        pictures = [messages.BinaryImage(each.data, media_type=each.media_type) for each in entry.pictures]
        result = messages.ToolReturnPart(entry.tool, [entry.text, *pictures] if pictures else entry.text, entry.call_id)
        result.outcome = "failed" if entry.failed else "success"
        return messages.ModelRequest([result])
    return messages.ModelRequest([messages.UserPromptPart(entry.text)])


def _response(entry: Entry, later: Iterable[Entry]) -> messages.ModelResponse:
    if not entry.native:
        # Codex wrote it, before the run's model was changed. A provider refuses a result whose call it does not see.
        results = takewhile(lambda each: each.role == Role.TOOL, later)
        return _plain(entry.text, (messages.ToolCallPart(each.tool, each.args, each.call_id) for each in results))
    response = _RESPONSE.validate_python(entry.native)
    thoughts = [part for part in response.parts if isinstance(part, messages.ThinkingPart)]
    if not any(masks(f"{thought.content} {thought.signature}") for thought in thoughts):
        return response
    # Reasoning is signed, so with a mask in it the provider would refuse every later turn. It goes, with the ids
    # that refer to it.
    called = (messages.ToolCallPart(call.tool_name, call.args, call.tool_call_id) for call in response.tool_calls)
    return _plain(response.text, called)


def _plain(text: str | None, called: Iterable[messages.ToolCallPart]) -> messages.ModelResponse:
    return messages.ModelResponse([*([messages.TextPart(text)] if text else []), *called])

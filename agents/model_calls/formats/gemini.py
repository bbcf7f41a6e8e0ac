"""Reads requests and replies of Gemini's generateContent, bare or in the envelope of Google's Code Assist API."""

from typing import Any

from agents.crews.usage import Usage
from agents.model_calls.formats.base import (
    Format,
    Prompt,
    Reply,
    ToolCall,
    ToolResult,
    as_text,
    count,
    newest,
    text_of,
    texts_of,
)


def read_prompt(body: Any) -> Prompt:
    """Only the envelope names the model. Otherwise the path does."""
    request = body.get("request", body)
    history, settings = request["contents"], _either(request, "generationConfig", "generation_config")
    latest = newest(history, lambda content: content.get("role") == "model")
    parts = [part for content in latest for part in content["parts"]]
    responses = (_either(part, "functionResponse", "function_response") for part in parts)
    return Prompt(
        model=as_text(body.get("model")),
        instructions=text_of(_either(request, "systemInstruction", "system_instruction").get("parts")),
        said=texts_of(parts),
        results=[_result(response) for response in responses if response],
        length=len(history),
        offers_tools=any(
            _either(tool, "functionDeclarations", "function_declarations") for tool in request.get("tools") or ()
        ),
        wants_json=_either(settings, "responseMimeType", "response_mime_type") == "application/json",
        max_output_tokens=count(settings, "maxOutputTokens") or count(settings, "max_output_tokens"),
    )


def _either(holder: Any, camel: str, snake: str) -> Any:
    """Google's APIs take both spellings of a field's name."""
    return holder.get(camel) or holder.get(snake) or {}


def _result(given: Any) -> ToolResult:
    response = given.get("response") or {}
    text = as_text(next(iter(response.values())) if len(response) == 1 else response)
    return ToolResult(as_text(given.get("id")), text, "error" in response, as_text(given["name"]))


class GeminiReply(Reply):
    def __init__(self) -> None:
        super().__init__()
        self._calls: list[ToolCall] = []

    def read_event(self, event: Any) -> None:
        self.read_error(event)
        response = event.get("response", event)
        self.model = as_text(response.get("modelVersion")) or self.model
        if counts := response.get("usageMetadata"):
            self.usage = Usage(
                count(counts, "promptTokenCount") + count(counts, "toolUsePromptTokenCount"),
                count(counts, "candidatesTokenCount") + count(counts, "thoughtsTokenCount"),
                count(counts, "cachedContentTokenCount"),
            )
        if reason := (response.get("promptFeedback") or {}).get("blockReason"):
            self.error, self.understood, self.finished = f"The prompt was blocked: {as_text(reason)}.", True, True
        for candidate in response.get("candidates") or ():
            self.understood = True
            for part in (candidate.get("content") or {}).get("parts") or ():
                if call := part.get("functionCall"):
                    self._calls.append(ToolCall(as_text(call.get("id")), as_text(call.get("name")), call.get("args")))
                elif code := part.get("executableCode"):
                    self._calls.append(ToolCall("", "code_execution", code, by_provider=True))
                elif not (part.get("thought") or candidate.get("index")):
                    self.say(part.get("text"))
            if reason := candidate.get("finishReason"):
                self.cut_short, self.finished = reason != "STOP", True

    def read_whole(self, body: Any) -> None:
        # A stream that was not asked for as server-sent events is one JSON array.
        for event in body if isinstance(body, list) else [body]:
            self.read_event(event)

    def calls(self) -> list[ToolCall]:
        return list(self._calls)


FORMAT = Format("gemini", read_prompt, GeminiReply)

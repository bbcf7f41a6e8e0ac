"""Reads requests and replies of OpenAI's Chat Completions API, which many other providers speak too."""

from dataclasses import dataclass, field
from typing import Any

from agents.crews.limits import MAX_PRICE
from agents.crews.usage import Usage
from agents.model_calls.formats.base import (
    Format,
    Prompt,
    Reply,
    ToolCall,
    ToolResult,
    arguments,
    as_text,
    count,
    newest,
    text_of,
    texts_of,
)

_INSTRUCTING = ("system", "developer")


def read_prompt(body: Any) -> Prompt:
    history = body["messages"]
    latest = newest(history, lambda message: message["role"] == "assistant")
    return Prompt(
        model=as_text(body.get("model")),
        instructions="\n".join(text_of(each["content"]) for each in history if each["role"] in _INSTRUCTING),
        said=[text for each in latest if each["role"] == "user" for text in texts_of(each["content"])],
        results=[
            ToolResult(as_text(each.get("tool_call_id")), text_of(each.get("content")), tool=as_text(each.get("name")))
            for each in latest
            if each["role"] in ("tool", "function")
        ],
        length=len(history),
        offers_tools=bool(body.get("tools") or body.get("functions")),
        wants_json=(body.get("response_format") or {}).get("type", "text") != "text",
        max_output_tokens=count(body, "max_completion_tokens") or count(body, "max_tokens"),
    )


def read_usage(reply: Reply, counts: Any, prompt: str, output: str) -> None:
    """OpenAI's two APIs differ only in what they call the prompt and the output."""
    if not isinstance(counts, dict):
        return
    cached = (count(counts, f"{prompt}_details", name) for name in ("cached_tokens", "cache_write_tokens"))
    reply.usage = Usage(count(counts, prompt), count(counts, output), *cached)
    # OpenRouter adds this.
    if isinstance(cost := counts.get("cost"), int | float) and 0 <= cost <= MAX_PRICE:
        reply.cost = cost


@dataclass
class _Call:
    id: str = ""
    tool: str = ""
    pieces: list[str] = field(default_factory=list)


class ChatReply(Reply):
    def __init__(self) -> None:
        super().__init__()
        self._calls: list[_Call] = []
        # The call that the next piece continues, by the index of its choice and its own.
        self._open: dict[tuple[int, int], _Call] = {}

    def read_event(self, event: Any) -> None:
        if event == "[DONE]":
            self.finished = True
        else:
            self._read(event, "delta")

    def read_whole(self, body: Any) -> None:
        self._read(body, "message")
        self.finished = True

    def calls(self) -> list[ToolCall]:
        return [ToolCall(call.id, call.tool, arguments("".join(call.pieces))) for call in self._calls]

    def _read(self, body: Any, part: str) -> None:
        self.read_error(body)
        self.model = as_text(body.get("model")) or self.model
        read_usage(self, body.get("usage"), "prompt_tokens", "completion_tokens")
        for choice in body.get("choices") or ():
            message = choice.get(part) or {}
            self.understood = self.understood or part in choice
            self.cut_short = self.cut_short or choice.get("finish_reason") == "length"
            if not choice.get("index"):
                self.say(text_of(message.get("content")) or message.get("refusal"))
            older = [{"function": message["function_call"]}] if message.get("function_call") else []
            for position, piece in enumerate(message.get("tool_calls") or older):
                self._read_call((count(choice, "index"), piece.get("index", position)), piece)

    def _read_call(self, place: tuple[int, int], piece: Any) -> None:
        given, call_id = piece.get("function") or piece.get("custom") or {}, as_text(piece.get("id"))
        call = self._open.get(place)
        # Some servers give every call the same index.
        if call is None or (call_id and call.id not in ("", call_id)):
            self._calls.append(call := _Call())
            self._open[place] = call
        call.id, call.tool = call_id or call.id, as_text(given.get("name")) or call.tool
        call.pieces.append(as_text(given.get("arguments") or given.get("input")))


FORMAT = Format("openai-chat", read_prompt, ChatReply)

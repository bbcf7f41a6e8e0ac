"""Reads requests and replies of Anthropic's Messages API."""

from typing import Any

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

_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use")
_TURN_ENDINGS = ("end_turn", "stop_sequence", "tool_use", "refusal")
# The tokens of these steps are not among a reply's own counts.
_COUNTED_APART = ("compaction", "advisor_message")


def read_prompt(body: Any) -> Prompt:
    history = body["messages"]
    prompt = Prompt(
        model=as_text(body.get("model")),
        instructions=text_of(body.get("system")),
        length=len(history),
        offers_tools=bool(body.get("tools")),
        wants_json=bool(body.get("output_format") or (body.get("output_config") or {}).get("format")),
        max_output_tokens=count(body, "max_tokens"),
    )
    for message in newest(history, lambda message: message["role"] == "assistant"):
        if message["role"] != "user":
            continue
        prompt.said += texts_of(content := message["content"])
        prompt.results += [
            ToolResult(as_text(block["tool_use_id"]), text_of(block.get("content")), bool(block.get("is_error")))
            for block in (content if isinstance(content, list) else ())
            if block["type"] == "tool_result"
        ]
    return prompt


class MessagesReply(Reply):
    def __init__(self) -> None:
        super().__init__()
        # By index: each call's block, and the pieces of its arguments.
        self._calls: dict[int, tuple[Any, list[str]]] = {}
        self._counts: dict[str, Any] = {}

    def read_event(self, event: Any) -> None:
        match event["type"]:
            case "message_start":
                self._read_message(event["message"])
            case "content_block_start":
                self._read_block(event["index"], event["content_block"])
            case "content_block_delta" if event["delta"]["type"] == "text_delta":
                self.say(event["delta"]["text"])
            case "content_block_delta" if event["index"] in self._calls:
                self._calls[event["index"]][1].append(as_text(event["delta"].get("partial_json")))
            case "message_delta":
                self._read_ending(event["delta"].get("stop_reason"), event.get("usage"))
            case "message_stop":
                self.finished = True
            case "error":
                self.read_error(event)
                self.finished = True

    def read_whole(self, body: Any) -> None:
        self._read_message(body)
        self.finished = True

    def calls(self) -> list[ToolCall]:
        return [
            ToolCall(
                as_text(block.get("id")),
                as_text(block.get("name")),
                arguments("".join(pieces) or block.get("input")),
                by_provider=block["type"] != "tool_use",
            )
            for block, pieces in self._calls.values()
        ]

    def _read_message(self, message: Any) -> None:
        for index, block in enumerate(message["content"]):
            self._read_block(index, block)
        self.model, self.understood = as_text(message.get("model")), True
        self._read_ending(message.get("stop_reason"), message.get("usage"))

    def _read_block(self, index: int, block: Any) -> None:
        if block["type"] in _CALLS:
            self._calls[index] = (block, [])
        elif block["type"] == "text":
            self.say("\n" if self.words and not block.get("citations") else "")
            self.say(block.get("text"))

    def _read_ending(self, reason: object, counts: Any) -> None:
        self.cut_short = reason is not None and reason not in _TURN_ENDINGS
        if not counts:
            return
        # Each count is a total so far, and one that is left out stays as it was.
        self._counts |= {name: value for name, value in counts.items() if value is not None}
        apart = (step for step in self._counts.get("iterations", ()) if step["type"] in _COUNTED_APART)
        steps = (self._counts, *apart)

        def summed(*path: str) -> int:
            return sum(count(step, *path) for step in steps)

        read, written = summed("cache_read_input_tokens"), summed("cache_creation_input_tokens")
        for_an_hour = min(written, summed("cache_creation", "ephemeral_1h_input_tokens"))
        self.usage = Usage(summed("input_tokens") + read + written, summed("output_tokens"), read, written, for_an_hour)


FORMAT = Format("anthropic", read_prompt, MessagesReply)

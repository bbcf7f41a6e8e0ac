"""Reads requests and replies of OpenAI's Responses API."""

from typing import Any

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
from agents.model_calls.formats.openai_chat import read_usage

# Calls and their outputs may alternate, so outputs are looked for among this many of the latest items.
MAX_ITEMS_SEARCHED = 64

_RUN_BY_PROVIDER = frozenset(
    ["code_interpreter_call", "file_search_call", "image_generation_call", "mcp_call", "web_search_call"]
)
_ARGUMENTS = ("arguments", "input", "action", "actions", "operation", "code", "queries")
_ENDINGS = ("response.completed", "response.incomplete", "response.failed")


def read_prompt(body: Any) -> Prompt:
    given = body["input"]
    history = given if isinstance(given, list) else [{"role": "user", "content": given}]
    latest = newest(history, lambda item: item.get("role") == "assistant" or _kind(item).endswith("_call"))
    instructing = (text_of(item.get("content")) for item in history[:8] if item.get("role") in ("system", "developer"))
    wants_json = ((body.get("text") or {}).get("format") or {}).get("type", "text") != "text"
    # Codex offers this tool even when it only asks for a title.
    tools = [tool for tool in body.get("tools") or () if not (wants_json and tool.get("name") == "apply_patch")]
    return Prompt(
        model=as_text(body.get("model")),
        instructions="\n".join(filter(None, (text_of(body.get("instructions")), *instructing))),
        said=[text for item in latest if item.get("role") == "user" for text in texts_of(item["content"])],
        results=[
            ToolResult(as_text(item.get("call_id") or item.get("id")), _output(item), item.get("status") == "failed")
            for item in history[-MAX_ITEMS_SEARCHED:]
            if _kind(item).endswith("_output")
        ],
        length=len(history),
        offers_tools=bool(tools) or any(_kind(item) == "additional_tools" for item in history[:8]),
        wants_json=wants_json,
        max_output_tokens=count(body, "max_output_tokens"),
    )


def _kind(item: Any) -> str:
    return as_text(item.get("type"))


def _output(item: Any) -> str:
    output = item.get("output")
    if _kind(item) == "shell_call_output":
        return "".join(as_text(part.get(stream)) for part in output for stream in ("stdout", "stderr"))
    return "" if isinstance(output, dict) else text_of(output)


class ResponsesReply(Reply):
    def __init__(self) -> None:
        super().__init__()
        # By id: each call's item, and the pieces of its arguments for as long as the item lacks them.
        self._calls: dict[str, tuple[Any, list[str]]] = {}
        # Whether the message under way has come in pieces.
        self._streamed = False

    def read_event(self, event: Any) -> None:
        kind = event["type"]
        self.understood = self.understood or kind.startswith("response.")
        if kind in ("response.output_text.delta", "response.refusal.delta"):
            self.say("\n" if self.words and not self._streamed else "")
            self.say(event["delta"])
            self._streamed = True
        elif kind in ("response.output_item.added", "response.output_item.done"):
            self._read_item(event["item"], done=kind.endswith("done"))
        elif kind in ("response.function_call_arguments.delta", "response.custom_tool_call_input.delta"):
            if call := self._calls.get(event["item_id"]):
                call[1].append(as_text(event["delta"]))
        elif kind in _ENDINGS:
            self.read_whole({"output": []} | event["response"])
        elif kind == "error":
            self.read_error({"error": event.get("error") or event})
            self.finished = True

    def read_whole(self, body: Any) -> None:
        has_words = bool(self.words)
        for item in body["output"] or ():
            if not (has_words and _kind(item) == "message"):
                self._read_item(item, done=True)
        self.read_error(body)
        read_usage(self, body.get("usage"), "input_tokens", "output_tokens")
        self.model, self.cut_short = as_text(body.get("model")), body.get("status") == "incomplete"
        self.understood = self.finished = True

    def calls(self) -> list[ToolCall]:
        return [_call(item, "".join(pieces)) for item, pieces in self._calls.values()]

    def _read_item(self, item: Any, *, done: bool) -> None:
        if _kind(item).endswith("_call"):
            self._calls[as_text(item.get("id") or item.get("call_id") or len(self._calls))] = (item, [])
        elif _kind(item) == "message" and done:
            if not self._streamed:
                self.say("\n" if self.words else "")
                self.say(text_of(item.get("content")))
            self._streamed = False


def _call(item: Any, streamed: str) -> ToolCall:
    kind = _kind(item)
    name = (item.get("namespace") or item.get("server_label"), item.get("name") or kind.removesuffix("_call"))
    return ToolCall(
        as_text(item.get("call_id") or item.get("id")),
        "/".join(as_text(part) for part in name if part),
        arguments(streamed or next(filter(None, map(item.get, _ARGUMENTS)), "")),
        by_provider=kind in _RUN_BY_PROVIDER or item.get("execution") == "server",
    )


FORMAT = Format("openai-responses", read_prompt, ResponsesReply)

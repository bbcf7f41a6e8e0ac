"""The tools that one model turn is offered: as many as the provider and the model's window allow.

No tool is lost. The model looks up and calls the rest through `more_tools`, and such a call reaches the gate as a call
of the tool itself.
"""

from dataclasses import dataclass, replace
from itertools import accumulate

import orjson

from agents.crews.models import Kind
from agents.crews.usage import tokens_in
from agents.loop import tool_calls, tool_schemas
from agents.loop.engines.base import ToolCall
from agents.tools.base import Json

# OpenAI's limit, which most servers that speak its format share.
MAX_TOOLS = 128
MAX_NAMES_LENGTH = 1_500
MAX_FOUND = 20
MAX_SUMMARY_LENGTH = 150

MORE = "more_tools"
MORE_DESCRIPTION = (
    "You have {count} more tools than are listed. Give `name` alone to read how one is called, or a word to search "
    "for. Give `name` and `args` to call it. Among them: {names}"
)
MORE_SCHEMA = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "args": {"type": "object"}},
    "required": ["name"],
}


@dataclass(frozen=True)
class Offer:
    # What the provider is sent, and its size.
    tools: tuple[Json, ...]
    tokens: int
    # Every tool, as `registry.definition` gives it.
    by_name: dict[str, Json]
    unlisted: int

    def restored(self, call: ToolCall) -> ToolCall:
        """The call as the gate knows it or, if it only looks up a tool, with its answer."""
        if call.tool == MORE and self.unlisted:
            match tool_calls.parsed(call.args):
                case {"name": str(name), "args": dict(args)}:
                    call = replace(call, tool=name, args=orjson.dumps(args).decode())
                case {"name": str(name), "args": str(written)}:
                    call = replace(call, tool=name, args=written)
                case {"name": str(name)}:
                    return replace(call, answer=self._look_up(name))
                case _:
                    return replace(call, answer="Give `name`, and `args` as an object to call that tool.")
        real = tool_schemas.real_names(self.by_name[call.tool]) if call.tool in self.by_name else {}
        if not (real and isinstance(given := tool_calls.parsed(call.args), dict)):
            return call
        return replace(call, args=orjson.dumps({real.get(name, name): value for name, value in given.items()}).decode())

    def _look_up(self, words: str) -> str:
        if words in self.by_name:
            return orjson.dumps(self.by_name[words]).decode()
        lines = (f"{name}: {' '.join(tool.get('description', '').split())}" for name, tool in self.by_name.items())
        wanted = words.lower().split()
        found = [line[:MAX_SUMMARY_LENGTH] for line in lines if all(word in line.lower() for word in wanted)]
        return "\n".join([f"{len(found)} tools match. Up to {MAX_FOUND} follow.", *found[:MAX_FOUND]])


def fit(definitions: tuple[Json, ...], kind: str, window: int) -> Offer:
    """The first tools are the ones that stay listed."""
    by_name = {definition["name"]: definition for definition in definitions}
    most = len(definitions) if kind in (Kind.ANTHROPIC, Kind.CODEX) else MAX_TOOLS
    tools = tuple(map(tool_schemas.portable, definitions[:most]))
    if len(definitions) <= most and (tokens := tokens_in(tools)) <= window // 2:
        return Offer(tools, tokens, by_name, 0)
    count = sum(total <= window // 4 for total in accumulate(map(tokens_in, tools[: most - 1])))
    rest = [definition["name"] for definition in definitions[count:]]
    description = MORE_DESCRIPTION.format(count=len(rest), names=", ".join(rest)[:MAX_NAMES_LENGTH])
    more = {"name": MORE, "description": description, "inputSchema": MORE_SCHEMA}
    listed = (*tools[:count], more)
    return Offer(listed, tokens_in(listed), by_name, len(rest))

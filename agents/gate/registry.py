"""The registry of every tool that a seat can call. REST, MCP and the tool reference are all derived from it."""

import difflib
from typing import Any

from pydantic import ValidationError

from agents.background import tools as background
from agents.computer import options as computer
from agents.connectors import catalog, content_tool
from agents.connectors.catalog import State
from agents.connectors.tool import ConnectorTool
from agents.drafts.tools import catalog as drafts
from agents.errors import Invalid
from agents.gate import added_tools
from agents.memory import tools as memory
from agents.models import Seat
from agents.scripts.tool import TOOL as RUN_SCRIPT
from agents.tools.base import Json, Tool
from agents.tools.files import create, delete, edit, listing, move, read, search
from agents.tools.secrets import listing as list_secrets
from agents.tools.secrets import request as request_secret
from agents.tools.shell import run
from agents.tools.web import fetch, request

BUILT_IN: dict[str, Tool[Any]] = {
    module.TOOL.name: module.TOOL
    for module in (read, listing, search, create, edit, move, delete, run, fetch, request, list_secrets, request_secret)
} | {tool.name: tool for tool in (*drafts.OWN_TOOLS, *computer.ALL_TOOLS, RUN_SCRIPT, *memory.TOOLS)}


def alias(tool: Tool[Any]) -> str:
    """The tool's name over MCP and for models."""
    return tool.entry.alias if isinstance(tool, ConnectorTool) else tool.name.replace(".", "_")


_BY_ALIAS = {alias(tool): tool for tool in BUILT_IN.values()}


def definition(tool: Tool[Any]) -> Json:
    """The tool as MCP lists it."""
    if isinstance(tool, ConnectorTool):
        return tool.entry.listed
    return {
        "name": alias(tool),
        "description": tool.description,
        "inputSchema": tool.schema(),
        "annotations": {"readOnlyHint": tool.read_only},
    }


def tools(seat: Seat) -> list[Tool[Any]]:
    """A connector's tool is listed only while it is trusted, and never if no call of it could succeed."""
    trusted = (entry for entry in catalog.current().by_name.values() if entry.state is State.TRUSTED)
    usable = (entry for entry in trusted if entry.connector.serves(seat.name) and not entry.fault)
    absent = (*computer.absent(seat), *_switched_off(seat))
    return [
        *drafts.as_offered(seat, [background.for_seat(seat, tool) for tool in BUILT_IN.values() if tool not in absent]),
        *added_tools.of(seat),
        *map(ConnectorTool, usable),
    ]


def find(seat: Seat, name: str) -> Tool[Any]:
    if name in BUILT_IN and _offers(seat, BUILT_IN[name]):
        return BUILT_IN[name]
    if (entry := catalog.current().by_name.get(name)) and entry.connector.serves(seat.name):
        return ConnectorTool(entry)
    if content := content_tool.find(seat.name, name):
        return content
    if added := added_tools.find(seat, name):
        return added
    raise _unknown(name, [tool.name for tool in tools(seat)])


def find_by_alias(seat: Seat, name: str) -> Tool[Any]:
    if name in _BY_ALIAS and _offers(seat, _BY_ALIAS[name]):
        return _BY_ALIAS[name]
    if (entry := catalog.current().by_alias.get(name)) and entry.connector.serves(seat.name):
        return ConnectorTool(entry)
    if added := added_tools.find(seat, name, "_"):
        return added
    raise _unknown(name, [alias(tool) for tool in tools(seat)])


def parse(tool: Tool[Any], args: Json) -> Any:
    try:
        return tool.parse(args)
    except ValidationError as error:
        takes = ", ".join(tool.schema().get("properties", ())) or "no arguments"
        raise Invalid(
            "bad_arguments", f"{Invalid.describe(error.errors(), 'args')} {tool.name} takes: {takes}."
        ) from None


def _offers(seat: Seat, tool: Tool[Any]) -> bool:
    return computer.offers(seat, tool) and tool not in _switched_off(seat)


def _switched_off(seat: Seat) -> tuple[Tool[Any], ...]:
    return (*(() if seat.code_mode else (RUN_SCRIPT,)), *(() if seat.memory else memory.TOOLS))


def _unknown(name: str, names: list[str]) -> Invalid:
    if name in (RUN_SCRIPT.name, alias(RUN_SCRIPT)):
        return Invalid("unknown_tool", "tool: code mode is off. Ask the operator for `seatwarden code mode SEAT --on`.")
    if (BUILT_IN.get(name) or _BY_ALIAS.get(name)) in memory.TOOLS:
        return Invalid("unknown_tool", "tool: this seat's memory is off. The operator can run `seatwarden memory on`.")
    if (tool := BUILT_IN.get(name) or _BY_ALIAS.get(name)) and (fixes := computer.missing_for(tool)):
        return Invalid("unknown_tool", f"tool: this machine cannot run {name}. Tell the operator: {' '.join(fixes)}")
    close = difflib.get_close_matches(name[:100], names, n=1)
    hint = f"Did you mean {close[0]}?" if close else f"The built-in tools are {', '.join(names[: len(BUILT_IN)])}."
    return Invalid("unknown_tool", f"tool: there is no tool called {name[:100]!r}. {hint}")

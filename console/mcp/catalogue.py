"""Answers the MCP requests that describe the server and list what a seat has."""

import functools
from collections.abc import Hashable
from typing import Any

from pydantic import Field

from agents.gate import registry, visible_tools
from agents.launch import mcp_relay
from agents.mcp_protocol import SERVER_KEY, WAIT_TOOL, Code, Method
from agents.models import Seat
from agents.tools.base import Arguments, Json, Tool
from console.mcp import content, handshake, subscriptions
from console.mcp.requests import REVISIONS, Request
from console.mcp.rpc import UNCACHED, Fault


class WaitArguments(Arguments):
    id: str = Field(description="The id in the reply that said pending or still running.")


def answer(request: Request, seat: Seat, owner: Hashable, *, launched: bool = False) -> Json:
    """The result of any request that is no action. `owner` is whose subscriptions the client shares."""
    if request.method == "tools/list" or request.method in content.KINDS:
        if request.params.get("cursor"):
            raise Fault(Code.INVALID_PARAMS, "params.cursor: the list has one page. Leave the cursor out.", status=200)
        kind = content.KINDS.get(request.method)
        listed = content.listing(seat, kind) if kind else _list_tools(request, seat, launched)
        return listed | UNCACHED if request.stateless else listed
    match request.method, request.stateless:
        case "initialize", False:
            return _initialize(request.params.get("protocolVersion"))
        case "ping", False:
            return {}
        case "server/discover", True:
            meta = {SERVER_KEY: handshake.server_info()}
            return handshake.ABOUT | UNCACHED | {"supportedVersions": REVISIONS, "_meta": meta}
        case Method.UNSUBSCRIBE, False:
            subscriptions.remove(owner, str(request.params.get("uri")))
            return {}
    message = f"{request.method[:100]} is not served. This server has tools, prompts and resources."
    raise Fault(Code.METHOD_NOT_FOUND, message, status=404 if request.stateless else 200)


def _initialize(wanted: object) -> Json:
    if not isinstance(wanted, str):
        raise Fault(Code.INVALID_PARAMS, "params.protocolVersion: name a revision, such as 2025-11-25.", status=200)
    return handshake.initialized(wanted)


def _list_tools(request: Request, seat: Seat, launched: bool) -> Json:
    tools = [
        _built_in(tool) if tool.name in registry.BUILT_IN else registry.definition(tool)
        for tool in visible_tools.offered(seat)
        if not launched or mcp_relay.is_offered(tool.name)
    ]
    tools.append(_wait_tool())
    return {"tools": tools if request.stateless else list(map(_for_handshake, tools))}


def _for_handshake(definition: Json) -> Json:
    # Those revisions know only objects as structured results, and their clients reject a whole list for one tool.
    if "outputSchema" not in definition or definition["outputSchema"].get("type") == "object":
        return definition
    return {key: value for key, value in definition.items() if key != "outputSchema"}


@functools.cache
def _built_in(tool: Tool[Any]) -> Json:
    annotations = {
        "readOnlyHint": tool.read_only,
        "destructiveHint": not tool.read_only and not tool.additive,
        "openWorldHint": tool.open_world,
    }
    return registry.definition(tool) | {"inputSchema": _untitled(tool.schema()), "annotations": annotations}


@functools.cache
def _wait_tool() -> Json:
    return {
        "name": WAIT_TOOL,
        "description": "Wait for a call that is pending or still running, and get its outcome. Nothing is run again.",
        "inputSchema": _untitled(WaitArguments.model_json_schema()),
        "annotations": {"readOnlyHint": True, "destructiveHint": False, "openWorldHint": False},
    }


def _untitled(schema: Json) -> Json:
    """Pydantic's titles only repeat the names, and a model would read them at every turn."""
    for part in (schema, *schema["properties"].values()):
        part.pop("title", None)
    return schema

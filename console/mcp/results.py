"""Converts an action to the result of an MCP `tools/call`.

A connector's result is passed through, and any other is rendered as text.
"""

import orjson

from agents.connectors.names import is_connector_tool, parts
from agents.core import result_text
from agents.models import Action
from console.mcp.rpc import ACTION_KEY, Json, text_block

REPEATED = (
    "This is the outcome of your earlier identical call, whose reply never reached you. "
    "Nothing was run again. Send the call once more to run it anew."
)


def of_action(action: Action, *, stateless: bool, typed: bool, repeated: bool) -> Json:
    """`typed` says that the tool has an output schema, and `repeated` that the action had ended before the call."""
    added = [REPEATED] if repeated else []
    if is_connector_tool(action.tool) and action.result is not None:
        return _passed_on(action.result, [*result_text.remarks(action), *added], stateless)
    if parts(action.tool)[0] and action.result is not None:
        # A prompt or resource, asked for with `actions_wait`.
        return {"content": [text_block(result_text.outside(orjson.dumps(action.result).decode(), action))]}
    return {
        "content": [*map(text_block, (result_text.render(action), *added)), *result_text.pictures(action)],
        # A client throws away a result that does not fit the output schema, unless it is marked as an error.
        "isError": result_text.went_wrong(action) or typed,
        "_meta": {ACTION_KEY: {"id": action.id, "status": action.status}},
    }


def _passed_on(upstream: Json, added: list[str], stateless: bool) -> Json:
    result = upstream | {"content": [*upstream.get("content", ()), *map(text_block, added)]}
    if not stateless and not isinstance(result.get("structuredContent"), dict):
        result.pop("structuredContent", None)
    return result

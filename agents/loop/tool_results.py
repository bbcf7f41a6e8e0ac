"""Converts a finished action into the text and images of a tool result for a built-in run's model.

Base64 data is never sent as text.
"""

import base64
from contextlib import suppress

import orjson

from agents.connectors import names
from agents.core import result_text
from agents.loop.engines.base import Picture
from agents.mcp_protocol import Method
from agents.models import Action
from agents.tools.base import Json

MAX_PICTURES = 4
# What every provider takes. The size is of the base64.
PICTURE_TYPES = ("image/jpeg", "image/png", "image/gif", "image/webp")
MAX_PICTURE_BYTES = 5_000_000


def words(action: Action) -> str:
    if (upstream := _upstream(action)) is None:
        return result_text.render(action)
    parts = [_spelled(part) for part in upstream["content"]]
    if (data := upstream.get("structuredContent")) is not None and not any(_spells(part, data) for part in parts):
        parts.append(orjson.dumps(data).decode())
    heading = ["Failed: the tool reported an error."] if result_text.went_wrong(action) else []
    return "\n\n".join([*heading, result_text.outside("\n\n".join(parts), action), *result_text.remarks(action)])


def pictures(action: Action) -> tuple[Picture, ...]:
    upstream = _upstream(action)
    parts = result_text.pictures(action) if upstream is None else upstream["content"]
    return tuple(filter(None, map(_picture, parts)))[:MAX_PICTURES]


def _upstream(action: Action) -> Json | None:
    """A connector's result, as MCP has a tool's."""
    if action.result is not None and names.parts(action.tool)[1] == Method.READ:
        said = [{"type": "text", "text": action.error["message"]}] if action.error else []
        return {"content": [*said, *({"resource": each} for each in action.result.get("contents", ()))]}
    return action.result if names.is_connector_tool(action.tool) else None


def _picture(part: Json) -> Picture | None:
    match part:
        case {"type": "image", "mimeType": kind, "data": str(data)} if kind in PICTURE_TYPES:
            with suppress(ValueError):
                return Picture(kind, base64.b64decode(data)) if 0 < len(data) <= MAX_PICTURE_BYTES else None
        case {"resource": {"mimeType": kind, "blob": data}}:
            return _picture({"type": "image", "mimeType": kind, "data": data})
    return None


def _spelled(part: Json) -> str:
    match part:
        case {"type": "text", "text": str(text)}:
            return text
        case {"resource": {"text": str(text), "uri": uri}}:
            return f"{uri}\n{text}"
        case {"resource": {"blob": _} as resource}:
            return f"{resource.get('uri')}\n[Not text: {resource.get('mimeType') or 'a file'}.]"
        case {"data": _}:
            return f"[Not text: {part.get('mimeType') or part.get('type')}.]"
    return orjson.dumps(part).decode()


def _spells(text: str, data: object) -> bool:
    """A server is meant to repeat its structured content as text, and the model need not read both."""
    try:
        return bool(orjson.loads(text) == data)
    except orjson.JSONDecodeError:
        return False

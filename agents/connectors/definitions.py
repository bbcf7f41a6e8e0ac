"""Validates and normalises a tool definition from an upstream server's list.

Clients and providers reject a whole list for one bad item, so without this a mistake in one connector would cost a seat
all its tools.
"""

from typing import Any, Literal

import orjson
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from agents.tools.base import Json
from vault import store

MAX_NAME_LENGTH = 256
MAX_BYTES = 256 * 1024
MAX_DEPTH = 64


class _Part(BaseModel):
    model_config = ConfigDict(strict=True)


class _Arguments(_Part):
    type: Literal["object"]


class _Hints(_Part):
    title: str = ""
    readOnlyHint: bool = False
    destructiveHint: bool = False
    idempotentHint: bool = False
    openWorldHint: bool = False


class _Icon(_Part):
    src: str


class _Tool(_Part):
    name: str = Field(min_length=1, max_length=MAX_NAME_LENGTH)
    title: str = ""
    description: str = ""
    inputSchema: _Arguments
    outputSchema: Json = {}
    annotations: _Hints = _Hints()
    icons: list[_Icon] = []
    meta: Json = Field({}, alias="_meta")


def of(item: object) -> Json | None:
    """None if it is no usable tool."""
    if not (isinstance(item, dict) and _is_shallow(item, MAX_DEPTH) and len(orjson.dumps(item)) <= MAX_BYTES):
        return None
    # Servers write null for what they mean to leave out, and omit the type that arguments always have.
    definition = _without_nulls(item)
    for part in definition.keys() & {"inputSchema", "outputSchema", "annotations"}:
        definition[part] = _without_nulls(definition[part])
    if isinstance(definition.get("inputSchema"), dict):
        definition["inputSchema"].setdefault("type", "object")
    try:
        name = _Tool.model_validate(definition).name
    except ValidationError:
        return None
    return definition if name.isprintable() and store.redactor().text(name) == name else None


def _without_nulls(value: Any) -> Any:
    return {key: item for key, item in value.items() if item is not None} if isinstance(value, dict) else value


def _is_shallow(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return True
    items = value.values() if isinstance(value, dict) else value
    return levels > 0 and all(_is_shallow(item, levels - 1) for item in items)

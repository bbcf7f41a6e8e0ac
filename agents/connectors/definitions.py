"""Validates and normalises the definition of a tool, prompt, resource or resource template that a server lists.

Clients and providers reject a whole list for one bad item, so without this a mistake in one connector would cost a seat
all its tools.
"""

from enum import StrEnum
from typing import Any, Literal

import orjson
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from agents.connectors import names
from agents.tools.base import Json
from vault import store

MAX_NAME_LENGTH = 256
MAX_URI_LENGTH = 2048
MAX_BYTES = 256 * 1024
MAX_DEPTH = 64


class Kind(StrEnum):
    TOOL = "tool"
    PROMPT = "prompt"
    RESOURCE = "resource"
    TEMPLATE = "template"

    @property
    def key(self) -> str:
        """The part of a definition by which a request names it."""
        return {Kind.RESOURCE: "uri", Kind.TEMPLATE: "uriTemplate"}.get(self, "name")

    def entry_name(self, subject: str) -> str:
        """The name under which it is stored and trusted."""
        return subject if self is Kind.TOOL else f"{self}:{subject}"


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


class _Named(_Part):
    name: str
    title: str = ""
    description: str = ""


class _Item(_Named):
    icons: list[_Icon] = []
    meta: Json = Field({}, alias="_meta")


class _Tool(_Item):
    name: str = Field(min_length=1, max_length=MAX_NAME_LENGTH)
    inputSchema: _Arguments
    outputSchema: Json = {}
    annotations: _Hints = _Hints()


class _PromptArgument(_Named):
    required: bool = False


class _Prompt(_Item):
    name: str = Field(min_length=1, max_length=MAX_NAME_LENGTH)
    arguments: list[_PromptArgument] = []


class _Audience(_Part):
    audience: list[Literal["user", "assistant"]] = []
    priority: float = Field(default=0, ge=0, le=1)


class _Readable(_Item):
    mimeType: str = ""
    annotations: _Audience = _Audience()


class _Resource(_Readable):
    uri: str = Field(pattern=r"^[A-Za-z][A-Za-z0-9+.-]*:", max_length=MAX_URI_LENGTH)


class _Template(_Readable):
    uriTemplate: str = Field(min_length=1, max_length=MAX_URI_LENGTH)


_MODELS: dict[Kind, type[_Item]] = {
    Kind.TOOL: _Tool,
    Kind.PROMPT: _Prompt,
    Kind.RESOURCE: _Resource,
    Kind.TEMPLATE: _Template,
}


def of(item: object, kind: Kind = Kind.TOOL) -> Json | None:
    """None if it is not usable."""
    if not (isinstance(item, dict) and _is_shallow(item, MAX_DEPTH) and len(orjson.dumps(item)) <= MAX_BYTES):
        return None
    # Servers write null for what they mean to leave out, and omit the type that arguments always have.
    definition = _without_nulls(item)
    for part in definition.keys() & {"inputSchema", "outputSchema", "annotations"}:
        definition[part] = _without_nulls(definition[part])
    if isinstance(definition.get("inputSchema"), dict):
        definition["inputSchema"].setdefault("type", "object")
    if kind is Kind.PROMPT and isinstance(definition.get("arguments"), list):
        definition["arguments"] = list(map(_without_nulls, definition["arguments"]))
    try:
        _MODELS[kind].model_validate(definition)
    except ValidationError:
        return None
    if kind in (Kind.RESOURCE, Kind.TEMPLATE):
        # These follow the contents, and would have a resource held after every edit.
        definition.pop("size", None)
        definition.get("annotations", {}).pop("lastModified", None)
    name = kind.entry_name(definition[kind.key])
    usable = name.isprintable() and name not in names.RESERVED and store.redactor().text(name) == name
    return definition if usable else None


def _without_nulls(value: Any) -> Any:
    return {key: item for key, item in value.items() if item is not None} if isinstance(value, dict) else value


def _is_shallow(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return True
    items = value.values() if isinstance(value, dict) else value
    return levels > 0 and all(_is_shallow(item, levels - 1) for item in items)

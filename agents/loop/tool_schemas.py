"""Rewrites a tool's argument schema so that every provider takes it.

A provider refuses the whole request for one schema that it dislikes. What cannot stay in the schema is put in words,
and the gate still checks each call against the original.
"""

import functools
import hashlib
import re
from typing import Any

import orjson

from agents.tools.base import Json

MAX_NAME_LENGTH = 64
DIALECT = "https://json-schema.org/draft/2020-12/schema"

_NOT_AT_THE_TOP = ("oneOf", "anyOf", "allOf", "not", "enum")
_NOT_IN_A_NAME = re.compile(r"[^a-zA-Z0-9_.-]")


def portable(definition: Json) -> Json:
    """The result is shared, and must not be changed."""
    return _portable(orjson.dumps(definition))


def real_names(definition: Json) -> dict[str, str]:
    """The arguments that a model knows by another name, each under that name."""
    names = definition["inputSchema"].get("properties", ())
    return {_safe_name(name): name for name in names if _safe_name(name) != name}


@functools.lru_cache(maxsize=2048)
def _portable(serialised: bytes) -> Json:
    import jsonschema_rs

    definition = orjson.loads(serialised)
    schema: Json = {"properties": {}} | definition["inputSchema"]
    schema.pop("$schema", None)
    if jsonschema_rs.meta.is_valid(schema | {"$schema": DIALECT}):
        in_words = {keyword: schema.pop(keyword) for keyword in _NOT_AT_THE_TOP if keyword in schema}
    else:
        # Anthropic takes no older dialect, in which a tuple, for one, is written differently.
        in_words, schema = schema, {"type": "object", "properties": {name: {} for name in schema["properties"]}}
    schema["properties"] = {_safe_name(name): each for name, each in schema["properties"].items()}
    if "required" in schema:
        schema["required"] = list(map(_safe_name, schema["required"]))
    notes = [f"The arguments must also fit this schema: {orjson.dumps(in_words).decode()}"] if in_words else []
    notes += [f"The argument {safe} stands for {real}." for safe, real in real_names(definition).items()]
    description = "\n\n".join([definition.get("description", ""), *notes])
    return {"name": definition["name"], "description": description, "inputSchema": _with_items(schema)}


def _safe_name(name: str) -> str:
    """Anthropic's pattern for the name of an argument. The hash keeps `a[b]` and `a(b)` apart."""
    if 0 < len(name) <= MAX_NAME_LENGTH and not _NOT_IN_A_NAME.search(name):
        return name
    return f"{_NOT_IN_A_NAME.sub('_', name)[: MAX_NAME_LENGTH - 6]}{hashlib.sha256(name.encode()).hexdigest()[:6]}"


def _with_items(schema: Any) -> Any:
    """OpenAI refuses an array that does not say what it holds."""
    if isinstance(schema, list):
        return list(map(_with_items, schema))
    if not isinstance(schema, dict):
        return schema
    kind = schema.get("type")
    is_array = kind == "array" or (isinstance(kind, list) and "array" in kind)
    return ({"items": {}} if is_array else {}) | {key: _with_items(value) for key, value in schema.items()}

"""What the real providers refuse, by their docs and their users' reports. The scripted model refuses the same."""

import re

import jsonschema_rs

TOOL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
ANTHROPIC_PROPERTY = re.compile(r"[a-zA-Z0-9_.-]{1,64}")
RESPONSES_ONLY = re.compile(r"(gpt-5(\.\d)?-(codex|pro)|o[13]-pro)\b")
OUTPUT_LIMITS = {"gpt-4-turbo": 4096, "claude-3-haiku-20240307": 4096}
DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def openai_chat(body):
    if RESPONSES_ONLY.match(body["model"]):
        yield "model", "This model is only supported in v1/responses and not in v1/chat/completions."
    yield from _openai_tools([tool["function"] for tool in body.get("tools", ())])
    asked, most = body.get("max_completion_tokens") or body.get("max_tokens") or 0, OUTPUT_LIMITS.get(body["model"])
    if most and asked > most:
        yield "max_tokens", f"max_tokens is too large: {asked}. This model supports at most {most} completion tokens."
    if body["model"] == "o3" and body.get("stream"):
        yield "stream", "Your organization must be verified to stream this model."


def openai_responses(body):
    return _openai_tools([tool for tool in body.get("tools", ()) if tool["type"] == "function"])


def anthropic(body):
    for tool in (tool for tool in body.get("tools", ()) if "input_schema" in tool):
        schema = tool["input_schema"]
        if not TOOL_NAME.fullmatch(tool["name"]):
            yield "tools", "name: String should match pattern"
        if not all(map(ANTHROPIC_PROPERTY.fullmatch, schema.get("properties", ()))):
            yield "tools", "input_schema.properties: Property keys should match pattern"
        if not jsonschema_rs.meta.is_valid(schema | DIALECT):
            yield "tools", "input_schema: JSON schema is invalid. It must match JSON Schema draft 2020-12"
        if schema.keys() & {"oneOf", "anyOf", "allOf"}:
            yield "tools", "input_schema does not support oneOf, allOf, or anyOf at the top level"
    asked, most = body.get("max_tokens", 0), OUTPUT_LIMITS.get(body["model"])
    if most and asked > most:
        yield "max_tokens", f"max_tokens: {asked} > {most}, which is the maximum allowed for {body['model']}"


def _openai_tools(functions):
    if len(functions) > 128:
        yield "tools", f"Invalid 'tools': array too long. Expected maximum length 128, but got {len(functions)}."
    for function in functions:
        schema = function.get("parameters") or {}
        if not TOOL_NAME.fullmatch(function["name"]):
            yield "tools", "Invalid 'tools[].function.name': string does not match pattern."
        if schema.keys() & {"oneOf", "anyOf", "allOf", "enum", "not"}:
            yield "tools", "schema must not have 'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top level."
        if any(each.get("type") == "array" and "items" not in each for each in _objects(schema)):
            yield "tools", f"Invalid schema for function '{function['name']}': array schema missing items."


def _objects(value):
    if isinstance(value, dict):
        yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _objects(inner)

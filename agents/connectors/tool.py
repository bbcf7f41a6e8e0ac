"""Wraps a connector's tool as a Seatwarden tool, so that the gate can judge and call it.

It is called only while the upstream's definition matches the one that the operator trusted.
"""

import json
from dataclasses import replace
from typing import Any

from agents import extras
from agents.connectors import catalog, link_registry, names
from agents.connectors.call import NO_SAMPLING, Call
from agents.connectors.catalog import Access, Entry, State
from agents.connectors.sandbox import named_paths, start
from agents.connectors.session import Session
from agents.connectors.transport import Headers, malformed
from agents.errors import Failed
from agents.mcp_protocol import SERVER_KEY, header_value
from agents.policy.touches import Effect, Kind, Touch
from agents.tools.base import Context, Json, Outcome, Resolution, Tool
from agents.tools.preview import Passage, Preview

MAX_FACT_LENGTH = 80
MAX_ERROR_LENGTH = 2000
STRUCTURED = "structuredContent"
_OF_REVISION = ("resultType", "ttlMs", "cacheScope")


class ConnectorTool(Tool[Any]):
    def __init__(self, entry: Entry) -> None:
        self.entry = entry
        self.name = names.full(entry.connector.name, entry.name)
        self.description = str(entry.definition.get("description") or "")
        self.read_only = entry.access is not Access.WRITE
        self.always_writes = not self.read_only
        self.lane = f"connector.{entry.connector.name}"

    def schema(self) -> Json:
        return dict(self.entry.definition["inputSchema"])

    def parse(self, args: Json) -> Json:
        # Any other tool is stopped by `resolve`, whatever its arguments.
        if self.entry.state is State.TRUSTED and not self.entry.fault:
            self.entry.schema.check(self.name, args)
        return args

    def resolve(self, args: Json, context: Context) -> Resolution:
        entry, connector = self.entry, self.entry.connector
        if entry.state is not State.TRUSTED:
            raise names.held(connector.name, entry.name)
        # An upstream's own hint is believed only where it makes the gate stricter.
        outward = entry.access is not Access.READ or catalog.hints_of(entry.definition).get("openWorldHint") is True
        effect = Effect.READ if self.read_only else Effect.SEND
        touch = Touch(self.name, Kind.TOOL, self.name, effect, scope=f"tool:{self.name}", outward=outward)
        if not self.read_only and (path := named_paths.run_outside(connector, args)):
            touch = replace(
                touch, scope="", always_ask=f"It names {path}, which is later run or obeyed outside the sandbox."
            )
        state = f"{connector.id} {connector.url} {entry.pin['digest']} {entry.access}"
        record = {"connector": connector.name, "definition": entry.pin["digest"], "arguments": list(args)}
        preview = preview_of(f"call {entry.name} on {connector.name}", args)
        return Resolution((touch,), preview, state, record, self._unusable())

    def act(self, args: Json, resolution: Resolution, context: Context) -> Outcome:
        entry, connector = self.entry, self.entry.connector
        call = Call(connector, entry.name, context)

        def send(session: Session) -> Json:
            return session.call(
                "tools/call", {"name": entry.name, "arguments": args}, self._mirrored(args), call.begin()
            )

        result = _result(link_registry.of(connector).call(entry.name, entry.pin["digest"], send, context.cancelled))
        if call.wanted_sampling and result.get("isError") and NO_SAMPLING not in _text_of(result):
            result["content"].append({"type": "text", "text": NO_SAMPLING})
        if result.get("isError") and connector.needs and (advice := start.advice_on(_text_of(result))):
            result["content"].append({"type": "text", "text": advice})
        error = context.redactor.text(_text_of(result))[:MAX_ERROR_LENGTH] if result.get("isError") else ""
        return Outcome(result, {"parts": len(result["content"])}, f"the connector {connector.name}", error)

    def _unusable(self) -> Failed | None:
        if not self.entry.fault:
            return None
        code = "bad_schema" if self.entry.schema.fault else "needs_tasks"
        # A schema's fault may quote the server, and this error does not taint.
        cause = "Its argument schema cannot be checked." if self.entry.schema.fault else self.entry.fault
        return Failed(code, f"{self.name} cannot be called. {cause} Tell the operator.")

    def _mirrored(self, args: Json) -> Headers:
        """The parts of a call that the newest revision repeats in headers."""
        named = {"Mcp-Name": header_value(self.entry.name)}
        if not self.entry.schema.has_header_arguments:
            return named
        # Few tools come this far, and the SDK is slow to import.
        extras.OAUTH.require()
        from mcp.shared import inbound

        schema = self.schema()
        places = {} if inbound.find_invalid_x_mcp_header(schema) else inbound.x_mcp_header_map(schema)
        return named | inbound.mcp_param_headers(places, args)


def preview_of(summary: str, args: Json) -> Preview:
    shown = [Passage(name, _spelled(value)) for name, value in args.items()]
    return Preview(
        summary,
        facts=tuple(passage for passage in shown if _is_short(passage)),
        passages=tuple(passage for passage in shown if not _is_short(passage)),
    )


def result_in(answer: Json) -> Json:
    """The result as sent, less what belongs to the upstream's revision."""
    # Some servers send null for what they have nothing to put in, which strict clients refuse.
    sent = answer.get("result", {}).items()
    result = {key: value for key, value in sent if (value is not None or key == STRUCTURED) and key not in _OF_REVISION}
    if isinstance(meta := result.get("_meta"), dict):
        meta.pop(SERVER_KEY, None)
    if not meta:
        result.pop("_meta", None)
    return result


def _result(answer: Json) -> Json:
    """A protocol error becomes a tool's."""
    if error := answer.get("error"):
        return _failure(str(error.get("message"))) | {"_meta": {"seatwarden/error": error}}
    result: Json = {"content": []} | result_in(answer)
    if not isinstance(result["content"], list) or not all(isinstance(part, dict) for part in result["content"]):
        raise malformed()
    return result


def _failure(text: str) -> Json:
    return {"content": [{"type": "text", "text": text}], "isError": True}


def _text_of(result: Json) -> str:
    texts = (part.get("text") for part in result["content"])
    return "\n".join(text for text in texts if isinstance(text, str)) or "The tool reported an error."


def _spelled(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)


def _is_short(passage: Passage) -> bool:
    return len(passage.text) <= MAX_FACT_LENGTH and "\n" not in passage.text

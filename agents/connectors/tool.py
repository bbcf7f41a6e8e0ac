"""Wraps a connector's tool as a Seatwarden tool, so that the gate can judge and call it.

It is called only while the upstream's definition matches the one that the operator trusted.
"""

import json
from typing import Any

from agents import extras
from agents.confine.egress.deadline import Deadline
from agents.connectors import catalog, link_registry, names
from agents.connectors.catalog import Access, Entry, State
from agents.connectors.session import Session
from agents.connectors.transport import Headers, malformed
from agents.errors import Failed
from agents.mcp_protocol import SERVER_KEY
from agents.policy.touches import Effect, Kind, Touch
from agents.tools.base import Context, Json, Outcome, Resolution, Tool
from agents.tools.preview import Passage, Preview

MAX_FACT_LENGTH = 80
MAX_ERROR_LENGTH = 2000
STRUCTURED = "structuredContent"
NEEDS_INPUT = "The tool asked for more input, which cannot be given through the console."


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
        if self.entry.state is State.TRUSTED and not self.entry.schema.fault:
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
        state = f"{connector.id} {connector.url} {entry.pin['digest']} {entry.access}"
        record = {"connector": connector.name, "definition": entry.pin["digest"], "arguments": list(args)}
        return Resolution((touch,), self._preview(args), state, record, self._unusable())

    def act(self, args: Json, resolution: Resolution, context: Context) -> Outcome:
        entry, connector = self.entry, self.entry.connector

        def report(progress: Json) -> None:
            context.progress(context.redactor.text(_progress_line(progress)))

        def send(session: Session) -> Json:
            deadline = Deadline(connector.timeout_seconds, context.cancelled)
            return session.call(entry.name, args, self._mirrored(args), deadline, report)

        result = _result(link_registry.of(connector).call(entry.name, entry.pin["digest"], send, context.cancelled))
        error = context.redactor.text(_text_of(result))[:MAX_ERROR_LENGTH] if result.get("isError") else ""
        return Outcome(result, {"parts": len(result["content"])}, f"the connector {connector.name}", error)

    def _unusable(self) -> Failed | None:
        if not self.entry.schema.fault:
            return None
        return Failed("bad_schema", f"The argument schema of {self.name} cannot be checked. Tell the operator.")

    def _preview(self, args: Json) -> Preview:
        shown = [Passage(name, _spelled(value)) for name, value in args.items()]
        return Preview(
            f"call {self.entry.name} on {self.entry.connector.name}",
            facts=tuple(passage for passage in shown if _is_short(passage)),
            passages=tuple(passage for passage in shown if not _is_short(passage)),
        )

    def _mirrored(self, args: Json) -> Headers:
        """The parts of a call that the newest revision repeats in headers."""
        name = self.entry.name
        if name.isascii() and " " not in name and "=" not in name and not self.entry.schema.has_header_arguments:
            return {"Mcp-Name": name}
        # Few tools come this far, and the SDK is slow to import.
        extras.OAUTH.require()
        from mcp.shared import inbound

        schema = self.schema()
        places = {} if inbound.find_invalid_x_mcp_header(schema) else inbound.x_mcp_header_map(schema)
        return {"Mcp-Name": inbound.encode_header_value(name)} | inbound.mcp_param_headers(places, args)


def _result(answer: Json) -> Json:
    """The tool's result as sent, less what belongs to the upstream's revision. A protocol error becomes a tool's."""
    if error := answer.get("error"):
        return _failure(str(error.get("message"))) | {"_meta": {"seatwarden/error": error}}
    result: Json = answer.get("result", {})
    if result.pop("resultType", "complete") != "complete":
        return _failure(NEEDS_INPUT)
    # Some servers send null for what they have nothing to put in, which strict clients refuse.
    result = {"content": []} | {key: value for key, value in result.items() if value is not None or key == STRUCTURED}
    if not isinstance(result["content"], list) or not all(isinstance(part, dict) for part in result["content"]):
        raise malformed()
    if isinstance(meta := result.get("_meta"), dict):
        meta.pop(SERVER_KEY, None)
    if not meta:
        result.pop("_meta", None)
    return result


def _failure(text: str) -> Json:
    return {"content": [{"type": "text", "text": text}], "isError": True}


def _text_of(result: Json) -> str:
    texts = (part.get("text") for part in result["content"])
    return "\n".join(text for text in texts if isinstance(text, str)) or "The tool reported an error."


def _progress_line(progress: Json) -> str:
    amount = "/".join(
        f"{progress[key]:.15g}" for key in ("progress", "total") if isinstance(progress.get(key), int | float)
    )
    return f"{amount} {progress.get('message') or ''}".strip() + "\n"


def _spelled(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)


def _is_short(passage: Passage) -> bool:
    return len(passage.text) <= MAX_FACT_LENGTH and "\n" not in passage.text

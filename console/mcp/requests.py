"""Parses and validates one MCP message from a client.

No state is kept between messages, so a restart ends no session. Up to revision 2025-11-25 a client opens with
`initialize`. From 2026-07-28 each request names its revision in `_meta`, and headers repeat parts of the body for
proxies.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass

import orjson

from agents import extras
from agents.errors import Invalid
from agents.mcp_protocol import (
    CAPABILITIES_KEY,
    HANDSHAKE_REVISIONS,
    REVISION_KEY,
    STATELESS_REVISION,
    Code,
    Method,
    header_value,
)
from console.mcp import rpc
from console.mcp.rpc import Fault, Id, Json
from console.web import bodies
from console.web.problems import HttpProblem

REVISIONS = (STATELESS_REVISION, *HANDSHAKE_REVISIONS)

REVISION_HEADER = "mcp-protocol-version"
# Given only to clients that send no revision header. It starts with their revision, and nothing is kept for it.
SESSION_HEADER = "mcp-session-id"
# The parameter that each of these methods repeats in `Mcp-Name`.
_NAMED_BY = {"tools/call": "name", Method.GET_PROMPT: "name", Method.READ: "uri"}


@dataclass(frozen=True)
class Request:
    # None for a notification.
    id: Id | None
    method: str
    params: Json
    stateless: bool
    # As the headers name it, if they do.
    revision: str = ""

    @property
    def progress_token(self) -> Id | None:
        token = self.params.get("_meta", {}).get("progressToken")
        return token if rpc.is_id(token) else None

    @property
    def conversation(self) -> str:
        """Codex names its conversation here as it does to its hooks, so both can share a run."""
        name = self.params.get("_meta", {}).get("sessionId")
        return name if isinstance(name, str) else ""

    @property
    def call_id(self) -> str:
        """The id by which Claude Code or Codex named this call to its hook."""
        meta = self.params.get("_meta", {})
        return str(meta.get("claudecode/toolUseId") or meta.get("callId") or "")


def read(body: bytes, headers: Mapping[str, str]) -> Request:
    message = decode(body)
    if not isinstance(message, dict) or message.get("jsonrpc") != "2.0" or not isinstance(message.get("method"), str):
        raise Fault(Code.INVALID_REQUEST, 'Send one JSON-RPC request: an object with "jsonrpc": "2.0" and a method.')
    if "id" in message and not rpc.is_id(message["id"]):
        raise Fault(Code.INVALID_REQUEST, "id: use a string or an integer.")
    params = {} if message.get("params") is None else message["params"]
    if not isinstance(params, dict) or not isinstance(params.get("_meta", {}), dict):
        raise Fault(Code.INVALID_PARAMS, "params and params._meta must be objects.")
    announced = headers.get(REVISION_HEADER)
    stateless = announced == STATELESS_REVISION or REVISION_KEY in params.get("_meta", ())
    revision = announced or headers.get(SESSION_HEADER, "").partition(".")[0]
    request = Request(message.get("id"), message["method"], params, stateless, revision)
    if stateless and request.id is not None:
        _check_envelope(request, headers)
    elif announced and announced not in REVISIONS and request.method != "initialize":
        raise _unsupported(announced)
    return request


def id_in(body: bytes) -> Id | None:
    """The id under which to answer a message that `read` refused, so that its sender is not left waiting."""
    try:
        found = json.loads(body)["id"]
        orjson.dumps(found)
    except (ValueError, RecursionError, LookupError, TypeError):
        return None
    return found if rpc.is_id(found) else None


def check_mirrored_arguments(schema: Json, arguments: Json, headers: Mapping[str, str]) -> None:
    """A schema can ask that arguments be repeated in headers, which must then agree with them."""
    if headers.get(REVISION_HEADER) == STATELESS_REVISION and b"x-mcp-header" in orjson.dumps(schema):
        # Importing any of the SDK imports all of it, and few tools ask for this.
        extras.OAUTH.require()
        from mcp.shared.inbound import validate_mcp_param_headers

        if rejection := validate_mcp_param_headers(schema, arguments, headers):
            raise Fault(Code.HEADER_MISMATCH, rejection.message)


def decode(body: bytes) -> object:
    try:
        return bodies.parse(body)
    except HttpProblem as problem:
        raise Fault(Code.PARSE_ERROR, problem.message) from None
    except Invalid as problem:
        if problem.message.startswith("params.arguments."):
            raise rpc.CallFault(problem.message) from None
        raise Fault(Code.INVALID_PARAMS, problem.message) from None


def _check_envelope(request: Request, headers: Mapping[str, str]) -> None:
    meta = request.params.get("_meta", {})
    revision = meta.get(REVISION_KEY)
    if not isinstance(revision, str) or not isinstance(meta.get(CAPABILITIES_KEY), dict):
        raise Fault(Code.INVALID_PARAMS, f"params._meta must hold {REVISION_KEY} and {CAPABILITIES_KEY}.")
    mirrored = {REVISION_HEADER: revision, "mcp-method": request.method}
    if key := _NAMED_BY.get(request.method):
        named = request.params.get(key, "")
        mirrored["mcp-name"] = header_value(named) if isinstance(named, str) else named
    for name, value in mirrored.items():
        # A client that sends no revision header, as the bridge does, need send none of the others.
        if headers.get(name, None if REVISION_HEADER in headers else value) != value:
            raise Fault(Code.HEADER_MISMATCH, f"The {name} header must repeat what the body says.")
    if revision != STATELESS_REVISION:
        raise _unsupported(revision)


def _unsupported(revision: str) -> Fault:
    data = {"supported": REVISIONS, "requested": revision}
    return Fault(Code.UNSUPPORTED_REVISION, f"Unsupported protocol version. Use {', '.join(REVISIONS)}.", data=data)

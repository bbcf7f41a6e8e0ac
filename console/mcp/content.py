"""Serves connectors' prompts and resources: lists those that are trusted, and submits each request for one to the gate.

These requests have no way to tell a model of an error, so whatever does not succeed is a JSON-RPC error.
"""

from typing import Any, Literal

from pydantic import BaseModel

from agents import ids
from agents.connectors import content, names
from agents.connectors.catalog import Entry, State
from agents.connectors.content_lists import LISTS
from agents.connectors.content_tool import NO_COMPLETION
from agents.connectors.definitions import Kind
from agents.core.principal import Principal
from agents.errors import NotFound, Problem, TooMany
from agents.gate import admission, visible_tools
from agents.mcp_protocol import Code, Method
from agents.models import Action, Seat
from agents.policy.decisions import Verdict
from agents.states import Status
from console.mcp import rpc
from console.mcp.requests import Request
from console.mcp.rpc import Fault, Json
from console.web import bodies

KINDS = {method: kind for kind, (_, method, _) in LISTS.items()}
JUDGED = frozenset({Method.READ, Method.SUBSCRIBE, Method.GET_PROMPT, Method.COMPLETE})


class UriParams(BaseModel):
    uri: str


class _PromptParams(BaseModel):
    name: str
    arguments: dict[str, str] | None = None


class _Reference(BaseModel):
    type: Literal["ref/prompt", "ref/resource"]
    name: str = ""
    uri: str = ""


class _Argument(BaseModel):
    name: str
    value: str


class _Known(BaseModel):
    arguments: dict[str, str] | None = None


class _CompletionParams(BaseModel):
    ref: _Reference
    argument: _Argument
    context: _Known | None = None


def listing(seat: Seat, kind: Kind) -> Json:
    return {LISTS[kind][2]: content.listed(visible_tools.content(seat, kind), seat.name, kind)}


def submit(request: Request, principal: Principal, action_id: str) -> Action | Json:
    """The request's action, or its result if it needs none."""
    try:
        call = call_of(request.method, request.params, principal.seat.name, action_id)
        # A client asks for completions at every key, and no card is raised for those.
        if request.method == Method.COMPLETE and admission.check(principal, call).decision.verdict != Verdict.ALLOW:
            return NO_COMPLETION
        return admission.submit(principal, call)
    except NotFound as problem:
        code = Code.INVALID_PARAMS if request.stateless else Code.RESOURCE_NOT_FOUND
        raise Fault(code, problem.message, status=200, data={"uri": request.params.get("uri")}) from None
    except Problem as problem:
        code = Code.INTERNAL_ERROR if isinstance(problem, TooMany) else Code.INVALID_PARAMS
        raise Fault(code, problem.message, status=200) from None


def call_of(method: str, params: Json, seat: str, action_id: str = "") -> admission.Call:
    args: dict[str, Any]
    if method == Method.GET_PROMPT:
        asked = bodies.validate(_PromptParams, params)
        entry = content.prompt(seat, asked.name)
        args = {"name": entry.subject, "arguments": asked.arguments or {}}
    elif method == Method.COMPLETE:
        entry, args = _completion(bodies.validate(_CompletionParams, params), seat)
    else:
        entry, uri = content.route(seat, bodies.validate(UriParams, params).uri)
        args = {"uri": uri}
    return admission.Call(names.full(entry.connector.name, method), args, action_id=action_id or ids.new())


def outcome(action: Action, request: Request) -> Json:
    """The action as the request's result. Raises `Fault` unless it succeeded."""
    if action.status == Status.SUCCEEDED and action.result is not None:
        return dict(action.result) | (rpc.UNCACHED if request.stateless and request.method == Method.READ else {})
    data = {rpc.ACTION_KEY: {"id": action.id, "status": action.status}}
    if action.error:
        said = f"{action.status.capitalize()}: {action.error['message']}"
    elif action.pending:
        said = f"This waits for the operator's approval. {action.decision['reason']} Send it again for the outcome."
    else:
        said = f"It is {action.status}, and has no result to give. Send it again."
    match action.result:
        case {"error": {"code": Code.RESOURCE_NOT_FOUND | Code.INVALID_PARAMS as sent}}:
            code = Code.INVALID_PARAMS if request.stateless else Code(sent)
            data |= {"uri": request.params["uri"]} if request.method == Method.READ else {}
        case _:
            code = Code.INTERNAL_ERROR
    raise Fault(code, said, status=200, data=data)


def is_trusted(seat: str, uri: str) -> bool:
    try:
        return content.route(seat, uri)[0].state is State.TRUSTED
    except Problem:
        return False


def _completion(asked: _CompletionParams, seat: str) -> tuple[Entry, Json]:
    if asked.ref.type == "ref/prompt":
        entry = content.prompt(seat, asked.ref.name)
        target = {"of": "prompt", "name": entry.subject}
    else:
        entry, uri = content.route(seat, asked.ref.uri)
        target = {"of": "resource", "name": uri}
    known = (asked.context and asked.context.arguments) or {}
    return entry, target | {"argument": asked.argument.name, "value": asked.argument.value, "arguments": known}

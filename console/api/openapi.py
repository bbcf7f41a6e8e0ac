"""Completes the OpenAPI document with the routes that are served outside django-ninja, and the error responses."""

from typing import Any

from pydantic import BaseModel

from console.hosts.protocol import HookIn, HookOut
from console.web.problems import CONTENT_TYPE
from console.web.schemas import ActionIn, ProblemOut, Wait

_PROBLEM = {"description": "A problem", "content": {CONTENT_TYPE: {"schema": ProblemOut.model_json_schema()}}}
_ACTION = {
    "description": "The action, whatever its status",
    "content": {"application/json": {"schema": {"$ref": "#/components/schemas/ActionOut"}}},
}


def completed(document: dict[str, Any]) -> dict[str, Any]:
    paths = document["paths"]
    paths["/api/v1/actions"]["post"] = _operation(
        "submit_action",
        "Take an action, as a seat",
        parameters=[
            _text("Idempotency-Key", "header", "A repeat with the same key gets the same action."),
            _text("Seatwarden-Run", "header", "Names the run. Without it, the seat's standing run."),
        ],
        requestBody={"required": True, "content": {"application/json": {"schema": ActionIn.model_json_schema()}}},
    )
    wait = {"name": "wait", "in": "query", "schema": Wait.model_json_schema()["properties"]["wait"]}
    action_id = _text("action_id", "path", "The action's id.") | {"required": True}
    paths["/api/v1/actions/{action_id}"] = {
        "get": _operation(
            "read_action", "Read or wait for an action, as its seat or the operator", parameters=[action_id, wait]
        )
    }
    paths["/api/v1/hooks"] = {
        "post": _operation(
            "consult_hook",
            "Judge a host's call, or report its outcome, as a seat",
            tags=["hooks"],
            parameters=[_text("Seatwarden-Run", "header", "The host's id for the conversation.")],
            requestBody={"required": True, "content": _component(document, HookIn)},
            responses={200: {"description": "The hook's next step", "content": _component(document, HookOut)}},
        )
    }
    for path in paths.values():
        for operation in path.values():
            operation["responses"] |= {"4XX": _PROBLEM, "503": _PROBLEM}
    return document


def _operation(name: str, summary: str, **parts: object) -> dict[str, Any]:
    common = {"tags": ["actions"], "security": [{"Bearer": []}], "responses": {200: _ACTION}}
    return {"operationId": name, "summary": summary, **common, **parts}


def _component(document: dict[str, Any], shape: type[BaseModel]) -> dict[str, Any]:
    schema = shape.model_json_schema(ref_template="#/components/schemas/{model}")
    document["components"]["schemas"] |= schema.pop("$defs", {})
    return {"application/json": {"schema": schema}}


def _text(name: str, place: str, description: str) -> dict[str, Any]:
    return {"name": name, "in": place, "description": description, "schema": {"type": "string"}}

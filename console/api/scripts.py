"""The REST routes for code mode: a seat's switch, and the calls of a script."""

from django.http import HttpRequest
from ninja import Router
from pydantic import BaseModel, Field

from agents.core import actions, seats
from agents.scripts import calls, options
from console.web.schemas import Json, Page, RequestBody

router = Router()


class CodeModeIn(RequestBody):
    enabled: bool = Field(description="Whether the seat has the tool `code.run`.")


class CodeModeOut(BaseModel):
    enabled: bool


class ScriptCallOut(BaseModel):
    id: str
    tool: str
    summary: str
    status: str


@router.get("/seats/{name}/code-mode", response=CodeModeOut)
def read_code_mode(request: HttpRequest, name: str) -> Json:
    """Whether a seat can run scripts."""
    return {"enabled": options.is_on(seats.get(name))}


@router.put("/seats/{name}/code-mode", response=CodeModeOut)
def set_code_mode(request: HttpRequest, name: str, body: CodeModeIn) -> Json:
    """Switch code mode on or off. Switching it off stops the seat's scripts."""
    options.switch(seats.get(name), body.enabled)
    return {"enabled": body.enabled}


@router.get("/actions/{action_id}/calls", response=Page[ScriptCallOut])
def list_script_calls(request: HttpRequest, action_id: str) -> Json:
    """The calls that a script has made so far, in order."""
    return {"items": list(map(calls.entry, calls.of(actions.get(action_id)))), "next": None}

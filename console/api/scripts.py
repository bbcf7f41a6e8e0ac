"""The REST route for the calls of a script."""

from django.http import HttpRequest
from ninja import Router
from pydantic import BaseModel

from agents.core import actions
from agents.scripts import calls
from console.web.schemas import Json, Page

router = Router()


class ScriptCallOut(BaseModel):
    id: str
    tool: str
    summary: str
    status: str


@router.get("/actions/{action_id}/calls", response=Page[ScriptCallOut])
def list_script_calls(request: HttpRequest, action_id: str) -> Json:
    """The calls that a script has made so far, in order."""
    return {"items": list(map(calls.entry, calls.of(actions.get(action_id)))), "next": None}

"""The operator's REST routes for listing, previewing, undoing, cancelling and settling actions.

The routes for submitting an action and waiting for one are in `console.api.action_calls`.
"""

from typing import Literal

from django.http import HttpRequest
from ninja import Router
from pydantic import Field

from agents.core import actions, seats
from agents.gate import undo
from agents.models import Action
from agents.states import Status
from agents.tools.preview import Preview
from console.web.schemas import ActionOut, Json, Page, RequestBody, action_reply, page

router = Router()


class SettleIn(RequestBody):
    status: Literal["succeeded", "failed"]
    note: str = Field("", max_length=2000)


@router.get("/actions", response=Page[ActionOut])
def list_actions(
    request: HttpRequest, seat: str = "", run: str = "", status: Status | None = None, cursor: str = ""
) -> Json:
    """Newest first."""
    filters = {"seat": seat and seats.get(seat), "run": run, "status": status}
    found = Action.objects.filter(**{name: value for name, value in filters.items() if value})
    return page(found.select_related("seat").defer("exact_args", "args", "touches"), "-id", cursor, action_reply)


@router.get("/actions/{action_id}/preview", response=Preview)
def read_preview(request: HttpRequest, action_id: str) -> Json:
    """What its card shows, or would have: diffs, a command, a request."""
    return dict(actions.get(action_id).preview)


@router.post("/actions/{action_id}/undo", response=ActionOut)
def undo_action(request: HttpRequest, action_id: str) -> Json:
    return action_reply(undo.undo_action(action_id))


@router.post("/actions/{action_id}/cancel", response=ActionOut)
def cancel_action(request: HttpRequest, action_id: str) -> Json:
    """One that is running is asked to stop, and ends a moment later."""
    return action_reply(actions.cancel(action_id))


@router.post("/actions/{action_id}/settle", response=ActionOut)
def settle_action(request: HttpRequest, action_id: str, body: SettleIn) -> Json:
    """Record what really became of an action that ended `unknown`."""
    return action_reply(actions.settle(action_id, body.status == "succeeded", body.note))

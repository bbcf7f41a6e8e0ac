"""The approval queue."""

from datetime import datetime
from typing import Literal

from django.http import HttpRequest
from ninja import Router
from pydantic import BaseModel, Field

from agents import approvals, readiness, seats, secret_requests
from agents.approvals import Answer, Scope
from agents.models import Action
from agents.tools.preview import Preview
from console.api.shapes import ActionOut, DecisionOut, In, Json, Page, action_reply, page

router = Router()


class CardOut(BaseModel):
    id: str
    seat: str
    run: str
    tool: str
    args: Json
    advised: bool = Field(description="A host carries it out, so its arguments cannot be edited.")
    digest: str
    preview: Preview
    decision: DecisionOut
    taint: str = Field(description="Where the run's outside content came from, if it has any.")
    grants: list[str] = Field(description="What scope `run` would grant. Empty if it is not on offer.")
    needs_value: bool = Field(description="It asks for a secret, so approving it takes a `value`.")
    created: datetime
    expires: datetime


class AnswerIn(In):
    decision: Literal["approve", "deny"]
    digest: str
    scope: Scope = Scope.ONCE
    note: str | None = Field(None, max_length=2000, description="The agent receives it.")
    args: Json | None = Field(None, description="Arguments to use instead. They go through policy again.")
    rule: str | None = Field(None, description="With scope `rule`: the TOML to save instead of the draft.")
    value: str | None = Field(None, description="The secret that the card asks for. It goes to the vault.")


class RuleOut(BaseModel):
    toml: str


def card_reply(action: Action) -> Json:
    fields = ("id", "tool", "args", "advised", "digest", "preview", "decision", "taint", "created", "expires")
    named = {"seat": action.seat.name, "run": action.run_id, "grants": approvals.grantable(action)}
    return {field: getattr(action, field) for field in fields} | named | {"needs_value": readiness.lacks_secret(action)}


@router.get("/approvals", response=Page[CardOut])
def list_approvals(request: HttpRequest, seat: str = "", cursor: str = "") -> Json:
    """Oldest first."""
    pending = approvals.pending().defer("exact_args", "touches", "result")
    return page(pending.filter(seat=seats.get(seat)) if seat else pending, "id", cursor, card_reply)


@router.get("/approvals/{action_id}", response=CardOut)
def read_approval(request: HttpRequest, action_id: str) -> Json:
    return card_reply(approvals.get(action_id))


@router.get("/approvals/{action_id}/rule", response=RuleOut)
def draft_rule(request: HttpRequest, action_id: str) -> Json:
    """The rules that scope `rule` would save."""
    return {"toml": approvals.draft_rule(action_id)}


@router.post("/approvals/{action_id}", response=ActionOut)
def answer(request: HttpRequest, action_id: str, body: AnswerIn) -> Json:
    given = Answer(body.digest, body.note or "", body.scope, body.args, body.rule)
    if body.decision == "deny":
        return action_reply(approvals.deny(action_id, given))
    if body.value is None:
        return action_reply(approvals.approve(action_id, given))
    return action_reply(secret_requests.give(action_id, given, body.value))

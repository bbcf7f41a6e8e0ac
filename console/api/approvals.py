"""The approval queue."""

from datetime import datetime
from typing import Literal

from django.http import HttpRequest
from ninja import Router
from pydantic import BaseModel, Field

from agents import approvals, seats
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
    digest: str
    preview: Preview
    decision: DecisionOut
    taint: str = Field(description="Where the run's outside content came from, if it has any.")
    grants: list[str] = Field(description="What scope `run` would grant. Empty if it is not on offer.")
    created: datetime
    expires: datetime


class AnswerIn(In):
    decision: Literal["approve", "deny"]
    digest: str
    scope: Scope = Scope.ONCE
    note: str | None = Field(None, max_length=2000, description="The agent receives it.")
    args: Json | None = Field(None, description="Arguments to use instead. They go through policy again.")
    rule: str | None = Field(None, description="With scope `rule`: the TOML to save instead of the draft.")


class RuleOut(BaseModel):
    toml: str


def card_reply(action: Action) -> Json:
    fields = ("id", "tool", "args", "digest", "preview", "decision", "taint", "created", "expires")
    named = {"seat": action.seat.name, "run": action.run_id, "grants": approvals.grantable(action)}
    return {field: getattr(action, field) for field in fields} | named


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
    give = approvals.approve if body.decision == "approve" else approvals.deny
    return action_reply(give(action_id, Answer(body.digest, body.note or "", body.scope, body.args, body.rule)))

"""The request and response schemas, and the pagination, that several routes share."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any, Generic, Literal, TypeVar

from django.db.models import Model, QuerySet
from pydantic import BaseModel, ConfigDict, Field

from agents.models import Action
from agents.policy.decisions import Verdict
from agents.states import Status, Undo
from audit.items import iso

PAGE_SIZE = 100

Json = dict[str, Any]
Seconds = Annotated[float, Field(ge=0, le=60, description="How long to wait for a final status.")]
T = TypeVar("T")
M = TypeVar("M", bound=Model)


class RequestBody(BaseModel):
    """A request's body. A field that is not known is a mistake to report, never one to ignore."""

    model_config = ConfigDict(extra="forbid")


class ActionIn(RequestBody):
    tool: str
    args: Json = {}
    wait: Seconds = 25


class Wait(BaseModel):
    wait: Seconds = 0


class ProblemOut(BaseModel):
    type: str
    title: str
    status: int
    code: str
    detail: str


class DecisionOut(BaseModel):
    verdict: Verdict
    rule: str
    reason: str


class ApprovalOut(BaseModel):
    decision: Literal["approve", "deny"]
    note: str
    args: Json | None = Field(description="The arguments that were used, if the operator edited them.")


class ErrorOut(BaseModel):
    code: str
    message: str


class ActionOut(BaseModel):
    id: str
    seat: str
    run: str
    tool: str
    summary: str
    mode: Literal["executed", "advised", "observed"]
    status: Status
    decision: DecisionOut
    approval: ApprovalOut | None
    result: Json | None
    error: ErrorOut | None
    undo: Undo
    dropped: bool = Field(description="Its result is null because it was dropped to make room for newer ones.")
    created: datetime


class Page(BaseModel, Generic[T]):
    items: list[T]
    next: str | None = Field(description="The `cursor` that continues the list.")


def action_reply(action: Action) -> Json:
    """An `ActionOut`. It is built as plain data, since every step of every agent ends here."""
    decision = action.decision
    return {
        "id": action.id,
        "seat": action.seat.name,
        "run": action.run_id,
        "tool": action.tool,
        "summary": action.summary,
        "mode": action.mode,
        "status": action.status,
        "decision": {"verdict": decision["verdict"], "rule": decision["rule"], "reason": decision["reason"]},
        "approval": action.approval,
        "result": action.result,
        "error": action.error,
        "undo": action.undo,
        "dropped": action.dropped,
        "created": iso(action.created),
    }


def page(rows: QuerySet[M], order: str, cursor: object, reply: Callable[[M], object], size: int = PAGE_SIZE) -> Json:
    """One page by keyset. `order` is a unique field, after a minus for descending."""
    field = order.removeprefix("-")
    if cursor:
        rows = rows.filter(**{f"{field}__{'gt' if field == order else 'lt'}": cursor})
    found = list(rows.order_by(order)[: size + 1])
    more = len(found) > size
    return {
        "items": [reply(row) for row in found[:size]],
        "next": str(getattr(found[size - 1], field)) if more else None,
    }

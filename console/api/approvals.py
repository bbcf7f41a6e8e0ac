"""The REST routes for listing and answering pending approvals."""

import functools
from datetime import datetime
from typing import Literal

from django.http import HttpRequest
from ninja import Router
from pydantic import BaseModel, Field, NonNegativeInt

from agents.core import seats
from agents.gate import approvals, obstacles, question_cards, secret_answers
from agents.gate.approvals import Answer, ProposedRule, Scope
from agents.gate.covered_cards import Release, RunQueue
from agents.gate.intent import MAX_PENDING
from agents.gate.obstacles import Obstacle
from agents.models import Action, Run
from agents.tools.preview import FileChange, Preview, file_page
from console.web.schemas import ActionOut, DecisionOut, Json, Page, RequestBody, action_reply, page

router = Router()


class CardOut(BaseModel):
    id: str
    seat: str
    run: str
    run_label: str = Field(description="The run's name, or the end of it if that is a host's id for a conversation.")
    tool: str
    args: Json
    advised: bool = Field(description="A host carries it out, so its arguments cannot be edited.")
    digest: str
    preview: Preview
    decision: DecisionOut
    taint: str = Field(description="Where the run's outside content came from, if it has any.")
    grants: list[str] = Field(description="What scope `run` would grant. Empty if it is not on offer.")
    release_count: int = Field(description="How many other waiting cards scope `run` would cover.")
    needs_value: bool = Field(description="It asks for a secret, so approving it takes a `value`.")
    created: datetime
    expires: datetime


class ListedCardOut(CardOut):
    more_files: int = Field(description="How many files of a large card the list leaves out. A warning says so too.")


class WholeCardOut(CardOut):
    releases: list[Release] = Field(description="The other waiting cards that scope `run` would cover.")


class ObstacleOut(BaseModel):
    obstacle: Obstacle | None = Field(description="It is `lasting` if nothing that you do can make the card work.")


class AnswerIn(RequestBody):
    decision: Literal["approve", "deny"]
    digest: str
    scope: Scope = Scope.ONCE
    note: str | None = Field(None, max_length=2000, description="The agent receives it.")
    args: Json | None = Field(
        None, description="Arguments to use instead, which policy judges again; or the answers to a server's form."
    )
    rule: str | None = Field(None, description="With scope `rule`: the TOML to save instead of the proposed rule.")
    value: str | None = Field(None, description="The secret that the card asks for. It goes to the vault.")
    release: dict[str, str] = Field(
        {},
        max_length=MAX_PENDING,
        description="With scope `run` or `rule`: other waiting cards to release if it covers them, as id: digest.",
    )


def card_reply(action: Action, release_count: int) -> Json:
    fields = ("id", "tool", "args", "advised", "digest", "preview", "decision", "taint", "created", "expires")
    named = {"seat": action.seat.name, "run": action.run_id, "run_label": action.run.label}
    found = {
        "grants": approvals.grantable(action),
        "needs_value": approvals.lacks_secret(action),
        "release_count": release_count,
    }
    return {field: getattr(action, field) for field in fields} | named | found


def _first_files(action: Action) -> Json:
    preview, first = action.preview, file_page(action.preview["files"])
    if first.remaining:
        # A client that knows nothing of `more_files` still shows the warnings.
        warning = (
            f"Only {first.end:,} of its {len(preview['files']):,} files are shown here. "
            f"See them all with `seatwarden approvals show {action.id}`."
        )
        preview = preview | {"files": first.files, "warnings": [*preview["warnings"], warning]}
    return {"preview": preview, "more_files": first.remaining}


@router.get("/approvals", response=Page[ListedCardOut])
def list_approvals(request: HttpRequest, seat: str = "", cursor: str = "") -> Json:
    """Oldest first. A large card has only its first files here."""
    pending = approvals.pending().defer("exact_args", "touches", "result").select_related("run")
    queue_of = functools.cache(lambda run_id: RunQueue(Run(id=run_id), pending))

    def reply(action: Action) -> Json:
        return card_reply(action, len(queue_of(action.run_id).covered_by(action.id))) | _first_files(action)

    return page(pending.filter(seat=seats.get(seat)) if seat else pending, "id", cursor, reply)


@router.get("/approvals/{action_id}", response=WholeCardOut)
def read_approval(request: HttpRequest, action_id: str) -> Json:
    action = approvals.get(action_id)
    releases = approvals.released_by_grant(action)
    return card_reply(action, len(releases)) | {"releases": releases}


@router.get("/approvals/{action_id}/files", response=Page[FileChange])
def list_files(request: HttpRequest, action_id: str, digest: str, cursor: NonNegativeInt = 0) -> Json:
    """The files of the card with this digest, page by page."""
    found = file_page(approvals.get(action_id, digest).preview["files"], cursor)
    return {"items": found.files, "next": str(found.end) if found.remaining else None}


@router.get("/approvals/{action_id}/rule", response=ProposedRule)
def propose_rule(request: HttpRequest, action_id: str) -> ProposedRule:
    """The rules that scope `rule` would save, and the other waiting cards that they cover."""
    return approvals.propose_rule(action_id)


@router.get("/approvals/{action_id}/obstacle", response=ObstacleOut)
def find_obstacle(request: HttpRequest, action_id: str) -> Json:
    """Why approving the card could not work just now, if that is so."""
    return {"obstacle": obstacles.of(approvals.get(action_id).id)}


@router.post("/approvals/{action_id}", response=ActionOut)
def answer(request: HttpRequest, action_id: str, body: AnswerIn) -> Json:
    given = Answer(body.digest, body.note or "", body.scope, body.args, body.rule, body.release)
    if body.decision == "deny":
        return action_reply(approvals.deny(action_id, given))
    if question_cards.is_question(action_id):
        return action_reply(question_cards.give(action_id, given))
    if body.value is None:
        return action_reply(approvals.approve(action_id, given))
    return action_reply(secret_answers.give(action_id, given, body.value))

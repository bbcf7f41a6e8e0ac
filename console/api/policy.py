"""The REST routes for reading, saving, checking and replaying policy, and for suggested rules."""

from dataclasses import replace
from datetime import datetime
from typing import Annotated

from django.http import HttpRequest
from ninja import Query, Router
from pydantic import BaseModel, Field

from agents.core import policy_versions, principal, seats
from agents.gate import admission, policy_edits, trials
from agents.models import PolicyVersion
from agents.policy import unbound
from agents.reports import replay
from console.web.schemas import DecisionOut, Json, Page, RequestBody, page

router = Router()

Version = Annotated[int, Field(ge=0, lt=2**31)]


class PolicyIn(RequestBody):
    toml: str
    based_on: Version | None = Field(None, description="Refuse if this is no longer the version in force.")


class PolicyOut(BaseModel):
    version: int
    toml: str
    created: datetime


class NotedOut(PolicyOut):
    note: str = Field(description="Names the rules on command text, which do not bind a launched agent.")


class ReviewedOut(NotedOut):
    flaws: list[str] = Field(description="Rules that do not do what they say, by line. Such a text is not saved again.")


class DiffOut(BaseModel):
    diff: str = Field(description="The hunks of a unified diff.")


class ReplayIn(RequestBody):
    toml: str
    last: int = Field(replay.RECENT, ge=1, lt=2**31, description="How many of the newest actions to judge again.")


class CheckOut(DecisionOut):
    note: str | None = Field(None, description="For a command: that a launched agent is not bound by this.")
    not_yet_known: str | None = Field(None, description="What the verdict leaves out, such as a command's changes.")
    rehearsable: bool | None = Field(None, description="Whether `rehearse` would find that out.")
    rehearsal: Json | None = Field(None, description="The rehearsed command's result. Nothing of it was applied.")


class CheckIn(RequestBody):
    seat: str
    tool: str
    args: Json = {}
    run: str = Field("", description="The name of a run, whose grants and taint then count.")
    toml: str | None = Field(None, description="A text to judge by, in place of the policy in force. It is not saved.")
    rehearse: bool = Field(False, description="Run an offline command over a copy, and judge its changes too.")


def policy_reply(policy: PolicyVersion) -> Json:
    return {name: getattr(policy, name) for name in PolicyOut.model_fields}


def noted_reply(policy: PolicyVersion) -> Json:
    return policy_reply(policy) | {"note": unbound.note_on(policy_versions.compiled(policy.version).rules)}


@router.get("/policy", response=ReviewedOut)
def read_policy(request: HttpRequest, version: Query[Version | None] = None) -> Json:
    policy = policy_versions.current() if version is None else policy_versions.get(version)
    return noted_reply(policy) | {"flaws": policy_edits.flaws(policy)}


@router.put("/policy", response=NotedOut)
def save_policy(request: HttpRequest, body: PolicyIn) -> Json:
    return noted_reply(policy_edits.save(body.toml, body.based_on))


@router.get("/policy/versions", response=Page[PolicyOut])
def list_versions(request: HttpRequest, cursor: Query[Version | None] = None) -> Json:
    """Newest first."""
    return page(PolicyVersion.objects.all(), "-version", cursor, policy_reply)


@router.get("/policy/diff", response=DiffOut)
def read_diff(request: HttpRequest, version: Query[Version | None] = None) -> Json:
    """What a version changed; by default, the one in force."""
    return {"diff": policy_versions.changes_in(policy_versions.current().version if version is None else version)}


@router.post("/policy/replay", response=replay.Replay)
def replay_policy(request: HttpRequest, body: ReplayIn) -> replay.Replay:
    """Which past actions this text would have decided otherwise than the policy in force. Nothing is saved."""
    return replay.try_policy(body.toml, body.last)


@router.get("/policy/suggestions", response=Page[replay.Suggestion])
def list_suggestions(request: HttpRequest) -> Json:
    """Narrow rules for what the operator keeps approving. None applies until it is saved as part of the policy."""
    return {"items": replay.suggest(), "next": None}


@router.post("/policy/check", response=CheckOut, exclude_none=True)
def check_policy(request: HttpRequest, body: CheckIn) -> Json:
    """What the gate would decide. Nothing runs and nothing is recorded, unless `rehearse` asks for it."""
    proposed = None if body.toml is None else policy_edits.check(body.toml)
    caller = replace(principal.of_seat(seats.get(body.seat), body.run), proposed=proposed)
    trial = trials.try_call(caller, admission.Call(body.tool, body.args), rehearse=body.rehearse)
    return dict(trial.evaluated.decision_columns()["decision"]) | {
        "note": unbound.NOTE if unbound.is_command_tool(body.tool) else None,
        "not_yet_known": trial.not_yet_known or None,
        "rehearsable": trial.rehearsable or None,
        "rehearsal": trial.rehearsal,
    }

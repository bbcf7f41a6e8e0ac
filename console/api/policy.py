"""Policy: its versions, and trying it."""

from datetime import datetime
from typing import Annotated

from django.http import HttpRequest
from ninja import Query, Router
from pydantic import BaseModel, Field

from agents import gate, policies, seats, standing
from agents.models import PolicyVersion
from console.api.shapes import DecisionOut, In, Json, Page, page

router = Router()

Version = Annotated[int, Field(ge=0, lt=2**31)]


class PolicyIn(In):
    toml: str
    based_on: Version | None = Field(None, description="Refuse if this is no longer the version in force.")


class PolicyOut(BaseModel):
    version: int
    toml: str
    created: datetime


class CheckIn(In):
    seat: str
    tool: str
    args: Json = {}
    run: str = Field("", description="The name of a run, whose grants and taint then count.")


def policy_reply(policy: PolicyVersion) -> Json:
    return {name: getattr(policy, name) for name in PolicyOut.model_fields}


@router.get("/policy", response=PolicyOut)
def read_policy(request: HttpRequest, version: Query[Version | None] = None) -> Json:
    return policy_reply(policies.current() if version is None else policies.get(version))


@router.put("/policy", response=PolicyOut)
def save_policy(request: HttpRequest, body: PolicyIn) -> Json:
    return policy_reply(policies.save(body.toml, body.based_on))


@router.get("/policy/versions", response=Page[PolicyOut])
def list_versions(request: HttpRequest, cursor: Query[Version] = 0) -> Json:
    """Newest first."""
    return page(PolicyVersion.objects.all(), "-version", cursor, policy_reply)


@router.post("/policy/check", response=DecisionOut)
def check_policy(request: HttpRequest, body: CheckIn) -> Json:
    """What the gate would decide. Nothing runs, and nothing is recorded."""
    ruling = gate.check(standing.of_seat(seats.get(body.seat), body.run), gate.Call(body.tool, body.args))
    return dict(ruling.decision_columns()["decision"])

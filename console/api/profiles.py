"""The REST routes for a seat's profile, which holds the settings of its built-in runs, and for spending by seat."""

from typing import Annotated

from django.http import HttpRequest
from ninja import Query, Router
from pydantic import BaseModel, Field

from agents.core import seats
from agents.crews import instructions, profiles, spending
from agents.crews.limits import DAY_BUDGET, RUN_BUDGET, Budget
from agents.crews.spending import SeatSpend
from console.web.schemas import Json, Page, RequestBody

router = Router()


class ProfileIn(RequestBody):
    """What is left out stays as it is."""

    model: str = Field("", description="As provider/model.")
    instructions: str = Field("", max_length=instructions.MAX_CHARACTERS)
    skills: list[str] = []
    delegates: list[str] = Field([], description="The other seats on which its runs may start children.")
    run_budget: Budget = Budget()
    day_budget: Budget = Budget()
    outside_actions: int = Field(0, ge=0, lt=2**31, description="A day's actions for outside agents. 0 is no limit.")


class GuideOut(BaseModel):
    text: str
    digest: str
    flagged: list[str]
    trusted: bool


class ProfileOut(BaseModel):
    seat: str
    model: str
    instructions: str
    skills: list[str]
    available_skills: list[str]
    delegates: list[str]
    run_budget: Budget
    day_budget: Budget
    outside_actions: int
    guide: GuideOut | None = Field(description="The workspace's AGENTS.md.")


class InstructionsTrustIn(RequestBody):
    digest: str = Field(description="The guide's. An empty one withdraws the trust.")


def profile_reply(name: str) -> Json:
    seat = seats.get(name)
    profile, guide = profiles.of(seat), instructions.guide(seat)
    return {field: getattr(profile, field) for field in ("model", "instructions", "skills", "delegates")} | {
        "seat": name,
        "available_skills": instructions.skills(),
        "run_budget": RUN_BUDGET | profile.run_budget,
        "day_budget": DAY_BUDGET | profile.day_budget,
        "outside_actions": seat.outside_actions,
        "guide": guide and vars(guide) | {"digest": guide.digest, "trusted": guide.digest == profile.trusted_digest},
    }


def change(name: str, body: ProfileIn) -> None:
    profiles.change(name, **{field: getattr(body, field) for field in body.model_fields_set})


@router.get("/seats/{name}/profile", response=ProfileOut)
def read_profile(request: HttpRequest, name: str) -> Json:
    return profile_reply(name)


@router.patch("/seats/{name}/profile", response=ProfileOut)
def change_profile(request: HttpRequest, name: str, body: ProfileIn) -> Json:
    change(name, body)
    return profile_reply(name)


@router.post("/seats/{name}/profile/trust", response=ProfileOut)
def trust_guide(request: HttpRequest, name: str, body: InstructionsTrustIn) -> Json:
    """Let runs use the workspace's AGENTS.md for as long as it stays as it is."""
    profiles.trust(name, body.digest)
    return profile_reply(name)


@router.get("/spend", response=Page[SeatSpend])
def list_spend(request: HttpRequest, days: Annotated[int, Query(ge=1, le=366)] = 14) -> Json:
    """By seat, dearest first. Days are UTC's."""
    return {"items": spending.by_seat(days), "next": None}

"""The REST routes for seats, their tools and their grants."""

from datetime import datetime
from pathlib import Path

from django.conf import settings
from django.http import HttpRequest
from ninja import Router, Status
from pydantic import BaseModel, Field

from agents.confine import workspaces
from agents.confine.sandbox import discovery
from agents.core import grants, installation, seats
from agents.gate import registry
from agents.models import DEFAULT_APPROVAL_SECONDS, Grant, Seat
from agents.personal.kinds import PersonalKind
from agents.policy.decisions import Preset
from agents.reports import activity
from agents.reports.activity import Activity, SeatState, Tally
from agents.states import SeatStatus
from console.web.schemas import Json, Page, RequestBody, page

router = Router()

MAX_APPROVAL_SECONDS = 7 * 24 * 3600


class SeatChoices(RequestBody):
    """In a change, what is left out stays as it is."""

    workspace: str | None = Field(None, description="An absolute path. With none, a private scratch folder.")
    runner: str | None = Field(None, max_length=64, description="A runner, whose root is then the workspace.")
    preset: Preset = Preset.ASK
    approval_seconds: int = Field(DEFAULT_APPROVAL_SECONDS, ge=1, le=MAX_APPROVAL_SECONDS)
    private_hosts: list[str] = Field([], max_length=100, description="Exact host:port exceptions to the network floor.")
    toolchains: list[str] = Field([], max_length=100, description="Folders that commands may read.")
    variables: dict[str, str] = Field({}, max_length=100, description="Plain variables for commands.")
    memory: bool = Field(False, description="Whether its agent can propose and search notes.")
    code_mode: bool = Field(False, description="Whether it has `code.run`. Switching it off stops its scripts.")
    mask: list[PersonalKind] = Field([], max_length=20, description="The personal data to keep from its models.")


class SeatIn(SeatChoices):
    name: str


class SeatOut(BaseModel):
    name: str
    status: SeatStatus
    workspace: str
    runner: str
    preset: Preset
    approval_seconds: int
    private_hosts: list[str]
    toolchains: list[str]
    variables: dict[str, str]
    memory: bool
    code_mode: bool
    mask: list[PersonalKind]
    host: str = Field(description="The connected host that sits here, if one does. Only then are the next three set.")
    mode: str
    machine: str
    repository: str
    created: datetime


class ActivityOut(BaseModel):
    state: SeatState
    pending: int
    doing: str | None = Field(description="What it waits for, or else what it is doing, or else what it did last.")
    hour: Tally
    steps: list[Tally] = Field(description="The last hour in even steps, oldest first.")
    prompts_per_100: int | None = Field(description="Of the last day's actions.")


class ListedSeatOut(SeatOut):
    activity: ActivityOut


class TokenOut(SeatOut):
    token: str = Field(description="Shown this once.")


class GrantOut(BaseModel):
    id: str
    seat: str
    run: str
    source: str
    scope: str
    expires: datetime


class ToolOut(BaseModel):
    name: str
    description: str
    arguments: Json


def seat_reply(seat: Seat, stopped: bool | None = None) -> Json:
    reply = {name: getattr(seat, name) for name in SeatOut.model_fields} | {"workspace": seat.place}
    if seat.status == SeatStatus.ACTIVE and (installation.current().stopped if stopped is None else stopped):
        reply["status"] = SeatStatus.PAUSED
    return reply


def activity_reply(measured: Activity) -> Json:
    return {name: getattr(measured, name) for name in ActivityOut.model_fields}


def grant_reply(grant: Grant) -> Json:
    named = {"seat": grant.run.seat.name, "run": grant.run_id}
    return {name: getattr(grant, name) for name in ("id", "source", "scope", "expires")} | named


@router.get("/seats", response=Page[ListedSeatOut])
def list_seats(request: HttpRequest, retired: bool = False, cursor: str = "") -> Json:
    stopped = installation.current().stopped
    found = page(seats.listed(retired), "name", cursor, lambda seat: seat)
    items = [
        seat_reply(each.seat, stopped) | {"activity": activity_reply(each)} for each in activity.of(found["items"])
    ]
    return found | {"items": items}


@router.post("/seats", response={201: TokenOut})
def create_seat(request: HttpRequest, body: SeatIn) -> Status[Json]:
    seat, token = seats.create(**body.model_dump(mode="json"))
    return Status(201, seat_reply(seat) | {"token": token})


@router.get("/seats/{name}", response=SeatOut)
def read_seat(request: HttpRequest, name: str) -> Json:
    return seat_reply(seats.get(name))


@router.patch("/seats/{name}", response=SeatOut)
def change_seat(request: HttpRequest, name: str, body: SeatChoices) -> Json:
    return seat_reply(seats.change(name, **body.model_dump(mode="json", exclude_unset=True)))


@router.post("/seats/{name}/pause", response=SeatOut)
def pause_seat(request: HttpRequest, name: str) -> Json:
    return seat_reply(seats.pause(name))


@router.post("/seats/{name}/resume", response=SeatOut)
def resume_seat(request: HttpRequest, name: str) -> Json:
    return seat_reply(seats.resume(name))


@router.post("/seats/{name}/retire", response=SeatOut)
def retire_seat(request: HttpRequest, name: str) -> Json:
    return seat_reply(seats.retire(name))


@router.post("/seats/{name}/rotate", response=TokenOut)
def rotate_seat_token(request: HttpRequest, name: str) -> Json:
    return {"token": seats.rotate_token(name)} | seat_reply(seats.get(name))


@router.get("/toolchains", response=Page[str])
def find_toolchains(request: HttpRequest, workspace: str, programs: str = "", search_path: str = "") -> Json:
    """The installations and caches that commands in a workspace seem to need.

    `programs` names more of them, with commas between. `search_path` stands in for the PATH of the console.
    """
    found = discovery.discover(_searched(workspace), filter(None, programs.split(",")), search_path)
    return {"items": found, "next": None}


def _searched(workspace: str) -> Path:
    """A scratch folder lies in the data folder, where no workspace may be chosen."""
    scratch = (seat.workspace for seat in seats.listed() if str(seat.workspace) == workspace)
    return next(scratch, None) or workspaces.check(workspace, settings.HOME)


@router.get("/grants", response=Page[GrantOut])
def list_grants(request: HttpRequest, seat: str = "", cursor: str = "") -> Json:
    active = grants.active()
    return page(active.filter(run__seat=seats.get(seat)) if seat else active, "id", cursor, grant_reply)


@router.delete("/grants/{grant_id}", response={204: None})
def revoke_grant(request: HttpRequest, grant_id: str) -> Status[None]:
    grants.revoke(grant_id)
    return Status(204, None)


@router.get("/seats/{name}/tools", response=Page[ToolOut])
def list_tools(request: HttpRequest, name: str) -> Json:
    tools = registry.tools(seats.get(name))
    items = [{"name": tool.name, "description": tool.description, "arguments": tool.schema()} for tool in tools]
    return {"items": items, "next": None}

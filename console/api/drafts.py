"""The REST routes for listing drafts and managing their lives."""

from datetime import datetime

from django.http import HttpRequest
from ninja import Router
from pydantic import BaseModel, Field

from agents.core import seats
from agents.drafts import lifecycle, live, options, previews
from agents.drafts.models import Draft, DraftStatus
from agents.launch import home_changes
from agents.models import Seat
from console.web.schemas import Json, Page, RequestBody, page
from vault.hostnames import MAX_PORT

router = Router()

MIB = 1 << 20
MAX_MIB = 1 << 30
MAX_PROCESSES = 1 << 20


class DraftOut(BaseModel):
    id: str
    seat: str
    run: str | None = Field(description="The id of the latest run that worked in it.")
    run_name: str
    status: DraftStatus
    workspace: str
    title: str
    summary: str
    submitted: datetime | None
    size: int = Field(description="In bytes, as last measured, without the dependencies that drafts share.")
    created: datetime
    closed: datetime | None = Field(description="When it landed or was discarded.")


def draft_reply(draft: Draft) -> Json:
    named = {"seat": draft.seat.name, "run": draft.run_id}
    return {name: getattr(draft, name) for name in DraftOut.model_fields if name not in named} | named


@router.get("/drafts", response=Page[DraftOut])
def list_drafts(request: HttpRequest, cursor: str = "", status: DraftStatus | None = None) -> Json:
    drafts = lifecycle.listed()
    return page(drafts.filter(status=status.value) if status else drafts, "-id", cursor, draft_reply)


class PreviewIn(RequestBody):
    port: int = Field(ge=1, le=MAX_PORT)


class PreviewOut(BaseModel):
    url: str
    warning: str


class DraftProcessOut(BaseModel):
    process: str
    command: str
    running: bool


class DraftActivityOut(BaseModel):
    live: bool = Field(description="Whether it has a sandbox now. An idle draft holds no process or mount.")
    frozen: bool = Field(description="Its processes wait for the end of a pause.")
    processes: int
    ports: list[int] = Field(description="Those on which a server listens inside it.")
    started: list[DraftProcessOut] = Field(description="The commands of `shell.start`.")
    previews: dict[int, str] = Field(description="The URL of each port that has a preview.")


class DraftOptionsIn(RequestBody):
    memory_mib: int | None = Field(None, ge=16, le=MAX_MIB, description="For all of a draft's processes together.")
    disk_mib: int | None = Field(None, ge=1, le=MAX_MIB, description="For its files, with its home folder and /tmp.")
    processes: int | None = Field(None, ge=8, le=MAX_PROCESSES)
    let_in: list[str] | None = Field(None, description="Env settings whose real values new drafts get.")


class DraftOptionsOut(BaseModel):
    memory_mib: int
    disk_mib: int
    processes: int
    let_in: list[str]


def activity_reply(draft: Draft) -> Json:
    running = live.find(draft.id) or live.LiveDraft(draft)
    started = list(running.background.values())
    return {
        "live": bool(running.running),
        "frozen": running.frozen,
        "processes": len(running.processes()),
        "ports": running.ports(),
        "started": [{"process": each.id, "command": each.line, "running": each.running} for each in started],
        "previews": previews.of(draft.id),
    }


def options_reply(seat: Seat) -> Json:
    limits = options.limits_of(seat)
    sizes = {"memory_mib": limits.memory // MIB, "disk_mib": limits.written // MIB}
    return sizes | {"processes": limits.processes, "let_in": options.of(seat).let_in}


@router.get("/drafts/{draft_id}/activity", response=DraftActivityOut)
def read_draft_activity(request: HttpRequest, draft_id: str) -> Json:
    return activity_reply(lifecycle.get(draft_id))


@router.post("/drafts/{draft_id}/discard", response=DraftOut)
def discard_draft(request: HttpRequest, draft_id: str) -> Json:
    home_changes.discard(draft := lifecycle.get(draft_id))
    return draft_reply(draft)


@router.post("/drafts/{draft_id}/restore", response=DraftOut)
def restore_draft(request: HttpRequest, draft_id: str) -> Json:
    home_changes.restore(draft := lifecycle.get(draft_id))
    return draft_reply(draft)


@router.post("/drafts/{draft_id}/previews", response=PreviewOut)
def open_draft_preview(request: HttpRequest, draft_id: str, body: PreviewIn) -> Json:
    return {"url": previews.open_preview(lifecycle.get(draft_id), body.port), "warning": previews.WARNING}


@router.get("/seats/{name}/draft-options", response=DraftOptionsOut)
def read_draft_options(request: HttpRequest, name: str) -> Json:
    return options_reply(seats.get(name))


@router.patch("/seats/{name}/draft-options", response=DraftOptionsOut)
def change_draft_options(request: HttpRequest, name: str, body: DraftOptionsIn) -> Json:
    limits = {
        "memory": body.memory_mib and body.memory_mib * MIB,
        "written": body.disk_mib and body.disk_mib * MIB,
        "processes": body.processes,
    }
    options.change(seat := seats.get(name), {limit: value for limit, value in limits.items() if value}, body.let_in)
    return options_reply(seat)

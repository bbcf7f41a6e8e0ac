"""Runs."""

from datetime import datetime

from django.http import HttpRequest
from ninja import Router
from pydantic import BaseModel

from agents import runs, seats, undo
from agents.models import Run
from console.api.shapes import ActionOut, Json, Page, action_reply, page

router = Router()


class RunOut(BaseModel):
    id: str
    seat: str
    name: str
    taint: str
    started: datetime
    ended: datetime | None


def run_reply(run: Run) -> Json:
    return {name: getattr(run, name) for name in RunOut.model_fields} | {"seat": run.seat.name}


@router.get("/runs", response=Page[RunOut])
def list_runs(request: HttpRequest, seat: str = "", cursor: str = "") -> Json:
    """Newest first."""
    found = seats.get(seat).runs.all() if seat else Run.objects.select_related("seat")
    return page(found, "-id", cursor, run_reply)


@router.get("/runs/{run_id}", response=RunOut)
def read_run(request: HttpRequest, run_id: str) -> Json:
    return run_reply(runs.get(run_id))


@router.post("/runs/{run_id}/end", response=RunOut)
def end_run(request: HttpRequest, run_id: str) -> Json:
    """Its grants end, and what it has unfinished is cancelled."""
    runs.end(runs.get(run_id))
    return run_reply(runs.get(run_id))


@router.post("/runs/{run_id}/undo", response=Page[ActionOut])
def undo_run(request: HttpRequest, run_id: str) -> Json:
    return {"items": [action_reply(action) for action in undo.undo_run(run_id)], "next": None}

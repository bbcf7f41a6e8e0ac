"""The REST routes for listing, creating, changing, pausing and removing schedules."""

from datetime import datetime

from django.http import HttpRequest
from ninja import Router, Status
from pydantic import BaseModel, Field

from agents.core import seats
from agents.crews import schedules
from agents.crews.models import Schedule
from console.web.schemas import Json, Page, RequestBody, page

router = Router()


class ScheduleIn(RequestBody):
    seat: str
    task: str
    cron: str = Field(description="Minute, hour, day, month and weekday.")
    timezone: str = "UTC"
    model: str | None = Field(None, description="By default, the seat's at the time.")


class ScheduleChanges(RequestBody):
    """What is left out stays as it is."""

    task: str | None = None
    cron: str | None = None
    timezone: str | None = None
    model: str | None = Field(None, description="An empty one stands for the seat's.")
    paused: bool | None = None


class ScheduleOut(BaseModel):
    id: str
    seat: str
    task: str
    cron: str
    timezone: str
    model: str
    due: datetime | None = Field(description="Null while it is paused.")
    last_run: str | None
    skipped: str = Field(description="Why its last time passed without a run.")


def schedule_reply(schedule: Schedule) -> Json:
    named = {"seat": schedule.seat.name, "last_run": schedule.last_run_id}
    return {name: getattr(schedule, name) for name in ScheduleOut.model_fields} | named


def create(body: ScheduleIn) -> Schedule:
    return schedules.create(seats.get(body.seat), body.task, body.cron, body.timezone, body.model or "")


@router.get("/schedules", response=Page[ScheduleOut])
def list_schedules(request: HttpRequest, cursor: str = "") -> Json:
    return page(schedules.listed(), "id", cursor, schedule_reply)


@router.post("/schedules", response={201: ScheduleOut})
def create_schedule(request: HttpRequest, body: ScheduleIn) -> Status[Json]:
    return Status(201, schedule_reply(create(body)))


@router.patch("/schedules/{schedule_id}", response=ScheduleOut)
def change_schedule(request: HttpRequest, schedule_id: str, body: ScheduleChanges) -> Json:
    schedule = schedules.change(schedule_id, **body.model_dump(exclude_none=True, exclude={"paused"}))
    return schedule_reply(schedule if body.paused is None else schedules.set_paused(schedule_id, body.paused))


@router.delete("/schedules/{schedule_id}", response={204: None})
def remove_schedule(request: HttpRequest, schedule_id: str) -> Status[None]:
    schedules.remove(schedule_id)
    return Status(204, None)

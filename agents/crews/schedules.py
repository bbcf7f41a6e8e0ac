"""Manages cron schedules, and starts their built-in runs when they are due.

A schedule never starts a run while its previous one is open. Times missed during downtime lead to a single run.
"""

import functools
from datetime import datetime
from itertools import islice
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from django.db.models import QuerySet
from django.utils import timezone

from agents.core import pubsub
from agents.core.pubsub import Topic
from agents.crews import conversations
from agents.crews.conversations import Plan
from agents.crews.models import Schedule
from agents.errors import Invalid, NotFound, Problem
from agents.models import Seat
from agents.states import Actor, SeatStatus
from audit.events import EventName
from audit.transaction import transactional
from audit.writer import record

EDITABLE = ("task", "model", "cron", "timezone")
CRON_FIELDS = 5
MAX_CRON_CHARACTERS = 200


def listed() -> QuerySet[Schedule]:
    return Schedule.objects.exclude(seat__status=SeatStatus.RETIRED).select_related("seat", "last_run").order_by("id")


def get(schedule_id: str) -> Schedule:
    schedule = listed().filter(id=schedule_id).first()
    if schedule is None:
        raise NotFound("no_such_schedule", "There is no such schedule. List them with `schedule list`.")
    return schedule


@functools.cache
def zones() -> list[str]:
    return sorted(available_timezones())


def times(cron: str, zone: str, after: datetime, count: int = 1) -> list[datetime]:
    """Its next times. As with Debian's cron, a fixed time that a clock change skips or repeats comes once."""
    if zone not in zones():
        raise Invalid("bad_timezone", "timezone: name one as in Europe/Paris or UTC.")
    advice = "Write minute, hour, day, month and weekday, as in `0 9 * * 1-5`."
    if len(cron) > MAX_CRON_CHARACTERS or len(cron.split()) != CRON_FIELDS:
        raise Invalid("bad_cron", f"cron: it needs {CRON_FIELDS} fields. {advice}")
    try:
        coming = CronSim(cron, after.astimezone(ZoneInfo(zone)))
        # From within a repeated hour, a fixed time is given as its first occurrence, which is past.
        found = list(islice((time for time in coming if time.timestamp() > after.timestamp()), count))
    except CronSimError as error:
        raise Invalid("bad_cron", f"cron: {error}. {advice}") from None
    if not found:
        raise Invalid("bad_cron", "cron: that time never comes. Check the day and the month.")
    return found


def create(
    seat: Seat, task: str, cron: str, zone: str, model: str = "", actor: Actor = Actor.OPERATOR, taint: str = ""
) -> Schedule:
    (due,) = times(cron, zone, timezone.now())
    task = conversations.plan(seat, task, model).task
    schedule = Schedule(seat=seat, task=task, model=model, cron=cron, timezone=zone, taint=taint, due=due)
    return _save(schedule, EventName.SCHEDULE_CREATED, "create a schedule", actor)


def change(schedule_id: str, **choices: str) -> Schedule:
    """`choices` are any of task, model, cron and timezone."""
    schedule = get(schedule_id)
    task, model, cron, zone = (choices.get(name, getattr(schedule, name)) for name in EDITABLE)
    times(cron, zone, timezone.now())
    if (task, model) != (schedule.task, schedule.model):
        choices["task"] = conversations.plan_ahead(schedule.seat, task, model).task
    return _change(schedule_id, choices)


@transactional
def _change(schedule_id: str, choices: dict[str, str]) -> Schedule:
    schedule = get(schedule_id)
    changed = {name for name, value in choices.items() if value != getattr(schedule, name)}
    for name in changed:
        setattr(schedule, name, choices[name])
    if schedule.due and changed & {"cron", "timezone"}:
        schedule.due = _next_time(schedule)
    summary = f"change a schedule's {', '.join(sorted(changed))}"
    return _save(schedule, EventName.SCHEDULE_CHANGED, summary) if changed else schedule


@transactional
def set_paused(schedule_id: str, paused: bool) -> Schedule:
    schedule = get(schedule_id)
    schedule.due = None if paused else _next_time(schedule)
    return _save(schedule, EventName.SCHEDULE_CHANGED, "pause a schedule" if paused else "resume a schedule")


@transactional
def remove(schedule_id: str) -> None:
    schedule = get(schedule_id)
    _note(schedule, EventName.SCHEDULE_REMOVED, "remove a schedule", Actor.OPERATOR)
    schedule.delete()


@transactional
def skip_missed() -> None:
    """After a restore, when the times that look missed may have had their runs."""
    for schedule in listed().filter(due__lte=timezone.now()):
        schedule.due, schedule.skipped = _next_time(schedule), "The console was restored from a backup."
        schedule.save()


def start_due() -> None:
    for schedule in list(listed().filter(due__lte=timezone.now())):
        try:
            _fire(schedule, conversations.plan(schedule.seat, schedule.task, schedule.model))
        except Problem as problem:
            _fire(schedule, problem.message)


@transactional
def _fire(seen: Schedule, plan_or_obstacle: Plan | str) -> None:
    """The next time is stored in the same commit as the run, so a crash neither loses this time nor repeats it."""
    schedule = listed().filter(id=seen.id, due=seen.due).first()
    if schedule is None:
        return
    if schedule.last_run and not schedule.last_run.ended:
        plan_or_obstacle = "Its last run had not ended."
    schedule.due = _next_time(schedule)
    if isinstance(plan_or_obstacle, Plan):
        schedule.last_run = conversations.start(plan_or_obstacle, Actor.CONSOLE, taint=schedule.taint)
        schedule.skipped = ""
    elif schedule.skipped != plan_or_obstacle:
        schedule.skipped = plan_or_obstacle
        _note(schedule, EventName.SCHEDULE_SKIPPED, f"skip a scheduled run: {schedule.skipped}", Actor.CONSOLE)
    schedule.save()


def _next_time(schedule: Schedule) -> datetime:
    return times(schedule.cron, schedule.timezone, timezone.now())[0]


@transactional
def _save(schedule: Schedule, event: EventName, summary: str, actor: Actor = Actor.OPERATOR) -> Schedule:
    schedule.save()
    _note(schedule, event, summary, actor)
    return schedule


def _note(schedule: Schedule, event: EventName, summary: str, actor: Actor) -> None:
    payload = {"summary": summary, "schedule": schedule.id, "cron": schedule.cron, "timezone": schedule.timezone}
    record(event, actor=actor, seat=schedule.seat.name, payload=payload)
    pubsub.publish(Topic.RUNS)

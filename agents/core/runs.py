"""Starts, taints and ends runs. A run is a stretch of one seat's work, and it owns the grants and the taint mark."""

from datetime import timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from agents.core import actions, fast_queries, pubsub
from agents.core.pubsub import Topic
from agents.errors import Invalid, NotFound
from agents.models import Action, Run, Seat
from agents.queue import dispatch, in_flight
from agents.states import UNFINISHED, Actor
from agents.tools.base import Json
from audit.events import EventName
from audit.transaction import after_commit, transactional
from audit.writer import record
from vault import store

IDLE_LIMIT = timedelta(hours=1)
MAX_NAME_LENGTH = 200
BUILT_IN_PREFIX = "built-in "
LAUNCHED_PREFIX = "launched "


def get(run_id: str) -> Run:
    run = Run.objects.select_related("seat").filter(id=run_id).first()
    if run is None:
        raise NotFound("no_such_run", "There is no such run. See `seatwarden run list`.")
    return run


def is_launched(run: Run) -> bool:
    """Whether it is a whole program's, inside a draft. Its name holds its id, which no client knows beforehand."""
    return run.name.startswith(LAUNCHED_PREFIX) and run.name.endswith(f" {run.id}")


def crew(run_id: str) -> QuerySet[Run]:
    """The run and all below it. Delegation goes no deeper than this."""
    return Run.objects.filter(Q(id=run_id) | Q(parent=run_id) | Q(parent__in=Run.objects.filter(parent=run_id)))


def current(seat: Seat, name: str) -> Run:
    """The open run of that name, or the unsaved one that would start. A name that returns brings its taint."""
    last = seat.runs.filter(name=name).order_by("-id").first()
    if last and not last.ended:
        return last
    return Run(seat=seat, name=name, taint=last.taint if last else "")


@transactional
def start(seat: Seat, name: str) -> Run:
    if len(name) > MAX_NAME_LENGTH or not name.isprintable() or store.redactor().spans(name):
        raise Invalid(
            "bad_run", f"A run's name is at most {MAX_NAME_LENGTH} printable characters, and holds no secret."
        )
    if name.startswith(BUILT_IN_PREFIX):
        raise Invalid("bad_run", f"Names that begin with {BUILT_IN_PREFIX!r} are the console's own. Pick another.")
    run = current(seat, name)
    if run._state.adding:
        fast_queries.insert(run)
        _note(run, EventName.RUN_STARTED, Actor.SEAT, "start a run")
    return run


@transactional
def start_built_in(run: Run, actor: Actor, details: Json) -> None:
    run.built_in, run.name = True, BUILT_IN_PREFIX + run.id
    fast_queries.insert(run)
    _note(run, EventName.RUN_STARTED, actor, "start a run", parent=run.parent_id, read_only=run.read_only, **details)


@transactional
def start_launched(run: Run, program: str, details: Json) -> None:
    """It starts tainted, since what the program reads does not pass the gate."""
    run.name = f"{LAUNCHED_PREFIX}{program} {run.id}"
    fast_queries.insert(run)
    _note(run, EventName.RUN_STARTED, Actor.OPERATOR, f"launch {program}", **details)
    taint(run, "whatever its program reads")


@transactional
def taint(run: Run, source: str) -> None:
    """Mark the run. The first source stays, since it is the earliest point at which the agent could be misled."""
    source = store.redactor().text(source)
    if fast_queries.update(Run, {"id": run.id, "taint": ""}, {"taint": source}):
        _note(run, EventName.RUN_TAINTED, Actor.CONSOLE, f"take in content from {source}")


def pass_taint(action: Action, reader: str) -> None:
    """Mark the seat's run of that name before it is given a result that a marked run obtained."""
    source = Run.objects.values_list("taint", flat=True).get(id=action.run_id)
    if source and not current(action.seat, reader).taint:
        taint(start(action.seat, reader), source)


@transactional
def end(run: Run, actor: Actor = Actor.OPERATOR, **details: object) -> None:
    """End the run and all that it delegated."""
    # The standing run has no other name to go to, so the operator's word that it is over is what clears its taint.
    cleared = {"taint": ""} if actor == Actor.OPERATOR and not run.name else {}
    if Run.objects.filter(id=run.id, ended=None).update(ended=timezone.now(), **cleared):
        _note(run, EventName.RUN_ENDED, actor, "end a run", **details)
        actions.cancel_all(run.actions.all(), "The operator ended the run.")
        run.grants.all().delete()
        if run.built_in:
            _end_crew(run, actor)


def _end_crew(run: Run, actor: Actor) -> None:
    after_commit(lambda: in_flight.stop(run.id))
    for child in run.children.filter(ended=None).select_related("seat"):
        end(child, actor)
    if run.parent_id:
        dispatch.advance(run.parent_id)
    pubsub.publish(Topic.RUNS)


def end_idle() -> None:
    if _idle():
        _end_idle()


@transactional
def _end_idle() -> None:
    # Read again inside the transaction, in case an action has just arrived.
    for run in _idle():
        end(run, Actor.CONSOLE)


def _idle() -> list[Run]:
    since = timezone.now() - IDLE_LIMIT
    busy = Action.objects.filter(Q(status__in=UNFINISHED) | Q(updated__gt=since), run=OuterRef("id"))
    quiet = Run.objects.filter(~Exists(busy), ended=None, built_in=False, started__lt=since).select_related("seat")
    # A launched run lasts as long as its program.
    return [run for run in quiet if not is_launched(run)]


def _note(run: Run, event: EventName, actor: Actor, summary: str, **details: object) -> None:
    payload = {"summary": summary, "name": run.name, **details}
    record(event, actor=actor, seat=run.seat.name, run=run.id, payload=payload)
    pubsub.publish(Topic.SEATS)

"""Starts, finds, updates and ends built-in runs, which are the runs that the console drives with a model."""

from dataclasses import dataclass, replace
from typing import Any

from django.utils import timezone

from agents.core import fast_queries, lifecycle, lineage, principal, pubsub, runners, runs, workspace_secrets
from agents.core.principal import Principal
from agents.core.pubsub import Topic
from agents.crews import budgets, cost_limits, draft_instructions, instructions, profiles, providers
from agents.crews.instructions import Briefing
from agents.crews.limits import RUN_BUDGET, Amounts, Measure
from agents.crews.models import Conversation, Message, Role
from agents.errors import Conflict, Invalid, NotFound, Problem
from agents.models import Action, Installation, Run, Seat
from agents.queue import dispatch
from agents.states import Actor
from audit.transaction import transactional
from vault import store

MAX_CHARACTERS = 100_000
SEALED = "The vault is sealed, so nothing sent to a model could be redacted. Run `seatwarden secret unlock`."

_BY_RUN = """crews_conversation JOIN agents_run ON agents_run.id = crews_conversation.run_id
    JOIN agents_seat ON agents_seat.id = agents_run.seat_id CROSS JOIN agents_installation
    WHERE crews_conversation.run_id = %s AND agents_run.built_in"""


@dataclass(frozen=True)
class Plan:
    """A run that is ready to start. Making one reads files, so it is done before the write."""

    seat: Seat
    task: str
    model: str
    briefing: Briefing
    limits: Amounts
    cost_chosen: bool
    # The measures whose limits are the seat's.
    inherited: list[str]


def plan(seat: Seat, task: str, model: str = "", limits: Amounts | None = None) -> Plan:
    require_active(seat)
    return plan_ahead(seat, task, model, limits)


def plan_ahead(seat: Seat, task: str, model: str = "", limits: Amounts | None = None) -> Plan:
    """As `plan`, for a seat that need not be able to work just now."""
    _require_unsealed()
    profile = profiles.of(seat)
    if not (model := model or profile.model):
        raise Invalid("no_model", f"model: the seat {seat.name} has none. Name one, or set one with `profile set`.")
    named, briefing = providers.model(model), instructions.briefing(seat, profile)
    cost_chosen = Measure.COST in (limits or {}) or cost_limits.chosen_for_runs(profile)
    if cost_chosen or cost_limits.chosen_for_days(profile) or cost_limits.may_charge(named.provider):
        cost_limits.require_price(named)
    elif not cost_limits.can_hold(named):
        briefing = replace(briefing, notes=[*briefing.notes, cost_limits.explanation(named)])
    inherited = [measure for measure in RUN_BUDGET if measure not in (limits or {})]
    limits = RUN_BUDGET | profile.run_budget | (limits or {})
    return Plan(seat, checked_text(task, "task", seat), model, briefing, limits, cost_chosen, inherited)


@transactional
def start(plan: Plan, actor: Actor = Actor.OPERATOR, origin: str = "", **run_columns: Any) -> Run:
    """`run_columns` are any of parent, read_only and taint."""
    run = Run(seat=plan.seat, **run_columns)
    runs.start_built_in(run, actor, {"model": plan.model, "budget": plan.limits})
    Conversation.objects.create(run=run, task=plan.task, model=plan.model, origin=origin)
    budgets.open_for(run, plan.limits, plan.cost_chosen, plan.inherited)
    add(run.id, Role.INSTRUCTIONS, f"{plan.briefing.text}\n\n{draft_instructions.of(lineage.of(run))}".rstrip())
    add(run.id, Role.OPERATOR, plan.task)
    for note in plan.briefing.notes:
        add(run.id, Role.NOTE, note)
    dispatch.advance(run.id)
    return run


def require_active(seat: Seat) -> None:
    """Raise unless the seat can work just now."""
    _require_unsealed()
    current = principal.of_seat(seat)
    if current.installation.stopped:
        raise Conflict("stopped", "Everything is stopped. Lift that first, with `seatwarden resume`.")
    if current.barred:
        raise Conflict("seat_not_active", f"The seat {seat.name} is {seat.status}. Resume it, or use another.")
    if fault := runners.faults([seat]).get(seat.id):
        remedy = "Start it" if fault == "offline" else "Pair it again"
        message = f"The seat {seat.name} works on the runner {seat.runner}, which is {fault}."
        raise Conflict(f"runner_{fault}", f"{message} {remedy}, or use another seat.")


def _require_unsealed() -> None:
    if store.sealed():
        raise Conflict("sealed", SEALED)


def checked_text(text: str, field: str, seat: Seat) -> str:
    if not text.strip() or len(text) > MAX_CHARACTERS:
        raise Invalid(f"bad_{field}", f"{field}: write between 1 and {MAX_CHARACTERS:,} characters.")
    return workspace_secrets.for_seat(seat).text(text)


def find(run_id: str) -> tuple[Conversation, Principal] | None:
    found = fast_queries.select((Conversation, Run, Seat, Installation), _BY_RUN, [run_id])
    if found is None:
        return None
    conversation, run, seat, installation = found
    run.seat = seat
    conversation.run = run
    return conversation, Principal(seat, run, installation)


def get(run_id: str) -> Conversation:
    if found := find(run_id):
        return found[0]
    if runs.is_launched(runs.get(run_id)):
        raise Conflict("launched_run", "A launched program drives that run. Steer it with `seatwarden attach`.")
    raise NotFound("outside_run", "An outside agent drives that run, so it has no transcript. See it in the audit.")


def started_by(action: Action) -> list[Conversation]:
    """The children of one delegation."""
    return list(Conversation.objects.filter(origin=action.id).select_related("run__seat").order_by("run_id"))


def transcript_of(run_id: str) -> Conversation:
    """That of a built-in or a launched run, for reading. The latter's is empty and unsaved until its first call."""
    if not runs.is_launched(run := runs.get(run_id)):
        return get(run_id)
    conversation = Conversation.objects.filter(run=run).first() or Conversation(task="")
    conversation.run = run
    return conversation


def add(run_id: str, role: Role, text: str | None, native: object = None, **call: Any) -> Message:
    redactor = store.redactor()
    message = Message.objects.create(
        conversation_id=run_id, role=role, text=redactor.data(text), native=redactor.data(native), **call
    )
    pubsub.publish(Topic.RUNS)
    return message


@transactional
def change(conversation: Conversation, **changes: Any) -> None:
    changes["updated"] = timezone.now()
    fast_queries.update(Conversation, {"run_id": conversation.run_id}, changes)
    for name, value in changes.items():
        setattr(conversation, name, value)
    pubsub.publish(Topic.RUNS)


@transactional
def succeed(conversation: Conversation, output: str) -> None:
    change(conversation, output=output)
    runs.end(conversation.run, Actor.SEAT, status="succeeded")


@transactional
def fail(conversation: Conversation, problem: Problem) -> None:
    error = lifecycle.error_of(problem)
    change(conversation, error=error)
    runs.end(conversation.run, Actor.CONSOLE, status="failed", error=error)

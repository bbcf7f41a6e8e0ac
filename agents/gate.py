"""The gate. Nothing acts unless it was judged, its intent is on disk and, where policy asks, the operator agreed.

    resolve - policy - record intent - [approval] - worker: claim, re-check, act - record outcome

This module is the way in; `agents.worker` is the second half or, for an advised action, `agents.advice.handover`.
"""

from dataclasses import dataclass, field, replace
from datetime import timedelta

from django.utils import timezone

from agents import actions, ids, lifecycle, registry, rows, rulings, runs
from agents.crews import budgets
from agents.errors import Conflict, Refused, TooMany
from agents.models import Action, IdempotencyKey, Installation, Seat
from agents.policy.decisions import Verdict
from agents.rulings import Ruling
from agents.standing import Standing
from agents.states import Actor, Status
from agents.tools.base import Json
from agents.tools.computer.help import Help
from audit.events import EventName
from audit.transaction import transactional

MAX_PENDING = 100

_AWAITED = "agents_action WHERE awaited AND run_id = %s AND request_digest = %s"


@dataclass(frozen=True)
class Call:
    tool: str
    args: Json
    idempotency_key: str | None = None
    # Known beforehand, so that the caller can listen for the outcome before there is one.
    action_id: str = field(default_factory=ids.new)


def submit(standing: Standing, call: Call) -> Action:
    """Judge a call and record it. A repeat of an earlier call gets that call's action."""
    return enter(check(standing, call), call.idempotency_key)


def enter(ruling: Ruling, idempotency_key: str | None = None) -> Action:
    """Record the intent of a new action, with the status that its ruling leads to."""
    action = ruling.action
    if action.seat.outside_actions:
        ruling = _charged(ruling)
    action.lane = ruling.tool.lane
    action.args = ruling.context.redactor.data(action.exact_args)
    for name, value in (ruling.columns() | next_step(ruling)).items():
        setattr(action, name, value)
    return _admit(action, idempotency_key, ruling.payload() | {"digest": action.request_digest})


def check(standing: Standing, call: Call) -> Ruling:
    """What the gate would make of a call. Nothing is stored and nothing runs."""
    args = call.args
    if call.tool in registry.BUILT_IN:
        # Models and typed clients write null for what they leave out. To a connector, null may mean something.
        args = {name: value for name, value in args.items() if value is not None}
    action = rows.new(Action, id=call.action_id, tool=call.tool, exact_args=args)
    rows.attach(action, seat=standing.seat, run=standing.run)
    action.request_digest = rulings.request_digest(action, args)
    return rulings.examine(action, standing)


def next_step(ruling: Ruling) -> Json:
    """The status that a ruling leads to, with the columns that go with it."""
    if ruling.action.observed:
        return {"status": Status.RUNNING}
    if ruling.problem:
        status = Status.DENIED if isinstance(ruling.problem, Refused) else Status.FAILED
        return {"status": status, "error": lifecycle.error_of(ruling.problem)}
    if ruling.decision.verdict == Verdict.ALLOW:
        return {"status": Status.RUNNING if ruling.action.advised else Status.QUEUED}
    expires = timezone.now() + timedelta(seconds=ruling.action.seat.approval_seconds)
    return {"status": Status.PENDING, "awaited": True, "expires": expires, "approval": None}


def require_room(seat: Seat) -> None:
    if actions.in_status(Status.PENDING).filter(seat=seat).count() >= MAX_PENDING:
        raise TooMany(
            "too_many_pending", f"The seat has {MAX_PENDING} actions pending. Wait for the operator's answers."
        )


def _charged(ruling: Ruling) -> Ruling:
    """Count an outside agent's action against its seat's budget. Past that, deny it and ask the operator."""
    action = ruling.action
    exempt = action.run.built_in or action.observed or ruling.problem or action.tool == budgets.RAISE_TOOL
    if exempt or (shortfall := budgets.charge_outside(action.seat)) is None:
        return ruling
    # In the standing run, so that all the seat's agents share the one card.
    standing = Standing(action.seat, runs.start(action.seat, ""), Installation.objects.get())
    card = submit(standing, Call(budgets.RAISE_TOOL, shortfall.request))
    if card.finished:
        actions.mark_delivered(card)
    message = "The seat has used up today's actions. The operator has been asked for more: stop, and tell them."
    return replace(ruling, problem=Refused("over_budget", message))


@transactional
def _admit(action: Action, key: str | None, payload: Json) -> Action:
    # Looked for inside the transaction, so that two copies of a call that arrive together still make one action.
    if key and (earlier := _keyed(action, key)):
        return earlier
    if twin := _awaited_twin(action):
        twin.seat = action.seat
        action = twin
    else:
        if action.pending:
            require_room(action.seat)
        lifecycle.begin(action, payload)
        if action.pending and action.tool == Help.name:
            lifecycle.note(action, EventName.HELP_REQUESTED, Actor.SEAT, action.args)
    if key:
        IdempotencyKey.objects.create(seat=action.seat, key=key, action=action)
    return action


def _keyed(action: Action, key: str) -> Action | None:
    earlier = Action.objects.filter(keys__seat=action.seat, keys__key=key).select_related("seat").first()
    if earlier and earlier.request_digest != action.request_digest:
        raise Conflict("reused_key", "This Idempotency-Key was used for another call. Give each call a key of its own.")
    return earlier


def _awaited_twin(action: Action) -> Action | None:
    found = rows.select((Action,), _AWAITED, [action.run_id, action.request_digest])
    return found[0] if found else None

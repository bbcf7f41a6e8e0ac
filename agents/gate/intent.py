"""The gate's third step: storing an evaluated action together with its `action.requested` event.

A repeat of a call, known by its idempotency key or by a pending twin in its run, gets the earlier action instead.
"""

from datetime import timedelta

from django.utils import timezone

from agents.core import actions, fast_queries, lifecycle
from agents.errors import Conflict, Refused, TooMany
from agents.fields import plain
from agents.gate.evaluation import Evaluation
from agents.models import Action, IdempotencyKey, Seat
from agents.policy.decisions import Verdict
from agents.states import Actor, Status
from agents.tools.base import Json
from audit.events import EventName
from audit.transaction import transactional

MAX_PENDING = 100

_AWAITED = "agents_action WHERE awaited AND run_id = %s AND request_digest = %s"


def record(evaluated: Evaluation, idempotency_key: str | None = None) -> Action:
    """Store the action with the status that its evaluation leads to."""
    action = evaluated.action
    action.lane = evaluated.tool.lane
    action.args = evaluated.context.redactor.data(action.exact_args)
    for name, value in (evaluated.columns() | next_step(evaluated)).items():
        setattr(action, name, value)
    payload = evaluated.payload() | {"digest": action.request_digest}
    return _store(action, idempotency_key, payload, evaluated.tool.pending_event)


def next_step(evaluated: Evaluation) -> Json:
    """The status that an evaluation leads to, with the columns that go with it."""
    if evaluated.action.observed:
        return {"status": Status.RUNNING}
    if evaluated.problem:
        status = Status.DENIED if isinstance(evaluated.problem, Refused) else Status.FAILED
        return {"status": status, "error": lifecycle.error_of(evaluated.problem, evaluated.action)}
    if evaluated.decision.verdict == Verdict.ALLOW:
        return {"status": Status.RUNNING if evaluated.action.advised else Status.QUEUED}
    expires = timezone.now() + timedelta(seconds=evaluated.action.seat.approval_seconds)
    splice = plain(evaluated.resolution.splice)
    return {"status": Status.PENDING, "awaited": True, "expires": expires, "approval": None, "splice": splice}


def require_room(seat: Seat) -> None:
    if actions.in_status(Status.PENDING).filter(seat=seat).count() >= MAX_PENDING:
        raise TooMany(
            "too_many_pending", f"The seat has {MAX_PENDING} actions pending. Wait for the operator's answers."
        )


@transactional
def _store(action: Action, key: str | None, payload: Json, pending_event: EventName | None) -> Action:
    # Looked for inside the transaction, so that two copies of a call that arrive together still make one action.
    if key and (earlier := _keyed(action, key)):
        return earlier
    if twin := awaited_duplicate(action):
        twin.seat = action.seat
        action = twin
    else:
        if action.pending:
            require_room(action.seat)
        lifecycle.begin(action, payload)
        if action.pending and pending_event:
            lifecycle.note(action, pending_event, Actor.SEAT, action.args)
    if key:
        IdempotencyKey.objects.create(seat=action.seat, key=key, action=action)
    return action


def _keyed(action: Action, key: str) -> Action | None:
    earlier = Action.objects.filter(keys__seat=action.seat, keys__key=key).select_related("seat").first()
    if earlier and earlier.request_digest != action.request_digest:
        raise Conflict("reused_key", "This Idempotency-Key was used for another call. Give each call a key of its own.")
    return earlier


def awaited_duplicate(action: Action) -> Action | None:
    found = fast_queries.select((Action,), _AWAITED, [action.run_id, action.request_digest])
    return found[0] if found else None

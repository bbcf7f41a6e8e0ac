"""Looks up, cancels and settles stored actions, and tracks whether an agent has received an action's outcome.

If the agent never received the outcome, the same request sent again gets the same action.
"""

from django.db.models import QuerySet

from agents.core import fast_queries, lifecycle, pubsub
from agents.core.pubsub import Topic
from agents.errors import Conflict, NotFound, Problem
from agents.models import Action, Seat
from agents.queue import in_flight
from agents.states import CONNECT_LANE, PROXY_LANE, UNFINISHED, Actor, Status
from audit.events import EventName
from audit.transaction import after_commit, transactional

_NEVER_RAN = (Status.DENIED, Status.EXPIRED, Status.CANCELLED)
_BY_ID = "agents_action JOIN agents_seat ON agents_seat.id = agents_action.seat_id WHERE agents_action.id = %s"


def get(action_id: str, seat: Seat | None = None) -> Action:
    """The action; given a seat, only if it is that seat's."""
    found = fast_queries.select((Action, Seat), _BY_ID, [action_id])
    if found is None or (seat and found[1].id != seat.id):
        raise missing()
    action: Action = found[0]
    action.seat = found[1]
    return action


def missing() -> NotFound:
    advice = "Use the id from the reply that created it; for an old one, search the audit."
    return NotFound("no_such_action", f"There is no such action, or it has expired. {advice}")


def in_status(*statuses: Status) -> QuerySet[Action]:
    return Action.objects.filter(status__in=statuses).select_related("seat").order_by("id")


def for_workers(status: Status) -> QuerySet[Action]:
    executed = in_status(status).filter(advised=False)
    # Such an action waits for its client to come back. Once it runs, it can be lost like any other.
    return executed.exclude(lane=PROXY_LANE) if status == Status.QUEUED else executed


def unsettled() -> QuerySet[Action]:
    """What the operator should look into. A host that never reported may simply have refused the call itself."""
    return for_workers(Status.UNKNOWN)


@transactional
def mark_delivered(action: Action) -> None:
    """The agent has the outcome, so the same request sent again is a new one."""
    # What the proxy raised is awaited by a program's request, which an agent's look at the action does not answer.
    if action.lane not in (CONNECT_LANE, PROXY_LANE):
        mark_used(action)


@transactional
def mark_used(action: Action) -> None:
    """No later request joins it."""
    fast_queries.update(Action, {"id": action.id}, {"awaited": False})


@transactional
def cancel(action_id: str, reason: str = "The operator cancelled the action.") -> Action:
    """Cancel what has not begun. What has is asked to stop, and its worker records how it ended."""
    action = get(action_id)
    if action.finished:
        raise Conflict("finished", f"The action is already {action.status}, so there is nothing to cancel.")
    if action.status == Status.RUNNING and action.advised:
        message = f"{reason} The agent had been told to go ahead, and cannot be stopped from here."
        lifecycle.end(action, Status.UNKNOWN, Problem("out_of_reach", message), Actor.OPERATOR)
    elif action.status == Status.RUNNING:
        fast_queries.update(Action, {"id": action.id}, {"stop_asked": True})
        lifecycle.note(action, EventName.ACTION_STOPPED, Actor.OPERATOR, {"reason": reason})
        after_commit(lambda: in_flight.stop(action.id))
        action.stop_asked = True
        pubsub.publish(Topic.ACTIVITY, action)
    else:
        lifecycle.end(action, Status.CANCELLED, Problem("cancelled", f"{reason} Nothing was done."), Actor.OPERATOR)
    return action


@transactional
def cancel_all(among: QuerySet[Action], reason: str) -> None:
    for action_id in list(among.filter(status__in=UNFINISHED).values_list("id", flat=True)):
        cancel(action_id, reason)


@transactional
def settle(action_id: str, happened: bool, note: str, actor: Actor = Actor.OPERATOR) -> Action:
    """Record what really became of an action that ended `unknown`."""
    action = get(action_id)
    if action.status != Status.UNKNOWN:
        raise Conflict("not_unknown", f"The action is {action.status}. Only an unknown one can be settled.")
    status = Status.SUCCEEDED if happened else Status.FAILED
    error = None if happened else lifecycle.error_of(Problem("did_not_happen", f"It did not happen. {note}".strip()))
    lifecycle.move(action, status, EventName.ACTION_SETTLED, actor, {"status": status, "note": note}, error=error)
    return action


@transactional
def expect_retry(action_id: str) -> None:
    """Its caller never heard how it ended, so the same request sent again joins it."""
    Action.objects.filter(id=action_id).exclude(status__in=_NEVER_RAN).update(awaited=True)

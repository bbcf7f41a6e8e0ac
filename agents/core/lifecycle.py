"""Changes an action's status. No other code does, and each change commits together with its audit event."""

from collections.abc import Mapping
from typing import Any

from django.utils import timezone

from agents.confine.sandbox.stage import remove_tree
from agents.core import fast_queries, pubsub, workspace_secrets
from agents.core.pubsub import Topic
from agents.errors import Problem
from agents.models import Action
from agents.queue import dispatch, early_claims
from agents.states import NEXT, UNFINISHED, Actor, Status, Undo
from audit.events import EventName
from audit.transaction import after_commit, transactional
from audit.writer import record
from vault import store

EXECUTE_TASK = "execute"

ENDING_EVENTS = {
    Status.SUCCEEDED: EventName.ACTION_SUCCEEDED,
    Status.FAILED: EventName.ACTION_FAILED,
    Status.DENIED: EventName.ACTION_DENIED,
    Status.EXPIRED: EventName.ACTION_EXPIRED,
    Status.CANCELLED: EventName.ACTION_CANCELLED,
    Status.UNKNOWN: EventName.ACTION_UNKNOWN,
}
_ANSWER_EVENTS = (EventName.APPROVAL_GIVEN, EventName.APPROVAL_REFUSED, EventName.ACTION_RELEASED)
_NEEDS_OPERATOR = (Status.PENDING, Status.UNKNOWN)


@transactional
def begin(action: Action, payload: Mapping[str, Any], actor: Actor = Actor.SEAT) -> None:
    """Store a new action with its intent. One that is over already also gets its outcome, and one that can begin
    at once is also claimed."""
    if action.finished:
        action.exact_args = action.sight = None
    elif action.status == Status.QUEUED and action.is_for_workers and early_claims.make(action.id, action.lane):
        action.status = Status.RUNNING
        after_commit(lambda: wake(action))
    fast_queries.insert(action)
    note(action, EventName.ACTION_REQUESTED, actor, payload)
    if action.finished:
        note_ending(action)
    _announce(action, previous=None)


@transactional
def move(
    action: Action,
    status: Status,
    event: EventName | None,
    actor: Actor = Actor.CONSOLE,
    payload: Mapping[str, Any] | None = None,
    **changes: Any,
) -> bool:
    """Move the action on from the status in which it was read. False if someone else moved it first."""
    previous = Status(action.status)
    if status not in NEXT.get(previous, ()):
        raise ValueError(f"An action cannot go from {previous} to {status}.")
    changes |= {"status": status.value, "updated": timezone.now()}
    if status not in UNFINISHED:
        changes["exact_args"] = changes["sight"] = None
        # A repeat of a request that never ran is a new request.
        if not _was_approved(action, status):
            changes["awaited"] = False
    # With the digest in the condition, an answer to one card cannot land on a later card of the same action.
    if not fast_queries.update(Action, {"id": action.id, "status": previous.value, "digest": action.digest}, changes):
        return False
    for name, value in changes.items():
        setattr(action, name, value)
    if event:
        note(action, event, actor, payload or {})
    _announce(action, previous)
    return True


def end(action: Action, status: Status, problem: Problem, actor: Actor = Actor.CONSOLE, **changes: Any) -> bool:
    """End an action that did not succeed."""
    error = error_of(problem, action)
    return move(action, status, ENDING_EVENTS[status], actor, {"error": error}, error=error, **changes)


def error_of(problem: Problem, action: Action | None = None) -> dict[str, str]:
    redactor = workspace_secrets.after(action) if action else store.redactor()
    return {"code": problem.code, "message": redactor.text(problem.message)}


def note(action: Action, event: EventName, actor: Actor, payload: Mapping[str, Any]) -> None:
    if event in _ANSWER_EVENTS and (files := action.preview.get("files")):
        # A search for a path then also finds who let it be changed.
        payload = {**payload, "paths": [file["path"] for file in files]}
    payload = workspace_secrets.masked_for_audit({"summary": action.summary, **payload}, action)
    record(
        event,
        actor=actor.value,
        seat=action.seat.name,
        run=action.run_id,
        action=action.id,
        tool=action.tool,
        verdict=action.verdict,
        payload=_digests_only(action, payload) if action.advised and store.sealed() else payload,
    )


def note_ending(action: Action) -> None:
    """The outcome of an action that ended in the same step in which it was judged."""
    note(action, ENDING_EVENTS[Status(action.status)], Actor.CONSOLE, {"error": action.error})


def wake(action: Action) -> None:
    """Tell a worker to look at the action. Nothing depends on this arriving, or on its arriving only once."""
    dispatch.send(EXECUTE_TASK, action.id, action.lane)


def _digests_only(action: Action, payload: Mapping[str, Any]) -> dict[str, Any]:
    """While the vault is sealed nothing can be redacted, so no word of the agent's may enter the audit."""
    kept = {name: payload[name] for name in ("mode", "policy_version", "digest") if name in payload}
    return {"summary": f"use {action.tool}", "sealed": True, **kept}


def _was_approved(action: Action, status: Status) -> bool:
    return action.status != Status.PENDING and status not in (Status.CANCELLED, Status.DENIED)


def _announce(action: Action, previous: Status | None) -> None:
    if action.status == Status.QUEUED and action.is_for_workers:
        after_commit(lambda: wake(action))
    elif action.rehearsed and action.finished and action.undo == Undo.NONE and action.status != Status.UNKNOWN:
        after_commit(lambda: remove_tree(action.folder))
    if action.finished and action.run.built_in:
        dispatch.advance(action.run_id)
    needs_operator = action.status in _NEEDS_OPERATOR or previous in _NEEDS_OPERATOR
    pubsub.publish(Topic.APPROVALS if needs_operator else Topic.ACTIVITY, action)

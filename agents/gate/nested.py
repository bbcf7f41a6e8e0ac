"""Submits the calls that a running action makes, and waits for each to end.

Each is an action of its own in the same run, so policy, approvals, taint and budgets apply to it as to any other.
"""

import threading
from contextlib import suppress
from dataclasses import replace

from agents import ids
from agents.confine.egress.deadline import STEP_SECONDS
from agents.core import actions, lineage, principal, pubsub
from agents.core.principal import Principal
from agents.core.pubsub import Notice
from agents.crews import budgets
from agents.errors import Conflict, Refused
from agents.fields import plain
from agents.gate import admission, evaluation
from agents.models import Action
from agents.policy.bounds import Bounds
from agents.tools.base import Context, Json

# A notice can be missed, so the database is read this often as well.
LOOK_STEPS = 10
WITHDRAWN = "The action that made this call was stopped."
OVER_BUDGET = "The run has used up its budget of actions, so this call was not made."

_waiters: dict[str, threading.Event] = {}


def call(context: Context, tool: str, args: Json, bounds: Bounds | None = None) -> Action:
    """The call's action once it has ended, or has been cancelled because the caller was stopped.

    Raises `Invalid` for an unknown tool or bad arguments, and `TooMany` if the seat has no room for another card.
    """
    caller = principal.of_run(context.run)
    action = new_action(caller, context.action, tool, args, ids.new(), bounds)
    evaluated = evaluation.evaluate(action, caller)
    if caller.run.built_in and budgets.charge_action(lineage.of(caller.run)):
        evaluated = replace(evaluated, problem=Refused("over_budget", OVER_BUDGET))
    ended = _waiters[action.id] = threading.Event()
    try:
        finished = _wait(admission.enter(evaluated), ended, context.cancelled)
    finally:
        del _waiters[action.id]
    if finished.awaited:
        actions.mark_delivered(finished)
    return finished


def new_action(
    caller: Principal, parent: str, tool: str, args: Json, action_id: str, bounds: Bounds | None = None
) -> Action:
    """The unsaved action of a call that the action `parent` makes."""
    action = evaluation.new_action(caller, tool, args, action_id)
    # Stored with the action, so that the worker holds it to the same bounds, also at a redirect.
    action.sight = {"parent": parent, "bounds": plain(bounds)}
    action.request_digest = evaluation.request_digest(action, action.exact_args)
    return action


def _wait(action: Action, ended: threading.Event, stopped: threading.Event) -> Action:
    while not action.finished:
        if stopped.is_set():
            with suppress(Conflict):
                actions.cancel(action.id, WITHDRAWN)
            return actions.get(action.id)
        for _ in range(LOOK_STEPS):
            if ended.wait(STEP_SECONDS) or stopped.is_set():
                break
        action = actions.get(action.id)
    return action


def _on_notice(notice: Notice) -> None:
    if _waiters and notice.action and notice.action.finished and (ended := _waiters.get(notice.action.id)):
        ended.set()


pubsub.listeners.append(_on_notice)

"""The second half of the gate for an action that the egress proxy carries out, such as a push.

The action is claimed only while its client waits, is checked again, and is sent once. While its outcome is unknown,
the same request is refused.
"""

import threading
from collections.abc import Callable
from dataclasses import replace

from agents.confine.egress.messages import Headers
from agents.core import actions, lifecycle, principal
from agents.errors import Problem, Refused, Uncertain
from agents.gate import evaluation, worker
from agents.gate.outbound import cards
from agents.gate.outbound.cards import Patience
from agents.gate.outbound.run_access import RunAccess
from agents.gate.outbound.threads import with_database
from agents.models import Action
from agents.queue import in_flight
from agents.states import Status
from agents.tools.base import Outcome
from agents.tools.network.claims import Claim, Watcher
from audit.transaction import transactional

Send = Callable[[Action, Watcher, threading.Event], None]


def carry_out(run_access: Callable[[], RunAccess], claim: Claim, source: str, patience: Patience, send: Send) -> None:
    """`source` is what the reply taints the run with."""
    while True:
        action = cards.submit(run_access(), claim.tool, claim.args)
        if action.finished and not action.awaited:
            raise cards.refusal_of(action)
        action = cards.wait(action, (Status.PENDING, Status.RUNNING), patience)
        if action.status == Status.UNKNOWN:
            advice = "The same request is not sent again until the operator has settled what became of it."
            raise Uncertain("unsettled", f"{cards.refusal_of(action).message} {advice}")
        if action.finished:
            if action.awaited:
                with_database(actions.mark_used, action)
            if action.status in (Status.DENIED, Status.EXPIRED, Status.CANCELLED):
                raise cards.refusal_of(action)
            # Another request has used this approval, so this one needs its own.
            continue
        if action.expires:
            patience.require_client()
        with in_flight.holding(action.id) as stopped:
            if claimed := with_database(_claim, action.id):
                return _act(claimed, claim, source, stopped, send)


class _Recorder(Watcher):
    """Records the outcome before the client has the end of the reply."""

    def __init__(self, action: Action, watcher: Watcher, source: str) -> None:
        self._action, self._watcher, self._source = action, watcher, source

    def head(self, status: int, headers: Headers) -> None:
        self._watcher.head(status, headers)

    def data(self, chunk: bytes) -> None:
        self._watcher.data(chunk)

    def end(self, complete: bool) -> Outcome:
        outcome = replace(self._watcher.end(complete), source=self._source)
        with_database(_conclude, self._action, outcome)
        return outcome


def _act(action: Action, claim: Claim, source: str, stopped: threading.Event, send: Send) -> None:
    try:
        with_database(_recheck, action, stopped)
        send(action, _Recorder(action, claim.watcher, source), stopped)
    except Problem as problem:
        with_database(_end, action, worker.status_for(problem, stopped.is_set()), problem)
        raise
    finally:
        if action.status == Status.RUNNING:
            with_database(_end, action, Status.UNKNOWN, Uncertain("broke_off", worker.BROKE_OFF))


@transactional
def _claim(action_id: str) -> Action | None:
    action, _ = principal.of_action(action_id)
    return action if action.status == Status.QUEUED and lifecycle.move(action, Status.RUNNING, event=None) else None


def _recheck(action: Action, stopped: threading.Event) -> None:
    current = principal.of_run(action.run_id)
    if current.run.ended:
        raise Refused("run_ended", "The run has ended.")
    worker.recheck(evaluation.evaluate(action, current, stopped))


@transactional
def _conclude(action: Action, outcome: Outcome) -> None:
    worker.record_outcome(action, outcome)
    actions.mark_used(action)


def _end(action: Action, status: Status, problem: Problem) -> None:
    if action.status == Status.RUNNING:
        lifecycle.end(action, status, problem, awaited=status == Status.UNKNOWN)

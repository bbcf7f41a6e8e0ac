"""Submits an action of the egress proxy's, and waits for its card.

A card outlives the request that raised it. A later request that is the same joins it, and uses its approval.
"""

import threading
import time
from collections.abc import Callable

from agents.core import actions, lifecycle, pubsub
from agents.core.pubsub import Notice
from agents.errors import Problem, Refused
from agents.gate import admission
from agents.gate.outbound.run_access import RunAccess
from agents.gate.outbound.threads import with_database
from agents.models import Action
from agents.policy.decisions import Verdict
from agents.states import Status
from agents.tools.base import Json
from agents.tools.proxied import LANES

WAIT_SECONDS = 60
LOOK_SECONDS = 0.25

_moved = threading.Condition()


class Patience:
    """How long a client's request waits for one card."""

    def __init__(self, client_left: Callable[[], bool]) -> None:
        self._client_left = client_left
        self._end = time.monotonic() + WAIT_SECONDS

    def require_client(self) -> None:
        if self._client_left():
            raise ConnectionAbortedError

    def check(self, wish: str) -> None:
        """`wish` completes "the request to ..."."""
        self.require_client()
        if time.monotonic() > self._end:
            raise still_waiting(wish)


def still_waiting(wish: str) -> Refused:
    return Refused(
        "waiting",
        f"The operator has not yet answered the request to {wish}. Nothing was sent. Its card stays, so try again "
        "later, and go on with other work meanwhile.",
    )


def submit(run_access: RunAccess, tool: str, args: Json) -> Action:
    """A new action, or the earlier one that this joins."""

    def enter() -> Action:
        evaluated = run_access.evaluate(tool, args)
        action = admission.enter(evaluated)
        if action is evaluated.action:
            return action
        if evaluated.problem:
            # The earlier action keeps its card or its approval, as for when a pause has ended.
            raise evaluated.problem
        if not action.pending or (evaluated.decision.verdict == Verdict.ASK and action.digest == evaluated.digest):
            return action
        message = "The target or the policy changed before the program came back, so its request was judged afresh."
        lifecycle.end(action, Status.CANCELLED, Problem("superseded", message))
        return admission.enter(evaluated)

    return with_database(enter)


def wait(action: Action, statuses: tuple[Status, ...], patience: Patience) -> Action:
    """The action once it is in none of the statuses."""
    while action.status in statuses:
        if action.pending:
            patience.check(action.summary)
        else:
            patience.require_client()
        with _moved:
            # A worker's few steps may be over before this listens, so only a card is given the whole interval.
            _moved.wait(LOOK_SECONDS if action.pending else LOOK_SECONDS / 10)
        action = with_database(actions.get, action.id)
    return action


def refusal_of(action: Action) -> Refused:
    assert action.error
    return Refused(action.error["code"], action.error["message"])


def _wake_waiters(notice: Notice) -> None:
    if notice.action and notice.action.lane in LANES:
        with _moved:
            _moved.notify_all()


pubsub.listeners.append(_wake_waiters)

"""Raises the card for a connector's question, and hands the operator's answer to the call that waits for it.

The answers are held only in memory: neither the action nor the audit keeps them.
"""

import threading
from contextlib import suppress
from dataclasses import dataclass, field, replace

from agents import ids
from agents.confine.egress.deadline import STEP_SECONDS
from agents.connectors import questions
from agents.core import actions, principal, pubsub
from agents.core.pubsub import Notice
from agents.errors import Conflict, Invalid
from agents.gate import admission, approvals, evaluation
from agents.gate.approvals import Answer, Scope
from agents.models import Action
from agents.states import Status
from agents.tools.base import Json

WITHDRAWN = "The server no longer waits for an answer."


@dataclass
class _Waiter:
    form: Json
    over: threading.Event
    content: Json = field(default_factory=dict)


_waiters: dict[str, _Waiter] = {}
# Held from an approval until its answers are in place.
_answering = threading.Lock()


def ask(run: str, question: Json, over: threading.Event, stopped: threading.Event) -> Json:
    """MCP's result of the elicitation. Setting `over` withdraws the card."""
    asker, action_id = principal.of_run(run), ids.new()
    waiter = _waiters[action_id] = _Waiter(question["form"], over)
    try:
        action = evaluation.new_action(asker, questions.tool_name(question["connector"]), question, action_id)
        action.lane = questions.LANE
        action = admission.enter(evaluation.evaluate(action, asker))
        while not (action.finished or over.wait(STEP_SECONDS) or stopped.is_set()):
            pass
        with suppress(Conflict):
            actions.cancel(action_id, WITHDRAWN)
        action = actions.get(action_id)
        actions.mark_delivered(action)
    finally:
        del _waiters[action_id]
    if action.status != Status.SUCCEEDED:
        return {"action": "decline" if action.status == Status.DENIED else "cancel"}
    with _answering:
        return {"action": "accept"} | ({} if question["url"] else {"content": waiter.content})


def is_question(action_id: str) -> bool:
    return Action.objects.filter(id=action_id, lane=questions.LANE).exists()


def give(action_id: str, answer: Answer) -> Action:
    """Approve the card. The answer's `args` are what the operator filled in."""
    approvals.get(action_id)
    if not (waiter := _waiters.get(action_id)):
        raise Conflict("already_decided", WITHDRAWN)
    if answer.scope != Scope.ONCE:
        raise Invalid("bad_answer", "scope: a server's question is answered each time. Leave it out.")
    content = questions.completed(waiter.form, answer.args or {})
    with _answering:
        action = approvals.approve(action_id, replace(answer, args=None))
        waiter.content = content
    return action


def _on_notice(notice: Notice) -> None:
    if _waiters and notice.action and notice.action.finished and (waiter := _waiters.get(notice.action.id)):
        waiter.over.set()


pubsub.listeners.append(_on_notice)

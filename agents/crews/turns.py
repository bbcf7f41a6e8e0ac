"""The task that moves a built-in run on until it must wait. A waiting run holds no worker, and repeats no action.

ask the model - store its reply - put each call to the gate - [wait] - store the results - ask the model ...
"""

import logging
import threading

from agents import actions, gate, running
from agents.crews import budgets, calls, conversations, steps, thinking
from agents.crews.steps import Act, Plead, Step, Think
from agents.errors import Failed, Invalid, Problem, TooMany
from agents.gate import Call
from agents.models import Action, Installation, Run
from agents.standing import Standing
from audit.transaction import transactional

logger = logging.getLogger(__name__)

FULL_QUEUE_SECONDS = 5


def advance(run_id: str) -> None:
    with running.holding(run_id) as stopped:
        try:
            step = steps.choose(run_id)
            while step and not stopped.is_set():
                step = _take(step, stopped)
        except TooMany as full:
            steps.postpone(conversations.get(run_id), FULL_QUEUE_SECONDS, full.message)
        except Problem as problem:
            _fail(run_id, problem)
        except Exception:
            logger.exception("Run %s broke off", run_id)
            _fail(
                run_id, Failed("broke_off", "The run broke off; the console's log has the cause. Resume it to go on.")
            )


def _take(step: Act | Think | Plead, stopped: threading.Event) -> Step:
    match step:
        case Think():
            return thinking.take_turn(step, stopped)
        case Act():
            return _act(step)
        case Plead():
            return _plead(step)


def _act(step: Act) -> Step:
    call = step.call
    try:
        tool = calls.tool_name(step.standing.seat, call.tool)
        action = gate.submit(step.standing, Call(tool, step.args, f"run:{call.action_id}", call.action_id))
    except Invalid as mistake:
        return _correct(step, mistake)
    if action.pending:
        _withdraw_if_ended(action)
    # The action's end wakes the run.
    return None


@transactional
def _correct(step: Act, mistake: Invalid) -> Step:
    """Hand a call that makes no sense back to the model."""
    conversation = conversations.get(step.standing.run.id)
    if step.call in calls.unanswered(conversation):
        calls.answer(conversation, step.call, mistake.message)
    return steps.choose(conversation.run_id)


def _plead(step: Plead) -> Step:
    owner = step.shortfall.owner(step.line)
    standing = Standing(owner.seat, owner, Installation.objects.get())
    card = gate.submit(standing, Call(budgets.RAISE_TOOL, step.shortfall.request))
    _withdraw_if_ended(card)
    conversations.change(step.conversation, card=card.id)
    return steps.choose(step.conversation.run_id)


def _withdraw_if_ended(action: Action) -> None:
    """The run may have been cancelled while the call was on its way to the gate."""
    if Run.objects.filter(id=action.run_id).exclude(ended=None).exists():
        actions.cancel_all(Action.objects.filter(id=action.id), "The operator ended the run.")


@transactional
def _fail(run_id: str, problem: Problem) -> None:
    if conversations.find(run_id) and not (conversation := thinking.release(run_id, None)).run.ended:
        conversations.fail(conversation, problem)

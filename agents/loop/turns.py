"""The agent loop of built-in runs: the task that advances a run until it has to wait.

A waiting run occupies no worker, and no action is repeated when it continues.

    ask the model - store its reply - put each call to the gate - [wait] - store the results - ask the model ...
"""

import logging
import threading

from agents.core import actions, lineage
from agents.core.principal import Principal
from agents.crews import budget_cards, conversations
from agents.errors import Failed, Invalid, Problem, TooMany
from agents.gate import admission
from agents.gate.admission import Call
from agents.loop import drafts, model_call, resources, steps, tool_calls
from agents.loop.steps import Act, CallModel, Finish, RequestBudget, Step
from agents.models import Action, Installation, Run
from agents.queue import in_flight
from audit.transaction import transactional

logger = logging.getLogger(__name__)

FULL_QUEUE_SECONDS = 5


def advance(run_id: str) -> None:
    with in_flight.holding(run_id) as stopped:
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


def _take(step: Act | CallModel | RequestBudget | Finish, stopped: threading.Event) -> Step:
    match step:
        case CallModel():
            return model_call.take_turn(step, stopped)
        case Act():
            return _act(step)
        case RequestBudget():
            return request_budget(step)
        case Finish(conversation, principal, reply):
            return steps.choose(conversation.run_id) if drafts.finish(conversation, principal, reply) else None


def _act(step: Act) -> Step:
    call = step.call
    if call.tool == resources.TOOL and not step.args.get("uri"):
        return _answer(step, resources.listing(lineage.of(step.principal.run), step.args.get("search")), failed=False)
    try:
        tool, args = tool_calls.for_gate(step.principal.seat, call.tool, step.args)
        action = admission.submit(step.principal, Call(tool, args, f"run:{call.action_id}", call.action_id))
    except Invalid as mistake:
        return _answer(step, mistake.message, failed=True)
    if action.pending:
        _withdraw_if_ended(action)
    # The action's end wakes the run.
    return None


@transactional
def _answer(step: Act, text: str, failed: bool) -> Step:
    """Answer a call that needs no action, or that makes no sense."""
    conversation = conversations.get(step.principal.run.id)
    if step.call in tool_calls.unanswered(conversation):
        tool_calls.answer(conversation, step.call, text, failed)
    return steps.choose(conversation.run_id)


def request_budget(step: RequestBudget) -> Step:
    owner = step.shortfall.owner(step.line)
    principal = Principal(owner.seat, owner, Installation.objects.get())
    card = admission.submit(principal, Call(budget_cards.RAISE_TOOL, step.shortfall.request()))
    _withdraw_if_ended(card)
    conversations.change(step.conversation, card=card.id)
    return steps.choose(step.conversation.run_id)


def _withdraw_if_ended(action: Action) -> None:
    """The run may have been cancelled while the call was on its way to the gate."""
    if Run.objects.filter(id=action.run_id).exclude(ended=None).exists():
        actions.cancel_all(Action.objects.filter(id=action.id), "The operator ended the run.")


@transactional
def _fail(run_id: str, problem: Problem) -> None:
    if conversations.find(run_id) and not (conversation := model_call.release(run_id, {}, cut_off=True)).run.ended:
        conversations.fail(conversation, problem)

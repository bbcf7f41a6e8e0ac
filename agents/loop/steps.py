"""Chooses a built-in run's next step: make a tool call, ask the model, request a higher budget, or finish.

The choice depends only on the database, so choosing twice is harmless, and so is a crash afterwards.
"""

from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from agents import ids
from agents.core import actions, fast_queries, lineage
from agents.core.lineage import Lineage
from agents.core.principal import Principal
from agents.crews import budget_cards, budgets, conversations
from agents.crews.budgets import Shortfall
from agents.crews.limits import MAX_REPEATS, Measure
from agents.crews.models import Conversation, Message, Role
from agents.errors import Failed
from agents.loop import drafts, tool_calls
from agents.models import Action
from agents.states import Status
from agents.tools.base import Json
from agents.tools.web.untrusted import strip_invisible
from audit.transaction import transactional
from vault import store


@dataclass(frozen=True)
class Act:
    """Put a call to the gate."""

    principal: Principal
    call: Message
    args: Json


@dataclass(frozen=True)
class CallModel:
    """Ask the model."""

    conversation: Conversation
    line: Lineage


@dataclass(frozen=True)
class RequestBudget:
    """Ask the operator to raise a limit."""

    conversation: Conversation
    line: Lineage
    shortfall: Shortfall


@dataclass(frozen=True)
class Finish:
    """Settle the run's draft, and end the run with the model's reply."""

    conversation: Conversation
    principal: Principal
    reply: Message


Step = Act | CallModel | RequestBudget | Finish | None


@transactional
def choose(run_id: str) -> Step:
    """None when the run has ended or must wait. Whatever it waits for wakes it again."""
    found = conversations.find(run_id)
    if found is None or found[0].run.ended or found[0].holds or store.sealed():
        return None
    conversation, principal = found
    line = lineage.of(principal.run)
    may_begin = _card_granted(conversation) and not _held_back(conversation, principal, line)
    children_at_work = False
    for call in (calls := tool_calls.unanswered(conversation)):
        if (action := tool_calls.action_of(call)) is None:
            if call.exact_args is not None:
                return _admit(conversation, principal, line, call, call.exact_args) if may_begin else None
            tool_calls.answer(conversation, call, tool_calls.MALFORMED)
        elif not action.finished:
            return None
        elif not tool_calls.collect(conversation, line, call, action):
            children_at_work = True
    if children_at_work or not may_begin:
        return None
    # Outside a draft a final reply ends the run at once, but the seat's preset may have changed since it was given.
    if not (calls or conversation.inbox) and (reply := drafts.final_reply(conversation)):
        return Finish(conversation, principal, reply)
    return _after_results(conversation, line)


def postpone(conversation: Conversation, seconds: float, reason: str, **changes: object) -> None:
    due = timezone.now() + timedelta(seconds=seconds)
    conversations.change(conversation, due=due, delay=store.redactor().text(strip_invisible(reason)), **changes)


def _held_back(conversation: Conversation, principal: Principal, line: Lineage) -> bool:
    if conversation.due and conversation.due <= timezone.now():
        conversations.change(conversation, due=None, delay="")
    return bool(conversation.paused or conversation.due or principal.barred or line.barred)


def _card_granted(conversation: Conversation) -> bool:
    """Whether the run is clear of any card about its budget. A no ends the run that the card was for."""
    if not conversation.card:
        return True
    card = Action.objects.filter(id=conversation.card).first()
    if card and not card.finished:
        return False
    conversations.change(conversation, card="")
    if card is None:
        return True
    actions.mark_delivered(card)
    if card.status == Status.DENIED and card.error and card.error["code"] != "paused":
        owner = conversations.get(card.run_id)
        if not owner.run.ended:
            message = (
                f"The run reached its limit of {card.args['measure']}, which was not raised. Resume it to ask again."
            )
            conversations.fail(owner, Failed("over_budget", message))
        return False
    if card.status in (Status.EXPIRED, Status.CANCELLED) and not budget_cards.was_withdrawn(card):
        # No answer is not a no. Resuming the run asks again.
        conversations.change(conversation, paused=True)
    return True


def _admit(
    conversation: Conversation, principal: Principal, line: Lineage, call: Message, args: Json
) -> Act | RequestBudget:
    if not call.action_id:
        if shortfall := budgets.charge_action(line):
            return RequestBudget(conversation, line, shortfall)
        call.action_id = ids.new()
        fast_queries.update(Message, {"id": call.id}, {"action_id": call.action_id})
    return Act(principal, call, args)


def _after_results(conversation: Conversation, line: Lineage) -> Step:
    if conversation.inbox:
        for text in conversation.inbox:
            conversations.add(conversation.run_id, Role.OPERATOR, text)
        conversations.change(conversation, inbox=[], failing="", repeats=0)
    if conversation.repeats >= MAX_REPEATS:
        own = budgets.accounts(line)[:1]
        if shortfall := budgets.shortfall(own, {Measure.REPEATS.value: conversation.repeats + 1}):
            return RequestBudget(conversation, line, shortfall)
    return CallModel(conversation, line)

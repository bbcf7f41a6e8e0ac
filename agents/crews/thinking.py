"""One turn of a model: its cost is set aside, the model is asked, and the reply is stored whole or not at all."""

import random
import threading
import time

from agents import lineage, notices
from agents.crews import budgets, calls, conversations, history, prices, providers, steps
from agents.crews.engines import choice
from agents.crews.engines.base import NoReply, Passing, Reply, TooLong, Usage
from agents.crews.history import Fitted
from agents.crews.measures import UNPRICED, Amounts, Measure
from agents.crews.models import Conversation, Role
from agents.crews.providers import Model
from agents.crews.steps import Plead, Step, Think
from agents.notices import Topic
from agents.states import Actor
from audit.transaction import transactional
from vault import store

MOST_ATTEMPTS = 7
LONGEST_WAIT_SECONDS = 900


def take_turn(step: Think, stopped: threading.Event) -> Step:
    conversation = step.conversation
    model = providers.model(conversation.model)
    # A key that may not be used ends the run before anything is set aside.
    providers.key(model.provider)
    window = conversation.window or prices.window(model)
    fitted = history.fit(history.entries(conversation), calls.offered(step.line), window, conversation.first_kept)
    most = _cost_of(model, Usage(fitted.tokens, fitted.prompt.most_output_tokens), seconds=1)
    claimed = _claim(conversation, model, fitted, most)
    if not isinstance(claimed, Conversation):
        return claimed

    began, words = time.monotonic(), store.redactor().stream()

    def show(text: str) -> None:
        if safe := words.feed(text):
            notices.publish(Topic.WORDS, text=safe, run=conversation.run_id)

    try:
        reply = choice.ask(model, fitted.prompt, show, stopped)
    except NoReply as failure:
        spent = {Measure.SECONDS.value: time.monotonic() - began} if failure.free else None
        return _record_failure(conversation.run_id, failure, spent, fitted)
    usage = reply.usage or Usage(fitted.tokens, history.tokens_in((reply.text, reply.calls)))
    return _record_reply(conversation.run_id, reply, _cost_of(model, usage, time.monotonic() - began))


@transactional
def release(run_id: str, spent: Amounts | None) -> Conversation:
    """End the turn under way, if there is one, and charge for it."""
    conversation = conversations.get(run_id)
    if conversation.holds:
        budgets.settle(conversation.holds, conversation.run, spent)
        conversations.change(conversation, holds=None)
        notices.publish(Topic.WORDS, run=run_id)
    return conversation


def _cost_of(model: Model, usage: Usage, seconds: float) -> Amounts:
    cost = prices.cost(model, usage)
    return {
        Measure.TURNS.value: 1,
        Measure.SECONDS.value: seconds,
        Measure.TOKENS.value: usage.input_tokens + usage.output_tokens,
        **({UNPRICED: 1} if cost is None else {Measure.COST.value: cost}),
    }


@transactional
def _claim(seen: Conversation, model: Model, fitted: Fitted, most: Amounts) -> Conversation | Step:
    found = conversations.find(seen.run_id)
    if found is None or found[0].updated != seen.updated or found[0].run.ended or found[1].barred:
        # Another worker, or the operator, came between.
        return steps.choose(seen.run_id)
    conversation, standing = found
    line = lineage.of(standing.run)
    accounts = budgets.accounts(line)
    if shortfall := budgets.shortfall(accounts, most):
        return Plead(conversation, line, shortfall)
    if budgets.shortfall(accounts, most, with_held=True):
        steps.postpone(conversation, 0.5, "It waits to see what other runs leave of the budget.")
        return None
    if fitted.first_kept != conversation.first_kept:
        conversations.add(seen.run_id, Role.NOTE, "The oldest turns no longer fit, and are not sent to the model.")
    conversations.change(conversation, holds=budgets.hold(accounts, standing.run, most), first_kept=fitted.first_kept)
    providers.note_call(model, Actor.CONSOLE, standing.seat.name, seen.run_id)
    return conversation


@transactional
def _record_reply(run_id: str, reply: Reply, spent: Amounts) -> Step:
    conversation = release(run_id, spent)
    if conversation.run.ended:
        return None
    conversations.add(run_id, Role.MODEL, reply.text, reply.native)
    calls.add(conversation, reply.calls)
    if reply.cut_short:
        conversations.add(run_id, Role.NOTE, "The reply reached the most that one turn may write, and is cut short.")
    if conversation.attempts:
        conversations.change(conversation, attempts=0)
    if not reply.calls and not conversation.inbox:
        conversations.succeed(conversation, store.redactor().text(reply.text))
    return steps.choose(run_id)


@transactional
def _record_failure(run_id: str, failure: NoReply, spent: Amounts | None, fitted: Fitted) -> Step:
    conversation = release(run_id, spent)
    if conversation.run.ended:
        return None
    attempts = conversation.attempts + 1
    if attempts >= MOST_ATTEMPTS or not isinstance(failure, Passing | TooLong):
        conversations.fail(conversation, failure)
    elif isinstance(failure, TooLong):
        # Three quarters of this is for the prompt.
        conversations.change(conversation, window=fitted.tokens, attempts=attempts)
    else:
        # The jitter keeps a crew from coming back all at once.
        seconds = 2**attempts * random.uniform(0.5, 1) if failure.retry_after is None else failure.retry_after
        reason = f"{failure.message} It is tried again shortly."
        steps.postpone(conversation, min(seconds, LONGEST_WAIT_SECONDS), reason, attempts=attempts)
    return steps.choose(run_id)

"""Runs one model turn: reserves its cost, calls the model, and stores the reply whole or not at all."""

import random
import threading
import time
from dataclasses import replace
from functools import lru_cache

from agents.core import lineage, pubsub
from agents.core.pubsub import Topic
from agents.crews import budgets, conversations, cost_limits, prices, providers
from agents.crews.limits import UNPRICED, Amounts, Measure, of_turn
from agents.crews.models import Conversation, Kind, Message, Role
from agents.crews.providers import Model
from agents.crews.usage import Usage, tokens_in
from agents.errors import Failed
from agents.loop import context_window, steps, tool_calls, tool_offer, transcript
from agents.loop.context_window import Fitted
from agents.loop.engines import choice
from agents.loop.engines.base import NoPictures, NoReply, Reply, TooLong, TransientFailure
from agents.loop.steps import CallModel, RequestBudget, Step
from agents.states import Actor
from audit.transaction import transactional
from vault import store
from vault.stream import WordStream

MAX_ATTEMPTS = 7
MAX_UNUSABLE = 3
MAX_WAIT_SECONDS = 900

EMPTY = "Your reply was empty. Go on with the task, or say that it is done."
CUT_SHORT = "Your reply reached the most that one turn may write, and was cut off. Write a shorter one."
TEXT_ONLY = "Your provider turned away a request with pictures, so none is sent from now on. Work from text."
UNLISTED = "This model cannot be sent all of the seat's tools at once. It can look up and call the other {count}."
SMALL_WINDOW = (
    "The model's window is taken as {window:,} tokens, so it sees little of the run at a time. For more, start Ollama "
    "with OLLAMA_CONTEXT_LENGTH=64000, or move the slider in its settings."
)


def take_turn(step: CallModel, stopped: threading.Event) -> Step:
    conversation = step.conversation
    model = providers.model(conversation.model)
    # A key that may not be used ends the run before anything is set aside.
    providers.key(model.provider)
    window = conversation.window or choice.window(model, stopped)
    offer = tool_offer.fit(tool_calls.offered(step.line), model.provider.kind, window)
    _explain_limits(conversation, model, window, offer.unlisted)
    fitted = context_window.fit(transcript.for_model(conversation, step.line), offer, window, conversation.first_kept)
    longest = Usage(fitted.tokens, fitted.prompt.most_output_tokens)
    most = of_turn(longest, prices.cost(model, longest), seconds=1)
    if most[UNPRICED]:
        cost_limits.check_turn(model, step.line)
    claimed = _claim(conversation, model, fitted, most)
    if not isinstance(claimed, Conversation):
        return claimed

    began, words = time.monotonic(), WordStream(store.redactor())
    written: list[str] = []

    def show(text: str) -> None:
        written.append(text)
        if safe := words.feed(text):
            pubsub.publish(Topic.WORDS, text=safe, run=conversation.run_id)

    try:
        reply = choice.ask(model, fitted.prompt, show, stopped)
    except NoReply as failure:
        seconds, seen = time.monotonic() - began, Usage(fitted.tokens, tokens_in("".join(written)))
        # Only a reply that has begun shows that the provider read the prompt.
        spent = of_turn(seen, prices.cost(model, seen), seconds) if written else {Measure.SECONDS.value: seconds}
        return _record_failure(conversation.run_id, failure, spent, fitted)
    usage = reply.usage or Usage(fitted.tokens, tokens_in((reply.text, reply.calls)))
    cost = prices.cost(model, usage) if reply.cost is None else reply.cost
    reply = replace(reply, calls=tuple(map(offer.restored, reply.calls)))
    return _record_reply(conversation.run_id, reply, of_turn(usage, cost, time.monotonic() - began))


@transactional
def release(run_id: str, spent: Amounts, cut_off: bool = False) -> Conversation:
    """End the turn under way, if there is one, and charge for it."""
    conversation = conversations.get(run_id)
    if conversation.holds:
        budgets.settle(conversation.holds, conversation.run, spent, cut_off)
        conversations.change(conversation, holds=None)
        pubsub.publish(Topic.WORDS, run=run_id)
    return conversation


def _explain_limits(conversation: Conversation, model: Model, window: int, unlisted: int) -> None:
    if unlisted:
        _note_once(conversation.run_id, UNLISTED.format(count=unlisted))
    if model.provider.kind == Kind.OLLAMA and window < prices.UNKNOWN_WINDOW:
        _note_once(conversation.run_id, SMALL_WINDOW.format(window=window))


@lru_cache(maxsize=1024)
@transactional
def _note_once(run_id: str, note: str) -> None:
    """The cache spares later turns the query. This precedes the claim, which too small a window never reaches."""
    if not Message.objects.filter(conversation_id=run_id, role=Role.NOTE, text=note).exists():
        conversations.add(run_id, Role.NOTE, note)


@transactional
def _claim(seen: Conversation, model: Model, fitted: Fitted, most: Amounts) -> Conversation | Step:
    found = conversations.find(seen.run_id)
    if found is None or found[0].updated != seen.updated or found[0].run.ended or found[1].barred:
        # Another worker, or the operator, came between.
        return steps.choose(seen.run_id)
    conversation, principal = found
    line = lineage.of(principal.run)
    accounts = budgets.accounts(line)
    if shortfall := budgets.shortfall(accounts, most):
        return RequestBudget(conversation, line, shortfall)
    if budgets.shortfall(accounts, most, with_held=True):
        steps.postpone(conversation, 0.5, "It waits to see what other runs leave of the budget.")
        return None
    if fitted.first_kept != conversation.first_kept:
        conversations.add(seen.run_id, Role.NOTE, "The oldest turns no longer fit, and are not sent to the model.")
    conversations.change(conversation, holds=budgets.hold(accounts, principal.run, most), first_kept=fitted.first_kept)
    providers.note_call(model, Actor.CONSOLE, principal.seat.name, seen.run_id)
    return conversation


@transactional
def _record_reply(run_id: str, reply: Reply, spent: Amounts) -> Step:
    conversation = release(run_id, spent)
    if conversation.run.ended:
        return None
    said_something = bool(reply.calls or reply.text.strip())
    if said_something:
        conversations.add(run_id, Role.MODEL, reply.text, reply.native)
    if not reply.calls and (reply.cut_short or not said_something):
        _ask_again(conversation, CUT_SHORT if reply.cut_short else EMPTY)
        return steps.choose(run_id)
    tool_calls.add(conversation, reply.calls)
    if conversation.attempts:
        conversations.change(conversation, attempts=0)
    if not (reply.calls or conversation.inbox or lineage.of(conversation.run).in_draft):
        conversations.succeed(conversation, store.redactor().text(reply.text))
    return steps.choose(run_id)


def _ask_again(conversation: Conversation, reason: str) -> None:
    """The same prompt would get the same reply, so the model is told what was wrong with it."""
    conversations.add(conversation.run_id, Role.CONSOLE, reason)
    conversations.change(conversation, attempts=conversation.attempts + 1)
    if conversation.attempts >= MAX_UNUSABLE:
        message = "The model's replies keep coming empty or cut off. Reword the task, or use another model."
        conversations.fail(conversation, Failed("no_answer", message))


@transactional
def _record_failure(run_id: str, failure: NoReply, spent: Amounts, fitted: Fitted) -> Step:
    conversation = release(run_id, spent, cut_off=not failure.free)
    if conversation.run.ended:
        return None
    attempts = conversation.attempts + 1
    if attempts >= MAX_ATTEMPTS or not isinstance(failure, TransientFailure | TooLong | NoPictures):
        conversations.fail(conversation, failure)
    elif isinstance(failure, TooLong):
        # Three quarters of this is for the prompt.
        conversations.change(conversation, window=fitted.tokens, attempts=attempts)
    elif isinstance(failure, NoPictures):
        conversations.add(run_id, Role.NOTE, failure.message)
        conversations.add(run_id, Role.CONSOLE, TEXT_ONLY)
        conversations.change(conversation, text_only=True)
    else:
        # The jitter keeps a crew from coming back all at once.
        seconds = 2**attempts * random.uniform(0.5, 1) if failure.retry_after is None else failure.retry_after
        reason = f"{failure.message} It is tried again shortly."
        steps.postpone(conversation, min(seconds, MAX_WAIT_SECONDS), reason, attempts=attempts)
    return steps.choose(run_id)

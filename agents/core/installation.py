"""Reads and changes the state that all seats share: the operator's token, the stop switch and the proxy setting."""

from agents import tokens
from agents.confine.egress.hosts import parse_proxy
from agents.core import actions, pubsub, runs
from agents.core.pubsub import Topic
from agents.models import Action, Installation, Run
from agents.states import Actor
from audit.events import EventName
from audit.transaction import transactional
from audit.writer import record


def current() -> Installation:
    return Installation.objects.get()


def is_operator(token: str) -> bool:
    return tokens.matches(token, current().operator_token_hash)


def is_scraper(token: str) -> bool:
    operator_hash = current().operator_token_hash
    return bool(operator_hash) and tokens.matches(token, tokens.hashed(tokens.for_metrics(operator_hash)))


@transactional
def set_operator_token(token: str) -> None:
    if is_operator(token):
        return
    if current().operator_token_hash:
        record(EventName.TOKEN_ROTATED, actor=Actor.OPERATOR, payload={"summary": "rotate the operator token"})
    Installation.objects.update(operator_token_hash=tokens.hashed(token))
    pubsub.publish(Topic.SIGNINS)


@transactional
def stop_everything() -> None:
    """Pause every seat, also those made later, and cancel all that is unfinished."""
    if Installation.objects.filter(stopped=False).update(stopped=True):
        record(EventName.CONSOLE_STOPPED, actor=Actor.OPERATOR, payload={"summary": "stop everything"})
    actions.cancel_all(Action.objects.all(), "The operator stopped every seat.")
    for run in Run.objects.filter(built_in=True, ended=None).select_related("seat"):
        runs.end(run)
    pubsub.publish(Topic.SEATS)


@transactional
def resume() -> None:
    """Lift the stop. A seat that was paused by itself stays so."""
    if Installation.objects.filter(stopped=True).update(stopped=False):
        record(EventName.CONSOLE_RESUMED, actor=Actor.OPERATOR, payload={"summary": "resume every seat"})
    pubsub.publish(Topic.SEATS)


@transactional
def set_proxy(url: str) -> None:
    """Name the operator's own outbound proxy, or with an empty URL connect directly."""
    if url:
        parse_proxy(url)
    if Installation.objects.exclude(proxy=url).update(proxy=url):
        record(EventName.SETTINGS_CHANGED, actor=Actor.OPERATOR, payload={"summary": "change the proxy", "proxy": url})

"""Creates, checks and ends browser sign-ins.

A browser sends a host's cookies to every port on that host, including an agent's development server. Each sign-in
therefore has an unguessable path, `/s/KEY/`, and its cookie is scoped to that path. No other server is sent the cookie,
and neither the cookie nor the key is of use alone.
"""

import time
from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from agents import tokens
from agents.core import installation, pubsub
from agents.core.pubsub import Topic
from agents.states import Actor
from audit.events import EventName
from audit.transaction import transactional
from audit.writer import record
from console.models import SignIn

COOKIE = "seatwarden"
LIFETIME = timedelta(days=30)
LINK_SECONDS = 600
REFUSAL_RECORDED_EVERY_SECONDS = 60

# Hash of a link's code -> (when it lapses, hash of the operator token it was made under). Lost on restart, as is right.
_links: dict[str, tuple[float, str]] = {}


@dataclass(frozen=True)
class SignInCredentials:
    key: str
    cookie: str

    @property
    def path(self) -> str:
        return f"/s/{self.key}/"


@dataclass
class _Refusals:
    unrecorded: int = 0
    quiet_until: float = 0.0


_refusals = _Refusals()


def new_link() -> str:
    """The path of a link that signs in once."""
    now, code = time.time(), tokens.new()
    for lapsed in [link for link, (until, _) in list(_links.items()) if until < now]:
        _links.pop(lapsed, None)
    _links[tokens.hashed(code)] = (now + LINK_SECONDS, installation.current().operator_token_hash)
    return f"/signin/{code}"


def by_link(code: str) -> SignInCredentials | None:
    until, token_hash = _links.pop(tokens.hashed(code), (0.0, ""))
    return _admit("link", time.time() < until and token_hash == installation.current().operator_token_hash)


def by_token(token: str) -> SignInCredentials | None:
    return _admit("token", installation.is_operator(token.strip()))


def is_valid(key: str, cookie: str) -> bool:
    signin = SignIn.objects.filter(
        key_hash=tokens.hashed(key), token_hash=installation.current().operator_token_hash, expires__gt=timezone.now()
    ).first()
    return signin is not None and tokens.matches(cookie, signin.cookie_hash)


@transactional
def end(key: str) -> None:
    SignIn.objects.filter(key_hash=tokens.hashed(key)).delete()
    pubsub.publish(Topic.SIGNINS)


def note_refusal(way: str) -> None:
    """Record a refused sign-in or token, but no more than one a minute: anyone on the machine can cause them."""
    _refusals.unrecorded += 1
    if time.monotonic() >= _refusals.quiet_until:
        _refusals.quiet_until = time.monotonic() + REFUSAL_RECORDED_EVERY_SECONDS
        count, _refusals.unrecorded = _refusals.unrecorded, 0
        record(EventName.SIGNIN_REFUSED, actor=Actor.CONSOLE, payload={"summary": f"refuse a {way}", "count": count})


def _admit(way: str, proven: bool) -> SignInCredentials | None:
    if not proven:
        note_refusal(way)
        return None
    return _issue(way)


@transactional
def _issue(way: str) -> SignInCredentials:
    issued = SignInCredentials(key=tokens.new()[:22], cookie=tokens.new())
    SignIn.objects.filter(expires__lte=timezone.now()).delete()
    SignIn.objects.create(
        key_hash=tokens.hashed(issued.key),
        cookie_hash=tokens.hashed(issued.cookie),
        token_hash=installation.current().operator_token_hash,
        expires=timezone.now() + LIFETIME,
    )
    record(EventName.SIGNIN_ACCEPTED, actor=Actor.OPERATOR, payload={"summary": f"sign in by {way}"})
    return issued

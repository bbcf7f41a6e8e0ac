"""Creates, checks and ends browser sign-ins.

A browser sends a host's cookies to every port on that host, including an agent's development server. Each sign-in
therefore has an unguessable path, `/s/KEY/`, and its cookie is scoped to that path. No other server is sent the cookie,
and neither the cookie nor the key is of use alone. A sign-in holds only where it was made: on loopback, or through the
tunnel.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import DatabaseError
from django.db.models import Max, QuerySet
from django.utils import timezone

from agents import tokens
from agents.core import installation, pubsub
from agents.core.pubsub import Topic
from agents.errors import NotFound
from agents.states import Actor
from audit.events import EventName
from audit.transaction import transactional
from audit.writer import record
from console.models import SignIn

COOKIE = "seatwarden"
LIFETIME = timedelta(days=30)
LINK_SECONDS = 600
USE_NOTED_EVERY = timedelta(minutes=1)
REFUSAL_RECORDED_EVERY_SECONDS = 60


@dataclass(frozen=True)
class Visitor:
    """A browser that asks to sign in."""

    # A random value that the browser keeps from one sign-in to the next. It proves nothing.
    mark: str
    device: str
    tunnel: str


@dataclass(frozen=True)
class Browser:
    """A browser with one sign-in or more."""

    id: str
    device: str
    tunnel: str
    created: datetime
    last_used: datetime
    expires: datetime


@dataclass(frozen=True)
class _Link:
    lapses: float
    # Of the operator token under which it was made.
    token_hash: str
    tunnel: str


@dataclass(frozen=True)
class SignInCredentials:
    key: str
    cookie: str
    tunnel: str = ""

    @property
    def path(self) -> str:
        return f"/s/{self.key}/"


@dataclass
class _Refusals:
    unrecorded: int = 0
    quiet_until: float = 0.0


_refusals = _Refusals()
# By the hash of the code. They are lost on restart, as is right.
_links: dict[str, _Link] = {}


def new_link(tunnel: str = "") -> str:
    """The path of a link that signs in once, through that tunnel or else on loopback."""
    now, code = time.time(), tokens.new()
    _drop_links(lambda link: link.lapses < now)
    _links[tokens.hashed(code)] = _Link(now + LINK_SECONDS, installation.current().operator_token_hash, tunnel)
    return f"/signin/{code}"


def tunnel_of_link(code: str) -> str | None:
    """The tunnel for which a link was made, an empty string for loopback, or None if it no longer works."""
    return _tunnel_if_usable(_links.get(tokens.hashed(code)))


def by_link(code: str, visitor: Visitor) -> SignInCredentials | None:
    return _admit("link", _tunnel_if_usable(_links.pop(tokens.hashed(code), None)) == visitor.tunnel, visitor)


def by_token(token: str, visitor: Visitor) -> SignInCredentials | None:
    return _admit("token", not visitor.tunnel and installation.is_operator(token.strip()), visitor)


def is_valid(shown: SignInCredentials) -> bool:
    signin = _current().filter(key_hash=tokens.hashed(shown.key), tunnel=shown.tunnel).first()
    if signin is None or not tokens.matches(shown.cookie, signin.cookie_hash):
        return False
    if timezone.now() - signin.last_used > USE_NOTED_EVERY:
        # The pages must still open when the disk is full.
        with suppress(DatabaseError):
            _note_use(signin)
    return True


def browsers() -> list[Browser]:
    """The last used first."""
    grouped = _current().values_list("browser", "tunnel")
    rows = grouped.annotate(Max("device"), Max("created"), Max("last_used"), Max("expires"))
    found = (Browser(id, device, tunnel, *times) for id, tunnel, device, *times in rows)
    return sorted(found, key=lambda browser: browser.last_used, reverse=True)


def browser_of(shown: SignInCredentials) -> str:
    return SignIn.objects.filter(key_hash=tokens.hashed(shown.key)).values_list("browser", flat=True).first() or ""


@transactional
def end(browser_id: str) -> None:
    """End every sign-in of that browser."""
    if not (ending := [browser for browser in browsers() if browser.id == browser_id]):
        raise NotFound("no_such_signin", "That browser is not signed in. See `seatwarden signin list`.")
    _end(ending)


@transactional
def end_tunnelled() -> None:
    """End the sign-ins that were made through a tunnel, and the links that would make more."""
    _drop_links(lambda link: bool(link.tunnel))
    _end([browser for browser in browsers() if browser.tunnel])


def note_refusal(way: str) -> None:
    """Record a refused sign-in or token, but no more than one a minute: anyone on the machine can cause them."""
    _refusals.unrecorded += 1
    if time.monotonic() >= _refusals.quiet_until:
        _refusals.quiet_until = time.monotonic() + REFUSAL_RECORDED_EVERY_SECONDS
        count, _refusals.unrecorded = _refusals.unrecorded, 0
        record(EventName.SIGNIN_REFUSED, actor=Actor.CONSOLE, payload={"summary": f"refuse a {way}", "count": count})


def _current() -> QuerySet[SignIn]:
    return SignIn.objects.filter(token_hash=installation.current().operator_token_hash, expires__gt=timezone.now())


def _tunnel_if_usable(link: _Link | None) -> str | None:
    usable = link and time.time() < link.lapses and link.token_hash == installation.current().operator_token_hash
    return link.tunnel if link and usable else None


def _drop_links(is_spent: Callable[[_Link], bool]) -> None:
    for code_hash, link in list(_links.items()):
        if is_spent(link):
            _links.pop(code_hash, None)


@transactional
def _note_use(signin: SignIn) -> None:
    SignIn.objects.filter(pk=signin.pk).update(last_used=timezone.now())


def _end(ending: list[Browser]) -> None:
    for browser in ending:
        SignIn.objects.filter(browser=browser.id).delete()
        payload = {"summary": f"sign out {browser.device}", "browser": browser.id, "tunnel": browser.tunnel}
        record(EventName.SIGNIN_ENDED, actor=Actor.OPERATOR, payload=payload)
    pubsub.publish(Topic.SIGNINS)


def _admit(way: str, proven: bool, visitor: Visitor) -> SignInCredentials | None:
    if visitor.tunnel:
        way += " through the tunnel"
    if not proven:
        note_refusal(way)
        return None
    return _issue(way, visitor)


@transactional
def _issue(way: str, visitor: Visitor) -> SignInCredentials:
    issued = SignInCredentials(key=tokens.new()[:22], cookie=tokens.new(), tunnel=visitor.tunnel)
    SignIn.objects.filter(expires__lte=timezone.now()).delete()
    signin = SignIn.objects.create(
        key_hash=tokens.hashed(issued.key),
        cookie_hash=tokens.hashed(issued.cookie),
        token_hash=installation.current().operator_token_hash,
        expires=timezone.now() + LIFETIME,
        browser=tokens.hashed(f"{visitor.tunnel} {visitor.mark}")[:12],
        device=visitor.device,
        tunnel=visitor.tunnel,
    )
    payload = {"summary": f"sign in by {way}", "browser": signin.browser, "device": signin.device}
    record(EventName.SIGNIN_ACCEPTED, actor=Actor.OPERATOR, payload=payload | {"tunnel": signin.tunnel})
    pubsub.publish(Topic.SIGNINS)
    return issued

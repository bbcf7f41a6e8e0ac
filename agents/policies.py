"""Policy as numbered versions. A version never changes, so each is compiled once."""

import functools
import hashlib
from collections.abc import Callable

from django.conf import settings

from agents import notices, registry
from agents.advice.tools import TAKE_SEAT, WEB_SEARCH
from agents.connectors import catalog
from agents.errors import Conflict, Invalid, NotFound
from agents.models import Installation, PolicyVersion, Seat
from agents.notices import Topic
from agents.policy import drafts, rules
from agents.policy.decisions import Request
from agents.policy.flaws import Known
from agents.policy.rules import Policy
from agents.remote.models import Runner
from agents.states import Actor
from agents.tools.files import diffs
from audit.events import EventName
from audit.transaction import transactional
from audit.writer import record
from vault import store

EMPTY = PolicyVersion(version=0, toml="")


def current() -> PolicyVersion:
    return get(Installation.objects.get().policy_version)


def get(version: int) -> PolicyVersion:
    found = EMPTY if version == EMPTY.version else PolicyVersion.objects.filter(version=version).first()
    if found is None:
        raise NotFound("no_such_version", f"There is no policy version {version}. See `seatwarden policy history`.")
    return found


def compiled(version: int) -> Policy:
    return _compiled(settings.HOME, version)


def in_force() -> Policy:
    return compiled(Installation.objects.get().policy_version)


def diff(old: str, new: str) -> str:
    return diffs.unified(old, new, store.redactor())


def changes_in(version: int) -> str:
    """What a version changed, as the hunks of a unified diff."""
    new = get(version)
    return diff(get(max(version - 1, EMPTY.version)).toml, new.toml)


def flaws(policy: PolicyVersion) -> list[str]:
    """Where a stored text does not do what it says, by line."""
    return list(rules.review(policy.toml, _known())) if policy.toml else []


def check(toml: str) -> Policy:
    """Raises `Invalid`, naming the line, unless the text could be saved."""
    policy = rules.parse(toml, _known())
    if found := store.redactor().spans(toml):
        line = toml.count("\n", 0, found[0].start) + 1
        raise Invalid(
            "bad_policy", f"line {line}: this looks like a secret, and policy is kept in the open. Use * there."
        )
    return policy


def save(toml: str, based_on: int | None = None) -> PolicyVersion:
    """Check the text and put it in force. With `based_on`, refuse if another version was saved since that one."""
    check(toml)
    return _store(toml, based_on)


def extend(version: int, added: str, request: Request) -> Callable[[], PolicyVersion]:
    """The write that adds rules for a request. Only they are checked, so a flaw in an older rule does not stop it."""
    check(added)
    toml = drafts.append(get(version).toml, added, request)
    return lambda: _store(toml, version)


def _known() -> Known:
    # These import the gate, which imports this module.
    from agents.crews.tools.catalog import BY_NAME

    return Known(
        tools=frozenset({*registry.BUILT_IN, *BY_NAME, WEB_SEARCH, TAKE_SEAT}),
        seats=frozenset(Seat.objects.values_list("name", flat=True)),
        connectors=tuple((name, tuple(each.offered)) for name, each in catalog.current().connectors.items()),
        runner_roots=tuple(offer["root"] for offer in Runner.objects.values_list("offer", flat=True) if offer),
    )


@transactional
def _store(toml: str, based_on: int | None) -> PolicyVersion:
    latest = current()
    if based_on not in (None, latest.version):
        raise Conflict("stale_policy", f"Version {latest.version} was saved meanwhile. Make your change to that one.")
    if toml == latest.toml:
        return latest
    saved = PolicyVersion.objects.create(version=latest.version + 1, toml=toml)
    Installation.objects.update(policy_version=saved.version)
    payload = {
        "summary": f"save policy version {saved.version}",
        "policy_version": saved.version,
        "sha256": hashlib.sha256(toml.encode()).hexdigest(),
    }
    record(EventName.POLICY_SAVED, actor=Actor.OPERATOR, payload=payload)
    notices.publish(Topic.POLICY)
    return saved


@functools.lru_cache(maxsize=4)
def _compiled(data_folder: object, version: int) -> Policy:
    return rules.load(get(version).toml)

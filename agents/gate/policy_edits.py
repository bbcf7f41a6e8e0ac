"""Checking and saving a new version of the policy."""

import hashlib
from collections.abc import Callable

from agents.advice.tools import TAKE_SEAT, WEB_SEARCH
from agents.connectors import catalog
from agents.core import policy_versions, pubsub
from agents.core.pubsub import Topic
from agents.core.runners import Runner
from agents.crews.tools.catalog import BY_NAME
from agents.errors import Conflict, Invalid
from agents.gate import added_tools, registry
from agents.models import Installation, PolicyVersion, Seat
from agents.policy import rule_generation, rules
from agents.policy.decisions import Request
from agents.policy.flaws import Known
from agents.policy.rules import Policy
from agents.states import Actor
from agents.tools import proxied
from audit.events import EventName
from audit.transaction import transactional
from audit.writer import record
from vault import store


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
    toml = rule_generation.append(policy_versions.get(version).toml, added, request)
    return lambda: _store(toml, version)


def _known() -> Known:
    return Known(
        tools=frozenset({*registry.BUILT_IN, *BY_NAME, *proxied.BY_NAME, *added_tools.names(), WEB_SEARCH, TAKE_SEAT}),
        seats=frozenset(Seat.objects.values_list("name", flat=True)),
        connectors=tuple((name, tuple(each.offered)) for name, each in catalog.current().connectors.items()),
        runner_roots=tuple(offer["root"] for offer in Runner.objects.values_list("offer", flat=True) if offer),
    )


@transactional
def _store(toml: str, based_on: int | None) -> PolicyVersion:
    latest = policy_versions.current()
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
    pubsub.publish(Topic.POLICY)
    return saved

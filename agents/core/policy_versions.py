"""Reads the numbered versions of the policy. A version never changes, so its compiled form is cached."""

import functools

from django.conf import settings

from agents.errors import NotFound
from agents.models import Installation, PolicyVersion
from agents.policy import rules
from agents.policy.rules import Policy
from agents.tools.files import diffs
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


@functools.lru_cache(maxsize=4)
def _compiled(data_folder: object, version: int) -> Policy:
    return rules.load(get(version).toml)

"""Decides past requests under two policies, and yields those whose verdict differs.

No action is run, and the requests are streamed rather than held in memory.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from agents.policy.decisions import Decision, Request
from agents.policy.judge import decide
from agents.policy.rules import Policy

Id = TypeVar("Id")


@dataclass(frozen=True)
class Difference(Generic[Id]):
    id: Id
    request: Request
    before: Decision
    after: Decision


def replay(past: Iterable[tuple[Id, Request]], before: Policy, after: Policy) -> Iterator[Difference[Id]]:
    """The requests whose verdict differs. The same verdict from another rule is no difference."""
    for action, request in past:
        old, new = decide(before, request), decide(after, request)
        if old.verdict is not new.verdict:
            yield Difference(action, request, old, new)

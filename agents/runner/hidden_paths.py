"""Extracts the rules that hold back paths from a seat, and compiles them on the runner.

A runner is sent these rules and no other part of the policy.
"""

from collections.abc import Callable, Iterable
from functools import lru_cache

from agents.policy.conditions import Condition
from agents.policy.decisions import Verdict
from agents.policy.matching import Rule
from agents.policy.rules import Policy
from agents.policy.touches import Kind
from agents.runner.messages import HiddenPathRule

READ = "files.read"


def extract(policy: Policy, seats: Iterable[str]) -> tuple[HiddenPathRule, ...]:
    return tuple(
        HiddenPathRule(
            seat=seat, match=rule.match, when=rule.when.source if rule.when else None, asks=rule.decision is Verdict.ASK
        )
        for seat in seats
        for rule in policy.index(READ, Kind.PATH).rules
        if rule.decision is not Verdict.ALLOW and rule.covers_seat(seat)
    )


@lru_cache(maxsize=64)
def compiled(hiding: tuple[HiddenPathRule, ...], *, asks: bool = False) -> Callable[[str], bool] | None:
    """The test that `Context.hidden` takes, or with `asks` that for `Context.guarded`."""
    policy = Policy(
        Rule("", Verdict.DENY, (READ,), each.match, frozenset({each.seat}), Condition(each.when) if each.when else None)
        for each in hiding
        if each.asks == asks
    )
    return policy.hides(*{each.seat for each in hiding})

"""Tracks actions that were claimed in the same commit as their intent, until a thread of this process takes them up.

That spares an allowed action a commit. It is done only for the console's embedded worker, and only while the action's
lane has a free thread, so the action is about to begin. Any other action is `queued`, and its worker claims it.
"""

import time
from collections.abc import Callable
from typing import NamedTuple


class _Claim(NamedTuple):
    lane: str
    made: float


_claims: dict[str, _Claim] = {}
_free_threads: Callable[[str], int] | None = None


def allow(free_threads: Callable[[str], int]) -> None:
    """The function says how many more actions a lane could begin at once."""
    global _free_threads
    _free_threads = free_threads


def forbid() -> None:
    global _free_threads
    _free_threads = None


def make(action_id: str, lane: str) -> bool:
    """Whether the action may be stored as `running`. Call it in that transaction, so that callers take turns."""
    free_threads = _free_threads
    if not free_threads or free_threads(lane) <= sum(claim.lane == lane for claim in list(_claims.values())):
        return False
    _claims[action_id] = _Claim(lane, time.monotonic())
    return True


def take(action_id: str) -> bool:
    """True for only one caller, who then answers for the action."""
    return _claims.pop(action_id, None) is not None


def exists(action_id: str) -> bool:
    return action_id in _claims


def older_than(seconds: float) -> list[str]:
    latest = time.monotonic() - seconds
    return [action_id for action_id, claim in _claims.copy().items() if claim.made <= latest]

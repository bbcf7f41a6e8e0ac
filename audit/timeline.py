"""Converts a time range to ranges of event sequence numbers, by binary search and with no index on time.

This works because events are in time order except where the clock was set back, and those points are recorded.
"""

from dataclasses import dataclass
from itertools import pairwise

from audit import table
from audit.items import EARLIEST, LATEST

# A binary search for the first seq in [low, high) whose time is not before the one given.
_BISECT = """
WITH RECURSIVE step (low, high) AS (
    SELECT CAST(%s AS bigint), CAST(%s AS bigint)
    UNION ALL
    SELECT CASE WHEN time < %s THEN (low + high) / 2 + 1 ELSE low END,
           CASE WHEN time < %s THEN high ELSE (low + high) / 2 END
    FROM step LEFT JOIN audit_event ON seq = (low + high) / 2 WHERE low < high
) SELECT max(low) FROM step"""


@dataclass(frozen=True)
class Span:
    first: int
    last: int

    def __len__(self) -> int:
        return max(self.last - self.first + 1, 0)


def stretches() -> list[Span]:
    """All indexed events, oldest first, in spans within which time never goes back."""
    oldest = table.oldest()
    [(indexed,)] = table.fetch("SELECT indexed FROM audit_upkeep")
    setbacks = table.fetch("SELECT seq FROM audit_setback WHERE seq > %s AND seq <= %s ORDER BY seq", oldest, indexed)
    edges = [oldest, *(seq for (seq,) in setbacks), indexed + 1]
    return [Span(first, beyond - 1) for first, beyond in pairwise(edges) if first < beyond]


def between(since: int, until: int) -> list[Span]:
    """The events from `since` up to but not including `until`, oldest first."""
    return [
        span
        for stretch in stretches()
        if (span := Span(first_seq_at(stretch, since), first_seq_at(stretch, until) - 1))
    ]


def first_seq_at(stretch: Span, time: int) -> int:
    """The first seq of a stretch at or after a time, or one past its end."""
    if time <= EARLIEST:
        return stretch.first
    if time >= LATEST:
        return stretch.last + 1
    return int(table.fetch(_BISECT, stretch.first, stretch.last + 1, time, time)[0][0])

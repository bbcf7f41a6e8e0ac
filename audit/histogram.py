"""Counts a search's matches over time, for the histogram.

The work is bounded by the number of bars, not by the number of events.
"""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, tzinfo
from itertools import pairwise

from audit import table, timeline, zones
from audit.items import MICROSECOND, from_micros
from audit.query import parse
from audit.search import Matches
from audit.timeline import Span

MAX_BARS = 32
# Beyond this many matches in a bar, the rest are estimated from how densely these lie.
COUNTED_PER_BAR = 100

_SECOND, _MINUTE, _HOUR, _DAY = (seconds * 1_000_000 for seconds in (1, 60, 3600, 86400))
_WIDTHS = (
    *(unit * count for unit in (_SECOND, _MINUTE) for count in (1, 2, 5, 10, 15, 30)),
    *(_HOUR * count for count in (1, 2, 3, 6, 12)),
    *(_DAY * count for count in (1, 2, 4)),
    *(_DAY * 7 * 2**power for power in range(16)),
)
# Bars are counted from here, so that one of a week begins on a Monday.
_MONDAY = datetime.combine(date(1970, 1, 5), time())


@dataclass(frozen=True)
class Bar:
    since: datetime
    until: datetime
    count: int
    exact: bool
    query: str  # The same search, narrowed to this bar.


def histogram(text: str = "", zone: tzinfo = UTC) -> list[Bar]:
    return bars(Matches(parse(text, zone)))


def bars(matches: Matches) -> list[Bar]:
    """Bars of equal width on the zone's clock, oldest first, over the search's period. A count of zero is exact."""
    query = matches.query
    times = [row.time for span in matches.spans for row in table.among([span.first, span.last])]
    if not times:
        return []
    edges = _edges(min(times), max(times), query.zone)
    counted = [list(_counts(matches, span, edges)) for span in matches.spans]
    found = []
    for (start, end), *counts in zip(pairwise(edges), *counted, strict=True):
        since, until = max(start, query.since), min(end, query.until)
        narrowed = " ".join([f"since:{_typed(since, query.zone)} until:{_typed(until, query.zone)}", *query.timeless])
        count, exact = sum(count for count, _ in counts), all(exact for _, exact in counts)
        found.append(Bar(from_micros(since), from_micros(until), count, exact, narrowed))
    return found


def _edges(earliest: int, latest: int, zone: tzinfo) -> list[int]:
    start, end = (
        (zones.local(each, zone).replace(tzinfo=None) - _MONDAY) // MICROSECOND for each in (earliest, latest)
    )
    for width in _WIDTHS:
        if width <= _HOUR:
            # These go by elapsed time, so that an hour which the clock repeats has bars of its own.
            edges = range(earliest - start % width, latest + width + 1, width)
            if len(edges) <= MAX_BARS + 1:
                return list(edges)
        elif len(edges := range(start - start % width, end + width + 1, width)) <= MAX_BARS + 1:
            break
    on_the_clock = sorted({zones.first_at(_MONDAY + edge * MICROSECOND, zone) for edge in edges[:-1]})
    return [*on_the_clock, max(zones.last_before(_MONDAY + edges[-1] * MICROSECOND, zone), latest + 1)]


def _counts(matches: Matches, stretch: Span, edges: list[int]) -> Iterator[tuple[int, bool]]:
    """For each bar, the matches within one stretch, and whether that number is exact."""
    ahead: list[int] = []
    more = True
    for first, beyond in pairwise(timeline.first_seq_at(stretch, edge) for edge in edges):
        if (count := matches.count(Span(first, beyond - 1)) if first < beyond else 0) is not None:
            yield count, True
            continue
        # The index looks past a range's end until it has a match, so what it found there serves the next bars.
        if more and (not ahead or ahead[-1] < beyond):
            ahead = matches.within(Span(first, stretch.last), COUNTED_PER_BAR + 1, newest_first=False)
            more = len(ahead) > COUNTED_PER_BAR
        count = bisect_left(ahead, beyond) - bisect_left(ahead, first)
        if count <= COUNTED_PER_BAR:
            yield count, True
        else:
            yield count * (beyond - first) // (ahead[-1] + 1 - first), False


def _typed(micros: int, zone: tzinfo) -> str:
    """With its offset, so that it means the same to a reader in any zone."""
    return zones.local(micros, zone).isoformat().replace("+00:00", "Z")

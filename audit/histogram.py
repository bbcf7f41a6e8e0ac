"""Counts a search's matches over time, for the histogram.

The work is bounded by the number of bars, not by the number of events.
"""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

from audit import index, search, table, timeline
from audit.items import from_micros
from audit.query import parse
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


@dataclass(frozen=True)
class Bar:
    since: datetime
    until: datetime
    count: int
    exact: bool
    query: str  # The same search, narrowed to this bar.


def histogram(text: str = "") -> list[Bar]:
    """Bars of equal width, oldest first, over the events in the search's time range. A count of zero is exact."""
    query = parse(text)
    expression, spans = search.plan(query)
    times = [row.time for span in spans for row in table.among([span.first, span.last])]
    if not times:
        return []
    edges = _edges(min(times), max(times))
    counted = [list(_counts(expression, span, edges)) for span in spans]
    bars = []
    for (start, end), *counts in zip(pairwise(edges), *counted, strict=True):
        since, until = from_micros(max(start, query.since)), from_micros(min(end, query.until))
        narrowed = f"since:{_typed(since)} until:{_typed(until)} {query.timeless}".strip()
        bars.append(Bar(since, until, sum(count for count, _ in counts), all(exact for _, exact in counts), narrowed))
    return bars


def _edges(earliest: int, latest: int) -> range:
    width = next(width for width in _WIDTHS if latest // width - earliest // width < MAX_BARS)
    return range(earliest // width * width, latest + width + 1, width)


def _counts(expression: str, stretch: Span, edges: range) -> Iterator[tuple[int, bool]]:
    """For each bar, the matches within one stretch, and whether that number is exact."""
    ahead: list[int] = []
    more = True
    for first, beyond in pairwise(timeline.first_seq_at(stretch, edge) for edge in edges):
        if not expression or first >= beyond:
            yield max(beyond - first, 0), True
            continue
        # The index looks past a range's end until it has a match, so what it found there serves the next bars.
        if more and (not ahead or ahead[-1] < beyond):
            ahead = index.matches(expression, Span(first, stretch.last), COUNTED_PER_BAR + 1, newest_first=False)
            more = len(ahead) > COUNTED_PER_BAR
        count = bisect_left(ahead, beyond) - bisect_left(ahead, first)
        if count <= COUNTED_PER_BAR:
            yield count, True
        else:
            yield count * (beyond - first) // (ahead[-1] + 1 - first), False


def _typed(moment: datetime) -> str:
    return moment.isoformat().replace("+00:00", "Z")

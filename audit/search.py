"""Searches the audit. New events are indexed first, so a search finds every event committed before it began."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, tzinfo

from audit import bitmaps, exposures, index, table, timeline
from audit.chain import Row
from audit.engines.current import engine
from audit.errors import NoSuchEvent
from audit.items import Item, item
from audit.query import Query, marked, parse
from audit.timeline import Span
from audit.walk import intact

PAGE_SIZE = 50
MAX_PAGE_SIZE = 500


@dataclass(frozen=True)
class Page:
    items: list[Item]
    next: int | None


class Matches:
    """The events that one query matches, as the audit stands when this is made."""

    def __init__(self, query: Query) -> None:
        index.catch_up()
        self.query = query
        self.spans = timeline.between(query.since, query.until)
        self._first = self.spans[0].first if self.spans else 0
        self._flags = bitmaps.flags(query, Span(self._first, self.spans[-1].last)) if self.spans else None
        self._expression = engine().expression(query) if self._flags is None else ""

    def seqs(self, limit: int, *, before: int | None = None, after: int = 0, newest_first: bool = True) -> list[int]:
        found: list[int] = []
        for span in reversed(self.spans) if newest_first else self.spans:
            rest = Span(max(span.first, after + 1), span.last if before is None else min(span.last, before - 1))
            if rest.first <= rest.last and len(found) < limit:
                found += self.within(rest, limit - len(found), newest_first=newest_first)
        return found

    def within(self, span: Span, limit: int, *, newest_first: bool) -> list[int]:
        if self._flags is None:
            return index.matches(self._expression, span, limit, newest_first=newest_first)
        found: list[int] = []
        start, end = span.first - self._first, span.last + 1 - self._first
        find = self._flags.rfind if newest_first else self._flags.find
        while len(found) < limit and (place := find("1", start, end)) >= 0:
            found.append(self._first + place)
            start, end = (start, place) if newest_first else (place + 1, end)
        return found

    def count(self, span: Span) -> int | None:
        """None if the matches would have to be listed."""
        if self._flags is not None:
            return self._flags.count("1", span.first - self._first, span.last + 1 - self._first)
        return None if self._expression else len(span)


def search(
    text: str = "", zone: tzinfo = UTC, *, before: int | None = None, after: int | None = None, limit: int = PAGE_SIZE
) -> Page:
    """One page, newest first. `next` is the `before` that continues, or None at the end.

    With `after`, the page holds the matches that come soonest after that seq, and `next` is the `after` that
    continues, so a live tail skips nothing however far it falls behind.
    """
    limit = min(max(limit, 1), MAX_PAGE_SIZE)
    seqs = Matches(parse(text, zone)).seqs(limit + 1, before=before, after=after or 0, newest_first=after is None)
    return Page(events(seqs[:limit])[::-1], seqs[limit - 1] if len(seqs) > limit else None)


def one(seq: int) -> Item:
    if 0 < seq <= table.head()[0] and (found := events([seq])):
        return found[0]
    raise NoSuchEvent(seq)


def events(seqs: Sequence[int]) -> list[Item]:
    """These events as they may be shown, oldest first. One that does not match its hash is marked `altered`."""
    stored = table.among(seqs)
    shown = exposures.masked(stored)
    return [item(row) | {"altered": not intact(original)} for row, original in zip(shown, stored, strict=True)]


def events_of_action(*actions: str, but: Sequence[Item] = ()) -> list[Item]:
    """Every event of these actions, oldest first, but for those that the caller has already."""
    known = {event["seq"] for event in but}
    found = _batches(Query(filters=(marked("action", *actions),))) if actions else ()
    return [event for seqs in found for event in events([seq for seq in seqs if seq not in known])]


def batches(query: Query) -> Iterator[list[Row]]:
    """Every match as it is stored, oldest first."""
    return map(table.among, _batches(query))


def _batches(query: Query) -> Iterator[list[int]]:
    matches, after = Matches(query), 0
    while seqs := matches.seqs(table.BATCH, after=after, newest_first=False):
        yield seqs
        if len(seqs) < table.BATCH:
            return
        after = seqs[-1]

"""Searches the audit. New events are indexed first, so a search finds every event committed before it began."""

from collections.abc import Iterator
from dataclasses import dataclass

from audit import exposures, index, table, timeline, tokenizer
from audit.chain import Row
from audit.engines.current import engine
from audit.errors import NoSuchEvent
from audit.items import Item, item
from audit.query import Query, parse
from audit.timeline import Span

PAGE_SIZE = 50
MAX_PAGE_SIZE = 500


@dataclass(frozen=True)
class Page:
    items: list[Item]
    next: int | None


def search(text: str = "", *, before: int | None = None, after: int | None = None, limit: int = PAGE_SIZE) -> Page:
    """One page, newest first. `next` is the `before` that continues, or None at the end.

    With `after`, the page holds the matches that come soonest after that seq, and `next` is the `after` that
    continues, so a live tail skips nothing however far it falls behind.
    """
    limit = min(max(limit, 1), MAX_PAGE_SIZE)
    backwards = after is None
    expression, spans = plan(parse(text))
    seqs: list[int] = []
    for span in reversed(spans) if backwards else spans:
        rest = Span(max(span.first, (after or 0) + 1), span.last if before is None else min(span.last, before - 1))
        if rest.first <= rest.last and len(seqs) <= limit:
            seqs += index.matches(expression, rest, limit + 1 - len(seqs), newest_first=backwards)
    rows = _shown(seqs[:limit])
    return Page([item(row) for row in reversed(rows)], seqs[limit - 1] if len(seqs) > limit else None)


def one(seq: int) -> Item:
    if 0 < seq <= table.head()[0] and (found := _shown([seq])):
        return item(found[0])
    raise NoSuchEvent(seq)


def events_of_action(action: str) -> list[Item]:
    """Every event of one action, oldest first."""
    query = Query(filters=((tokenizer.mark("action", action),),))
    return [item(row) for rows in batches(query) for row in rows]


def batches(query: Query) -> Iterator[list[Row]]:
    """Every match, oldest first."""
    expression, spans = plan(query)
    for span in spans:
        while seqs := index.matches(expression, span, table.BATCH, newest_first=False):
            yield _shown(seqs)
            span = Span(seqs[-1] + 1, span.last)


def plan(query: Query) -> tuple[str, list[Span]]:
    """What to ask the index for, and among which events."""
    index.catch_up()
    return engine().expression(query), timeline.between(query.since, query.until)


def _shown(seqs: list[int]) -> list[Row]:
    return exposures.masked(table.among(seqs))

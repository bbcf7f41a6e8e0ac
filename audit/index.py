"""Maintains and queries the audit's full-text index.

The index is derived from the events after they commit, and is updated in short transactions.
"""

from itertools import pairwise

from django.db import connection
from django.db.models import F

from audit import bitmaps, table, tokenizer
from audit.engines.current import Entries, engine
from audit.items import legible
from audit.models import Bitmap, Event, Setback, Upkeep
from audit.timeline import Span
from audit.transaction import transactional

BATCH = 200
# In older SQLite each compaction adds up to two levels to the index, and one with 2,000 levels reads as corrupt.
COMPACTIONS_PER_REBUILD = 500


def catch_up() -> None:
    """Index every event that was committed before this call."""
    newest = table.head()[0]
    words: dict[int, str] = {}
    while (indexed := _indexed()) < newest:
        # The last indexed event is read again only to compare times with.
        rows = list(map(legible, table.following(indexed - 1, BATCH + 1)))
        entries = [(row.seq, tokenizer.of_event(row)) for row in rows if row.seq > indexed]
        if not entries:
            return
        setbacks = [row.seq for before, row in pairwise(rows) if row.time < before.time]
        _add(indexed, entries, setbacks)
        words.update(entries)
        if (block := (indexed + 1) // bitmaps.BLOCK) < (entries[-1][0] + 1) // bitmaps.BLOCK:
            _finish_block(block, words)
            words = dict(entries)


@transactional
def forget_cut_events() -> None:
    """Were the chain's end cut off, new events would take seqs that count as indexed, and never be found."""
    if _indexed() > table.head()[0]:
        empty()


def matches(expression: str, span: Span, limit: int, *, newest_first: bool) -> list[int]:
    order = "DESC" if newest_first else "ASC"
    if expression:
        return engine().matches(expression, span.first, span.last, limit, order)
    sql = f"SELECT seq FROM audit_event WHERE seq BETWEEN %s AND %s ORDER BY 1 {order} LIMIT %s"
    return [seq for (seq,) in table.fetch(sql, span.first, span.last, limit)]


@transactional
def prepare_compaction() -> None:
    """Every so often, empty the index so that it is built afresh."""
    Upkeep.objects.update(compactions=F("compactions") + 1)
    if Upkeep.objects.get().compactions >= COMPACTIONS_PER_REBUILD:
        empty()


@transactional
def empty() -> None:
    """The next `catch_up` then builds it afresh."""
    with connection.cursor() as cursor:
        cursor.execute(engine().EMPTY_INDEX)
    Setback.objects.all().delete()
    Bitmap.objects.all().delete()
    Upkeep.objects.update(compactions=0, indexed=0)


def _indexed() -> int:
    return int(table.fetch("SELECT indexed FROM audit_upkeep")[0][0])


def _finish_block(block: int, known: dict[int, str]) -> None:
    """`known` spares splitting an event twice when many are indexed in one go."""
    span = Span(block * bitmaps.BLOCK, (block + 1) * bitmaps.BLOCK - 1)
    words, erased = {}, 0
    for rows in table.batches(span.first - 1):
        for row in (legible(row) for row in rows if row.seq <= span.last):
            erased += row.payload is None
            words[row.seq] = (row.payload and known.get(row.seq)) or tokenizer.of_event(row)
        if rows[-1].seq >= span.last:
            break
    _add_bitmaps(span, erased, bitmaps.of_block(block, words))


@transactional
def _add_bitmaps(span: Span, erased: int, made: list[Bitmap]) -> None:
    # A payload that was erased meanwhile must not live on in them.
    if Event.objects.filter(seq__range=(span.first, span.last), payload=None).count() == erased:
        Bitmap.objects.bulk_create(made, ignore_conflicts=True)


@transactional
def _add(indexed: int, entries: Entries, setbacks: list[int]) -> None:
    # Another thread may have indexed the same batch meanwhile.
    if Upkeep.objects.filter(indexed=indexed).update(indexed=entries[-1][0]):
        engine().replace([], entries)
        Setback.objects.bulk_create([Setback(seq) for seq in setbacks])

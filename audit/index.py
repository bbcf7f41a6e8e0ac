"""The full-text index (SQLite's FTS5). It is derived from the events, after their commit and in short transactions."""

from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

from django.db import connection
from django.db.models import F

from audit import table, words
from audit.items import legible
from audit.models import Setback, Upkeep
from audit.query import Phrase, Query
from audit.timeline import Span
from audit.transaction import transactional

BATCH = 200
MERGE_PAGES = 200
MIN_PREFIX = 3
MAX_COMPLETIONS = 8
# In older SQLite each compaction adds up to two levels to the index, and one with 2,000 levels reads as corrupt.
COMPACTIONS_PER_REBUILD = 500


def catch_up() -> None:
    """Index every event that was committed before this call."""
    newest = table.head()[0]
    while (indexed := _indexed()) < newest:
        # The last indexed event is read again only to compare times with.
        rows = list(map(legible, table.following(indexed - 1, BATCH + 1)))
        entries = [(row.seq, words.of_event(row)) for row in rows if row.seq > indexed]
        if not entries:
            return
        setbacks = [row.seq for before, row in pairwise(rows) if row.time < before.time]
        _add(indexed, entries, setbacks)


@transactional
def forget_cut_events() -> None:
    """Were the chain's end cut off, new events would take seqs that count as indexed, and never be found."""
    if _indexed() > table.head()[0]:
        empty()


def expression(query: Query) -> str:
    """The query in FTS5's language, or nothing if every event matches. Typed text is only ever inside quotes."""
    wanted = [_spellings(phrase) for phrase in query.phrases]
    wanted += [_any_of([(mark,) for mark in marks]) for marks in query.filters]
    if not query.excluded:
        return " AND ".join(wanted)
    return f"({' AND '.join(wanted) or _quoted((words.EVERY_EVENT,))}) NOT {_any_of(list(query.excluded))}"


def matches(expression: str, span: Span, limit: int, *, newest_first: bool) -> list[int]:
    order = f"ORDER BY 1 {'DESC' if newest_first else 'ASC'} LIMIT %s"
    if expression:
        sql = f"SELECT rowid FROM audit_index WHERE audit_index MATCH %s AND rowid BETWEEN %s AND %s {order}"
        found = table.fetch(sql, expression, span.first, span.last, limit)
    else:
        found = table.fetch(
            f"SELECT seq FROM audit_event WHERE seq BETWEEN %s AND %s {order}", span.first, span.last, limit
        )
    return [seq for (seq,) in found]


def replace(old: list[tuple[int, str]], new: list[tuple[int, str]]) -> None:
    """The index keeps no copy of an event's words, so it must be given them to take them out."""
    with connection.cursor() as cursor:
        cursor.executemany("INSERT INTO audit_index (audit_index, rowid, words) VALUES ('delete', %s, %s)", old)
        cursor.executemany("INSERT INTO audit_index (rowid, words) VALUES (%s, %s)", new)


@transactional
def prepare_compaction() -> None:
    """Every so often, empty the index so that it is built afresh."""
    Upkeep.objects.update(compactions=F("compactions") + 1)
    if Upkeep.objects.get().compactions >= COMPACTIONS_PER_REBUILD:
        empty()


def compact() -> None:
    """Words that were taken out stay in the index's pages until all its segments are merged into one."""
    # A negative count starts that merge, and positive ones carry it on.
    _merge(-MERGE_PAGES)
    while _merge(MERGE_PAGES):
        pass


@transactional
def empty() -> None:
    """The next `catch_up` then builds it afresh."""
    table.fetch("INSERT INTO audit_index (audit_index) VALUES ('delete-all')")
    Setback.objects.all().delete()
    Upkeep.objects.update(compactions=0, indexed=0)


def _indexed() -> int:
    return int(table.fetch("SELECT indexed FROM audit_upkeep")[0][0])


@transactional
def _add(indexed: int, entries: list[tuple[int, str]], setbacks: list[int]) -> None:
    # Another thread may have indexed the same batch meanwhile.
    if Upkeep.objects.filter(indexed=indexed).update(indexed=entries[-1][0]):
        replace([], entries)
        Setback.objects.bulk_create([Setback(seq) for seq in setbacks])


@transactional
def _merge(pages: int) -> bool:
    """Says whether there was anything to merge: the command itself counts as one change."""
    [(before,)] = table.fetch("SELECT total_changes()")
    table.fetch("INSERT INTO audit_index (audit_index, rank) VALUES ('merge', %s)", pages)
    [(after,)] = table.fetch("SELECT total_changes()")
    return bool(after - before > 1)


def _spellings(phrase: Phrase) -> str:
    """A last word that no event holds is taken as the start of one, so half an id finds its action."""
    *start, last = phrase
    if len(last) < MIN_PREFIX:
        return _quoted(phrase)
    completions = list(islice(_starting_with(last), MAX_COMPLETIONS + 1))
    if not completions:
        return _quoted(phrase)
    if len(completions) > MAX_COMPLETIONS:
        return f"{_string(phrase)} *"
    # FTS5 answers a prefix by reading every match; with whole words it stops when the page is full.
    return _any_of([(*start, word) for word in completions])


def _starting_with(prefix: str) -> Iterator[str]:
    """The indexed words that start so, in order. The prefix itself, if it is a word, is the only one given."""
    lowest = prefix
    while found := table.fetch("SELECT term FROM audit_words WHERE term >= %s LIMIT 1", lowest):
        [(word,)] = found
        if not word.startswith(prefix):
            return
        yield word
        if word == prefix:
            return
        lowest = word + "!"  # Sorts before any longer word.


def _any_of(phrases: list[Phrase]) -> str:
    return f"({' OR '.join(map(_quoted, phrases))})"


def _quoted(phrase: Phrase) -> str:
    # Pairs leave out the punctuation at either end.
    paired = words.pairs(phrase) if phrase[0].isalnum() and phrase[-1].isalnum() else []
    return _string(paired or phrase)


def _string(phrase: Sequence[str]) -> str:
    return '"' + " ".join(phrase).replace('"', '""') + '"'

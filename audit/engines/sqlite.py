"""The audit's triggers and full-text search (FTS5) on SQLite.

SQLite has no TRUNCATE to guard against: deleting all rows runs the trigger for each one.
"""

import string
from collections.abc import Iterator, Sequence
from itertools import islice

from django.db import connection

from audit import table, tokenizer
from audit.chain import KEPT_BY_ERASURE
from audit.engines.current import Entries
from audit.query import Phrase, Query
from audit.transaction import transactional

MERGE_PAGES = 200
MAX_COMPLETIONS = 8

_NEWEST = "SELECT 1 FROM audit_event WHERE seq = (SELECT max(seq) FROM audit_event)"
_UNCHANGED = " AND ".join(f"NEW.{column} IS OLD.{column}" for column in KEPT_BY_ERASURE)

INSTALL_TRIGGERS = (
    # INSERT OR REPLACE would remove a row without running the delete trigger.
    """CREATE TRIGGER audit_event_insert BEFORE INSERT ON audit_event
    WHEN NEW.seq IS NOT (SELECT coalesce(max(seq), 0) + 1 FROM audit_event)
    BEGIN SELECT RAISE(ABORT, 'The audit is append-only: an event can only follow the newest one.'); END""",
    f"""CREATE TRIGGER audit_event_update BEFORE UPDATE ON audit_event
    WHEN NOT ({_UNCHANGED} AND NEW.salt IS NULL AND NEW.payload IS NULL
        AND OLD.event NOT IN ('audit.erased', 'audit.archived')
        AND EXISTS ({_NEWEST} AND event = 'audit.erased' AND json_extract(payload, '$.seq') = OLD.seq))
    BEGIN SELECT RAISE(ABORT, 'The audit is append-only: an event cannot be changed.'); END""",
    f"""CREATE TRIGGER audit_event_delete BEFORE DELETE ON audit_event
    WHEN NOT EXISTS ({_NEWEST} AND seq > OLD.seq
        AND event = 'audit.archived' AND json_extract(payload, '$.last') >= OLD.seq)
    BEGIN SELECT RAISE(ABORT, 'The audit is append-only: an event cannot be deleted.'); END""",
)
REMOVE_TRIGGERS = tuple(f"DROP TRIGGER audit_event_{operation}" for operation in ("insert", "update", "delete"))

# audit.words splits the text, so the tokenizer must break at spaces only. The quote is escaped for FTS5, then for SQL.
_PUNCTUATION = string.punctuation.replace("'", "''").replace('"', '""')
CREATE_INDEX = (
    f"""CREATE VIRTUAL TABLE audit_index
    USING fts5(words, content='', columnsize=0, tokenize="ascii tokenchars '{_PUNCTUATION}'")""",
    "CREATE VIRTUAL TABLE audit_words USING fts5vocab(audit_index, instance)",
)
EMPTY_INDEX = "INSERT INTO audit_index (audit_index) VALUES ('delete-all')"


def triggers_intact() -> bool:
    found = table.fetch("SELECT sql FROM sqlite_master WHERE type = 'trigger' AND lower(tbl_name) = 'audit_event'")
    return {sql for (sql,) in found} == set(INSTALL_TRIGGERS)


def expression(query: Query) -> str:
    wanted = [_spellings(phrase) for phrase in query.phrases]
    wanted += [_any_of(list(group)) for group in query.filters]
    if not query.excluded:
        return " AND ".join(wanted)
    return f"({' AND '.join(wanted) or _quoted((tokenizer.EVERY_EVENT,))}) NOT {_any_of(list(query.excluded))}"


def matches(expression: str, first: int, last: int, limit: int, order: str) -> list[int]:
    sql = f"SELECT rowid FROM audit_index WHERE audit_index MATCH %s AND rowid BETWEEN %s AND %s ORDER BY 1 {order}"
    return [seq for (seq,) in table.fetch(f"{sql} LIMIT %s", expression, first, last, limit)]


def replace(old: Entries, new: Entries) -> None:
    """The index keeps no copy of an event's words, so it must be given them to take them out."""
    with connection.cursor() as cursor:
        cursor.executemany("INSERT INTO audit_index (audit_index, rowid, words) VALUES ('delete', %s, %s)", old)
        cursor.executemany("INSERT INTO audit_index (rowid, words) VALUES (%s, %s)", new)


def purge() -> bool:
    """Words that were taken out stay in the index's pages until all its segments are merged into one."""
    # A negative count starts that merge, and positive ones carry it on.
    _merge(-MERGE_PAGES)
    while _merge(MERGE_PAGES):
        pass
    [(busy, _, _)] = table.fetch("PRAGMA wal_checkpoint(TRUNCATE)")
    return not busy


@transactional
def _merge(pages: int) -> bool:
    """Says whether there was anything to merge: the command itself counts as one change."""
    [(before,)] = table.fetch("SELECT total_changes()")
    table.fetch("INSERT INTO audit_index (audit_index, rank) VALUES ('merge', %s)", pages)
    [(after,)] = table.fetch("SELECT total_changes()")
    return bool(after - before > 1)


def _spellings(phrase: Phrase) -> str:
    *start, last = phrase
    if len(last) < tokenizer.MIN_PREFIX:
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
    return _string(tokenizer.as_indexed(phrase))


def _string(phrase: Sequence[str]) -> str:
    return '"' + " ".join(phrase).replace('"', '""') + '"'

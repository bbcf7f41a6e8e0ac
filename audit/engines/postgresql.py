"""The audit's triggers and full-text search on PostgreSQL. A search finds exactly what it finds on SQLite.

A tsvector loses word positions in a long text, so it only narrows the search. Phrases are then matched in the text.
"""

from django.db import connection
from psycopg.sql import quote

from audit import table, tokenizer
from audit.chain import KEPT_BY_ERASURE
from audit.engines.current import Entries
from audit.query import Phrase, Query

# A tsvector takes terms of 2 kB, and 1 MB in all. An event with more has one term, for which every search asks.
MAX_TERM_CHARACTERS = 128
MAX_TERM_BYTES = 500_000
TOO_MANY_TERMS = "::many"
# A common word fills a page from this many events, which spares sorting all that hold it.
NEARBY = 2000

_OLD, _NEW = (", ".join(f"{row}.{column}" for column in KEPT_BY_ERASURE) for row in ("OLD", "NEW"))
_GUARD = f"""
DECLARE
    newest audit_event;
BEGIN
    IF TG_OP = 'INSERT' THEN
        IF NEW.seq = (SELECT coalesce(max(seq), 0) + 1 FROM audit_event) THEN RETURN NEW; END IF;
        RAISE integrity_constraint_violation
            USING MESSAGE = 'The audit is append-only: an event can only follow the newest one.';
    END IF;
    SELECT * INTO newest FROM audit_event ORDER BY seq DESC LIMIT 1;
    IF TG_OP = 'UPDATE' AND newest.event = 'audit.erased' THEN
        IF ({_NEW}) = ({_OLD}) AND NEW.salt IS NULL AND NEW.payload IS NULL
            AND OLD.event NOT IN ('audit.erased', 'audit.archived')
            AND (newest.payload::json ->> 'seq')::bigint = OLD.seq THEN RETURN NEW; END IF;
    ELSIF TG_OP = 'DELETE' AND newest.event = 'audit.archived' THEN
        IF newest.seq > OLD.seq AND (newest.payload::json ->> 'last')::bigint >= OLD.seq THEN RETURN OLD; END IF;
    END IF;
    RAISE integrity_constraint_violation
        USING MESSAGE = 'The audit is append-only: an event cannot be changed or deleted.';
END"""
_TRIGGERS = {
    f"audit_event_{operation.lower()}": f"BEFORE {operation} ON audit_event FOR EACH {scope}"
    for operation, scope in (("INSERT", "ROW"), ("UPDATE", "ROW"), ("DELETE", "ROW"), ("TRUNCATE", "STATEMENT"))
}
_DEFINITIONS = [f"CREATE TRIGGER {name} {when} EXECUTE FUNCTION audit_guard()" for name, when in _TRIGGERS.items()]

INSTALL_TRIGGERS = (
    f"CREATE FUNCTION audit_guard() RETURNS trigger LANGUAGE plpgsql AS $${_GUARD}$$",
    *_DEFINITIONS,
    # Otherwise a session that calls itself a replica would pass them by.
    *(f"ALTER TABLE audit_event ENABLE ALWAYS TRIGGER {name}" for name in _TRIGGERS),
)
REMOVE_TRIGGERS = ("DROP FUNCTION audit_guard CASCADE",)

CREATE_INDEX = (
    "CREATE TABLE audit_index (seq bigint PRIMARY KEY, words text NOT NULL, terms tsvector NOT NULL)",
    # Every search reads the whole list of pending entries.
    "CREATE INDEX audit_index_terms ON audit_index USING gin (terms) WITH (gin_pending_list_limit = 512)",
    # The planner's statistics hold samples, which an erasure would leave behind.
    "ALTER TABLE audit_index ALTER words SET STATISTICS 0, ALTER terms SET STATISTICS 0",
    "ALTER TABLE audit_event ALTER payload SET STATISTICS 0",
)
EMPTY_INDEX = "TRUNCATE audit_index"

# A rule or a row policy could swallow or hide events as well as a trigger could.
_GUARDS = """
SELECT pg_get_triggerdef(pg_trigger.oid, true), tgenabled, prosrc
FROM pg_trigger JOIN pg_proc ON pg_proc.oid = tgfoid JOIN pg_class ON pg_class.oid = tgrelid
WHERE tgrelid = 'audit_event'::regclass AND NOT relrowsecurity
    AND NOT EXISTS (SELECT FROM pg_rewrite WHERE ev_class = tgrelid)"""


def triggers_intact() -> bool:
    return set(table.fetch(_GUARDS)) == {(definition, "A", _GUARD) for definition in _DEFINITIONS}


def expression(query: Query) -> str:
    wanted = [_holding(phrase, begun=_is_unfinished(phrase[-1])) for phrase in query.phrases]
    wanted += [f"({' OR '.join(map(_holding, group))})" for group in query.filters]
    wanted += [f"NOT {_holding(phrase)}" for phrase in query.excluded]
    return " AND ".join(wanted)


def matches(expression: str, first: int, last: int, limit: int, order: str) -> list[int]:
    if order == "ASC":
        near, far = (first, min(last, first + NEARBY - 1)), (first + NEARBY, last)
    else:
        near, far = (max(first, last - NEARBY + 1), last), (first, last - NEARBY)
    sql = f"SELECT seq FROM audit_index WHERE {expression.replace('%', '%%')} AND seq BETWEEN %s AND %s"
    found = table.fetch(f"{sql} ORDER BY seq {order} LIMIT %s", *near, limit)
    if len(found) < limit and far[0] <= far[1]:
        # The sum keeps the planner from walking every event in order, hoping to meet a rare word soon.
        found += table.fetch(f"{sql} ORDER BY seq + 0 {order} LIMIT %s", *far, limit - len(found))
    return [seq for (seq,) in found]


def replace(old: Entries, new: Entries) -> None:
    with connection.cursor() as cursor:
        if old:
            cursor.execute("DELETE FROM audit_index WHERE seq = ANY(%s)", [[seq for seq, _ in old]])
        cursor.executemany(
            "INSERT INTO audit_index VALUES (%s, %s, array_to_tsvector(string_to_array(%s, ' ')))",
            [(seq, f" {text} ", _terms(text)) for seq, text in new],
        )


def purge() -> bool:
    """This frees the old rows. Overwriting them, and dropping the server's log of them, is up to the server."""
    with connection.cursor() as cursor:
        cursor.execute("VACUUM (INDEX_CLEANUP ON, TRUNCATE OFF) audit_event, audit_index")
    return True


def _terms(text: str) -> str:
    terms = " ".join({word[:MAX_TERM_CHARACTERS] for word in text.split(" ")})
    return terms if len(terms.encode()) <= MAX_TERM_BYTES else TOO_MANY_TERMS


def _is_unfinished(word: str) -> bool:
    if len(word) < tokenizer.MIN_PREFIX:
        return False
    return not matches(_holding((word,)), 1, table.head()[0], 1, "DESC")


def _holding(phrase: Phrase, begun: bool = False) -> str:
    """The condition that an event holds the words in a row. With `begun`, the last may be the start of a longer one."""
    *start, last = phrase
    terms = [*map(_term, (*start, *tokenizer.pairs(start if begun else phrase))), _term(last) + (":*" if begun else "")]
    narrowed = f"{' & '.join(terms)} | {_term(TOO_MANY_TERMS)}"
    text = f" {' '.join(phrase)}{'' if begun else ' '}"
    return f"(terms @@ {quote(narrowed)}::tsquery AND strpos(words, {quote(text)}) > 0)"


def _term(word: str) -> str:
    return "'" + word[:MAX_TERM_CHARACTERS].replace("\\", "\\\\").replace("'", "''") + "'"

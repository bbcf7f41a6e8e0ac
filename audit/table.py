"""Reads and appends rows of the event table with plain SQL.

Each read is complete when it returns, so no reader holds a transaction open.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from django.db import OperationalError, connection

from audit import statements
from audit.chain import GENESIS, Row
from audit.items import legible

BATCH = 500
# Lower than any seq, even a forged one.
BEFORE_ALL = -(2**63)

_COLUMNS = ", ".join(Row._fields)
_INSERT = f"INSERT INTO audit_event ({_COLUMNS}) VALUES ({', '.join(['%s'] * len(Row._fields))})"

# SQLite lets any column hold any type.
_HEAD = "SELECT seq, CAST(hash AS BYTEA) FROM audit_event ORDER BY seq DESC LIMIT 1"


def fetch(sql: str, *parameters: Any) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return list(cursor.fetchall())


def head() -> tuple[int, bytes]:
    """The seq and hash of the newest event."""
    return statements.read(_HEAD) or (0, GENESIS)


def oldest() -> int:
    """The seq of the oldest event that retention has left."""
    return int(fetch("SELECT coalesce(min(seq), 1) FROM audit_event")[0][0])


def append(rows: Sequence[Row]) -> None:
    for row in rows:
        statements.write(_INSERT, *row)


def among(seqs: Sequence[int]) -> list[Row]:
    """These events, for showing. Only `following` gives rows exactly as they are stored."""
    rows = _select(f"WHERE seq IN ({', '.join(['%s'] * len(seqs))}) ORDER BY seq", *seqs) if seqs else []
    return list(map(legible, rows))


def following(seq: int, limit: int = BATCH) -> list[Row]:
    return _select("WHERE seq > %s ORDER BY seq LIMIT %s", seq, limit)


def batches(after: int) -> Iterator[list[Row]]:
    """Every event after a seq, including those recorded while the caller reads."""
    while rows := following(after):
        yield rows
        after = rows[-1].seq


def payloads(after: int) -> Iterator[list[tuple[int, str]]]:
    """Like `batches`, for a reader that needs no other column. An erased payload is empty."""
    sql = "SELECT seq, coalesce(CAST(payload AS TEXT), '') FROM audit_event WHERE seq > %s ORDER BY seq LIMIT %s"
    while found := _fetch_leniently(sql, after, BATCH):
        yield found
        after = found[-1][0]


def _select(clause: str, *parameters: Any) -> list[Row]:
    return list(map(Row._make, _fetch_leniently(f"SELECT {_COLUMNS} FROM audit_event {clause}", *parameters)))


def _fetch_leniently(sql: str, *parameters: Any) -> list[Any]:
    try:
        return fetch(sql, *parameters)
    except OperationalError as error:
        if "UTF-8" not in str(error):
            raise
        # A damaged byte must fail the hash of its own event, not the reading of the whole batch.
        connection.connection.text_factory = lambda data: data.decode(errors="backslashreplace")
        try:
            return fetch(sql, *parameters)
        finally:
            connection.connection.text_factory = str

"""Runs fixed SQL directly on the calling thread's connection, for the few statements that every action makes.

Django's cursor costs several times what the database spends on one of these. Django's error types and transactions
still apply. The SQL is written for PostgreSQL, and the few words that differ are translated for SQLite.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections


def read(sql: str, *parameters: object) -> tuple[Any, ...] | None:
    """The one row that the statement gives, if any."""
    rows, _ = _run(sql, parameters)
    return rows[0] if rows else None


def write(sql: str, *parameters: object) -> int:
    """How many rows the statement changed."""
    return _run(sql, parameters)[1]


def _run(sql: str, parameters: Sequence[Any]) -> tuple[list[Any], int]:
    database = connections[DEFAULT_DB_ALIAS]
    if database.vendor != "sqlite":
        # Closing the cursor is what hands the connection back to the pool.
        with database.cursor() as cursor:
            cursor.execute(sql, parameters)
            return cursor.fetchall() if cursor.description else [], cursor.rowcount
    if database.connection is None:
        database.ensure_connection()
    database.validate_no_broken_transaction()
    with database.wrap_database_errors:
        cursor = database.connection.execute(_for_sqlite(sql), parameters)
        return cursor.fetchall(), cursor.rowcount


@lru_cache(maxsize=256)
def _for_sqlite(sql: str) -> str:
    return sql.replace("%s", "?").replace("json_build_array", "json_array").replace("AS BYTEA", "AS BLOB")

"""Dumps every app's tables to backup records and loads them back, for both SQLite and PostgreSQL.

The schema comes from the migrations that were applied, never from the current models, so this works for a backup from
any release.
"""

import base64
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import orjson
from django.core.management.color import no_style
from django.db import connection, models
from django.db.migrations.loader import MigrationLoader

from audit.engines.current import engine
from console.storage.backups.records import LINE_BYTES, Record

Tables = dict[str, type[models.Model]]

# These columns are not redacted. Only an unfinished call has them, and no restore takes one up again.
WITHHELD = ("exact_args", "sight")


def tables_for_migrations(migrations: Iterable[tuple[str, str]]) -> Tables:
    state = MigrationLoader(None).project_state(list(migrations))
    return {model._meta.db_table: model for model in state.apps.get_models(include_auto_created=True)}


@contextmanager
def snapshot() -> Iterator[None]:
    """Within it the database reads as of one moment, and no writer waits."""
    with connection.cursor() as cursor:
        cursor.execute("BEGIN" if connection.vendor == "sqlite" else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        try:
            if connection.vendor == "postgresql":
                # It is idle while files are read.
                cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
            # The moment is that of the first read.
            cursor.execute("SELECT count(*) FROM django_migrations")
            yield
        finally:
            connection.connection.rollback()


def read(tables: Tables) -> Generator[Record, None, None]:
    """Close it before the snapshot ends: until then it may have the connection in use."""
    for table, model in tables.items():
        columns = list(_fields(model))
        taken = ", ".join("NULL" if column in WITHHELD else _quoted(column) for column in columns)
        rows, size = [], 0
        for row in _stream(f"SELECT {taken} FROM {_quoted(table)}"):
            text = orjson.dumps(row, default=_tagged, option=orjson.OPT_NAIVE_UTC)
            rows.append(orjson.Fragment(text))
            if (size := size + len(text)) >= LINE_BYTES:
                yield ["rows", table, columns, rows]
                rows, size = [], 0
        if rows:
            yield ["rows", table, columns, rows]


def check(tables: Tables, record: Record) -> None:
    """Raise ValueError unless the rows are of one of these tables."""
    match record:
        case ["rows", str(table), list(columns), list()] if table in tables:
            if sorted(map(str, columns)) == sorted(_fields(tables[table])):
                return
    raise ValueError("it holds rows that fit no table")


@contextmanager
def replacing(tables: Tables) -> Iterator[None]:
    """Within a transaction, in which `insert` gives the tables all their rows."""
    # The audit's triggers would refuse a chain whose start has been archived. Migrations have made some rows.
    _execute([*engine().REMOVE_TRIGGERS, *(f"DELETE FROM {_quoted(table)}" for table in tables)])
    # On PostgreSQL this also defers every foreign key again, some of which migrations have made immediate.
    connection.check_constraints()
    yield
    connection.check_constraints()
    _execute([*connection.ops.sequence_reset_sql(no_style(), list(tables.values())), *engine().INSTALL_TRIGGERS])


def insert(tables: Tables, record: Record) -> None:
    check(tables, record)
    _, table, columns, rows = record
    fields = [_fields(tables[table])[column] for column in columns]
    sql = f"INSERT INTO {_quoted(table)} ({_quoted(*columns)}) VALUES ({', '.join(['%s'] * len(columns))})"
    with connection.cursor() as cursor:
        cursor.executemany(sql, [[_stored(*cell) for cell in zip(fields, row, strict=True)] for row in rows])


def _stream(sql: str) -> Iterator[Any]:
    with connection.cursor() as cursor:
        yield from cursor.execute(sql) if connection.vendor == "sqlite" else cursor.stream(sql)


def _tagged(value: bytes) -> dict[str, str]:
    return {"base64": base64.b64encode(value).decode()}


def _stored(field: models.Field, value: Any) -> Any:
    if isinstance(value, dict):
        return base64.b64decode(value["base64"])
    if value and isinstance(field, models.DateTimeField):
        return connection.ops.adapt_datetimefield_value(datetime.fromisoformat(value))
    return value


def _fields(model: type[models.Model]) -> dict[str, models.Field]:
    return {str(field.column): field for field in model._meta.local_concrete_fields}


def _quoted(*names: str) -> str:
    return ", ".join(map(connection.ops.quote_name, names))


def _execute(statements: Iterable[str]) -> None:
    with connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)

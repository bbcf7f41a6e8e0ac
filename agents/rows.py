"""Model rows by SQL that is built once, for the few queries that every action makes.

The ORM compiles a query each time that it runs, which costs several times what the database spends on it.
Everything off that path uses the ORM.
"""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections, models

from agents.fields import RedactedDocument

# Values of these columns are the same to Python and to the database.
_UNCONVERTED = (models.TextField, models.CharField, models.IntegerField, models.BooleanField, models.ForeignKey)

Converter = Callable[[Any, Any, Any], Any]


def select(kinds: tuple[type[models.Model], ...], source: str, params: Sequence[object]) -> list[Any] | None:
    """The first row of `SELECT <every column> FROM <source>`, as one instance of each model, or None for each that
    an outer join left empty. Instances may be shared between callers, so change a row only through `update`."""
    database = connections[DEFAULT_DB_ALIAS]
    with database.cursor() as cursor:
        cursor.execute(f"SELECT {_columns(kinds)} FROM {source} LIMIT 1", params)  # type: ignore[arg-type]
        row = cursor.fetchone()
    if row is None:
        return None
    instances, start = [], 0
    for kind in kinds:
        end = start + len(kind._meta.concrete_fields)
        instances.append(None if row[start] is None else _instance_maker(kind)(kind, row[start:end]))
        start = end
    return instances


def insert(instance: models.Model) -> None:
    meta = instance._meta
    names = tuple(field.attname for field in meta.concrete_fields)
    columns = ", ".join(f'"{name}"' for name in names)
    sql = f"INSERT INTO {meta.db_table} ({columns}) VALUES ({', '.join(['%s'] * len(names))})"
    _execute(sql, type(instance), [(name, getattr(instance, name)) for name in names])
    instance._state.adding = False


def update(kind: type[models.Model], where: dict[str, Any], changes: dict[str, Any]) -> bool:
    """Whether a row matched."""
    assignments = ", ".join(f'"{name}" = %s' for name in changes)
    conditions = " AND ".join(f'"{name}" = %s' for name in where)
    sql = f"UPDATE {kind._meta.db_table} SET {assignments} WHERE {conditions}"
    return _execute(sql, kind, [*changes.items(), *where.items()]) > 0


def _execute(sql: str, kind: type[models.Model], values: Iterable[tuple[str, Any]]) -> int:
    database, converted = connections[DEFAULT_DB_ALIAS], _converted_fields(kind)
    params = [
        converted[name].get_db_prep_value(value, database) if name in converted else value for name, value in values
    ]
    with database.cursor() as cursor:
        cursor.execute(sql, params)
        return int(cursor.rowcount)


@functools.cache
def _instance_maker(kind: type[models.Model]) -> Callable[..., models.Model]:
    """A row that holds nothing to redact makes the same instance every time, so an unchanged one is made once."""
    redacted = any(isinstance(field, RedactedDocument) for field in kind._meta.concrete_fields)
    return _instance if redacted else functools.lru_cache(maxsize=1024)(_instance)


def _instance(kind: type[models.Model], row: Sequence[Any]) -> models.Model:
    values, database = list(row), connections[DEFAULT_DB_ALIAS]
    for position, column, convert in _converters(kind, database.vendor):
        values[position] = convert(values[position], column, database)
    return kind.from_db(DEFAULT_DB_ALIAS, (), values)


@functools.cache
def _columns(kinds: tuple[type[models.Model], ...]) -> str:
    return ", ".join(f"{kind._meta.db_table}.{field.column}" for kind in kinds for field in kind._meta.concrete_fields)


@functools.cache
def _converted_fields(kind: type[models.Model]) -> dict[str, Any]:
    return {field.attname: field for field in kind._meta.concrete_fields if not isinstance(field, _UNCONVERTED)}


@functools.cache
def _converters(kind: type[models.Model], vendor: str) -> list[tuple[int, Any, Converter]]:
    database = connections[DEFAULT_DB_ALIAS]
    columns = [field.get_col(kind._meta.db_table) for field in kind._meta.concrete_fields]
    return [
        (position, column, convert)
        for position, column in enumerate(columns)
        for convert in [*database.ops.get_db_converters(column), *column.get_db_converters(database)]
    ]

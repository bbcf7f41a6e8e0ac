"""Reads and writes model rows with prebuilt SQL, for the few queries that every action makes.

The ORM compiles a query each time that it runs, which costs several times what the database spends on it. Code outside
that common path uses the ORM.
"""

import functools
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, date, datetime
from typing import Any, NamedTuple, TypeVar

import orjson
from django.db import DEFAULT_DB_ALIAS, models
from django.db.models.base import ModelState

from agents.fields import KEPT_PACKED, PACKED, Document, RedactedDocument
from audit import statements

M = TypeVar("M", bound=models.Model)
Kind = type[models.Model]

# These can run to megabytes and are seldom wanted. As with the ORM's `defer`, each is read when it is first used.
DEFERRED = {("agents_action", "touches")}


class _Conversion(NamedTuple):
    read: Callable[[Any], Any]
    write: Callable[[Any], Any]


def new(kind: type[M], **values: Any) -> M:
    """An instance that is not yet stored."""
    fixed, made = _defaults(kind)
    return _instance(kind, fixed | {name: make() for name, make in made.items() if name not in values} | values)


def attach(instance: models.Model, **related: models.Model) -> None:
    """Set foreign keys to these instances."""
    instance._state.fields_cache.update(related)
    vars(instance).update({f"{name}_id": other.pk for name, other in related.items()})


def select(kinds: tuple[Kind, ...], source: str, params: Sequence[object]) -> list[Any] | None:
    """The first row of `SELECT <every column but the deferred> FROM <source>`, as one instance of each model, or None
    for each that an outer join left empty."""
    row = statements.read(_selection(kinds, source), *params)
    return None if row is None else [_load(kind, array) for kind, array in zip(kinds, row, strict=True)]


def insert(instance: models.Model) -> None:
    kind, values = type(instance), vars(instance)
    statements.write(_insertion(kind), *_stored(kind, [(name, values[name]) for name in _names(kind)]))
    instance._state.adding = False


def update(kind: Kind, where: dict[str, Any], changes: dict[str, Any]) -> bool:
    """Whether a row matched."""
    sql = _change(kind, tuple(changes), tuple(where))
    return statements.write(sql, *_stored(kind, [*changes.items(), *where.items()])) > 0


def _instance(kind: type[M], values: dict[str, Any]) -> M:
    # As unpickling does it. A model's constructor would look at each field in turn.
    instance = kind.__new__(kind)
    vars(instance).update(values, _state=ModelState())
    return instance


def _load(kind: Kind, array: str) -> models.Model | None:
    row = orjson.loads(array)
    if row[0] is None:
        return None
    values = dict(zip(_selected(kind), row, strict=True))
    for name in _redacted(kind):
        # A large card takes tens of megabytes once unpacked, and its worker and its agent want only the summary.
        if (values.get(name) or "").startswith(PACKED):
            values.setdefault(KEPT_PACKED, {})[name] = values.pop(name)
    for name, conversion in _conversions(kind).items():
        if values.get(name) is not None:
            values[name] = conversion.read(values[name])
    instance = _instance(kind, values)
    instance._state.adding, instance._state.db = False, DEFAULT_DB_ALIAS
    return instance


def _stored(kind: Kind, values: Iterable[tuple[str, Any]]) -> list[Any]:
    known = _conversions(kind)
    return [known[name].write(value) if name in known and value is not None else value for name, value in values]


@functools.cache
def _names(kind: Kind) -> tuple[str, ...]:
    return tuple(field.attname for field in kind._meta.concrete_fields)


@functools.cache
def _selected(kind: Kind) -> tuple[str, ...]:
    return tuple(name for name in _names(kind) if (kind._meta.db_table, name) not in DEFERRED)


@functools.cache
def _redacted(kind: Kind) -> tuple[str, ...]:
    return tuple(field.attname for field in kind._meta.concrete_fields if isinstance(field, RedactedDocument))


@functools.cache
def _defaults(kind: Kind) -> tuple[dict[str, Any], dict[str, Callable[[], Any]]]:
    fields = kind._meta.concrete_fields
    made = {field.attname: field.default for field in fields if field.has_default() and callable(field.default)}
    return {field.attname: field.get_default() for field in fields}, made


@functools.cache
def _conversions(kind: Kind) -> dict[str, _Conversion]:
    found = {}
    for field in kind._meta.concrete_fields:
        match field:
            case Document():
                found[field.attname] = _Conversion(field.from_db_value, field.get_prep_value)
            case models.BooleanField():
                found[field.attname] = _Conversion(bool, bool)
            case models.DateTimeField():
                # Both databases are set to UTC, and only PostgreSQL says so.
                found[field.attname] = _Conversion(
                    lambda text: datetime.fromisoformat(text).replace(tzinfo=UTC),
                    lambda moment: str(moment.astimezone(UTC).replace(tzinfo=None)),
                )
            case models.DateField():
                found[field.attname] = _Conversion(date.fromisoformat, date.isoformat)
    return found


@functools.cache
def _selection(kinds: tuple[Kind, ...], source: str) -> str:
    """A row comes as one JSON array, since Python's SQLite module lets other threads in between any two columns."""
    rows = (", ".join(f'{kind._meta.db_table}."{name}"' for name in _selected(kind)) for kind in kinds)
    arrays = ", ".join(f"CAST(json_build_array({row}) AS TEXT)" for row in rows)
    return f"SELECT {arrays} FROM {source} LIMIT 1"


@functools.cache
def _insertion(kind: Kind) -> str:
    columns = ", ".join(f'"{name}"' for name in _names(kind))
    return f"INSERT INTO {kind._meta.db_table} ({columns}) VALUES ({', '.join(['%s'] * len(_names(kind)))})"


@functools.cache
def _change(kind: Kind, changed: tuple[str, ...], matched: tuple[str, ...]) -> str:
    assignments = ", ".join(f'"{name}" = %s' for name in changed)
    conditions = " AND ".join(f'"{name}" = %s' for name in matched)
    return f"UPDATE {kind._meta.db_table} SET {assignments} WHERE {conditions}"

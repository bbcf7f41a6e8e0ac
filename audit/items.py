"""Converts a stored event to the form that pages and the API show. The event's hash covers every value shown."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import orjson

from audit.chain import Row

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
EARLIEST = (datetime.min.replace(tzinfo=UTC) - EPOCH) // MICROSECOND
LATEST = (datetime.max.replace(tzinfo=UTC) - EPOCH) // MICROSECOND
LABELS = ("event", "actor", "seat", "run", "action", "tool", "verdict")

Item = dict[str, Any]

_TYPES = (int, int, int, *[str] * len(LABELS), bytes, bytes, bytes, bytes, str)


def to_micros(moment: datetime) -> int:
    return (moment - EPOCH) // MICROSECOND


def from_micros(micros: int) -> datetime:
    return EPOCH + micros * MICROSECOND


def iso(moment: datetime) -> str:
    """How every time is written for programs. Its width is fixed, so that times sort as text."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds")


def legible(row: Row) -> Row:
    """SQLite lets any column hold any type. A row that was tampered so must still be shown; verification names it."""
    if tuple(map(type, row)) != _TYPES:
        row = Row._make(map(_as_type, row, _TYPES))
    return row if EARLIEST <= row.time <= LATEST else row._replace(time=0)


def _as_type(value: object, kind: type) -> object:
    if value is None or isinstance(value, kind):
        return value
    return {int: 0, str: repr(value), bytes: repr(value).encode()}[kind]


def header(row: Row) -> Item:
    time = iso(from_micros(row.time))
    return {"seq": row.seq, "time": time} | {label: getattr(row, label) or None for label in LABELS}


def payload(row: Row) -> Item | None:
    """None once erased."""
    return None if row.payload is None else parsed(row.payload)


def parsed(text: str) -> Item:
    """Text that was tampered into something other than a JSON object is shown, not tripped over."""
    with suppress(orjson.JSONDecodeError):
        if isinstance(fields := orjson.loads(text), dict):
            return fields
    return {"unreadable": text}


def item(row: Row) -> Item:
    return header(row) | {"payload": payload(row)}

"""An event as people and programs see it. Every value shown is covered by the event's hash."""

from datetime import UTC, datetime, timedelta
from typing import Any

import orjson

from audit.chain import Row

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
LABELS = ("event", "actor", "seat", "run", "action", "tool", "verdict")

Item = dict[str, Any]


def to_micros(moment: datetime) -> int:
    return (moment - EPOCH) // MICROSECOND


def from_micros(micros: int) -> datetime:
    return EPOCH + micros * MICROSECOND


def header(row: Row) -> Item:
    time = from_micros(row.time).isoformat(timespec="microseconds")
    return {"seq": row.seq, "time": time} | {label: getattr(row, label) or None for label in LABELS}


def payload(row: Row) -> Any:
    """None once erased. Text that was tampered into something other than JSON is shown, not tripped over."""
    try:
        return None if row.payload is None else orjson.loads(row.payload)
    except orjson.JSONDecodeError:
        return {"unreadable": str(row.payload)}


def item(row: Row) -> Item:
    return header(row) | {"payload": payload(row)}

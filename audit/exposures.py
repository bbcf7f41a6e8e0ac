"""Events that hold a value from before it was stored in the vault. It is masked when shown, and gone once erased."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import orjson

from audit import items, table
from audit.chain import Row
from vault import store
from vault.redactor import Redactor

MOST_LISTED = 200

_clean_up_to: WeakKeyDictionary[Redactor, int] = WeakKeyDictionary()


@dataclass(frozen=True)
class Exposure:
    seq: int
    name: str


def find() -> list[Exposure]:
    """The oldest of them. After a change to the vault this reads every event: the index knows only plain spellings."""
    if not store.status().secrets:
        return []
    redactor = store.redactor()
    found: list[Exposure] = []
    for batch in table.payloads(_clean_up_to.get(redactor, table.BEFORE_ALL)):
        if redactor.stored_name([_as_written(payload) for _, payload in batch]):
            found += [Exposure(seq, name) for seq, payload in batch if (name := held_by(payload))]
        if not found:
            _clean_up_to[redactor] = batch[-1][0]
        if len(found) >= MOST_LISTED:
            break
    return found[:MOST_LISTED]


def masked(row: Row) -> Row:
    """The row as it may be shown. A masked one loses its salt, with which its digest could confirm a guess."""
    if not held_by(row.payload):
        return row
    return row._replace(salt=None, payload=orjson.dumps(store.redactor().data(items.payload(row))).decode())


def held_by(payload: str | None) -> str:
    """The name of a secret whose value is in an event's payload, if there is one."""
    label = store.redactor().stored_name(_as_written(payload or ""))
    return (label or "").partition("@")[0]


def _as_written(payload: str) -> object:
    # JSON without escapes reads the same as its strings do, which spares parsing nearly every event.
    return items.parsed(payload) if "\\" in payload else payload

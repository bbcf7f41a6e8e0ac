"""Events that hold a value from before it was stored in the vault. It is masked when shown, and gone once erased.

A sealed vault cannot mask, so the details of such events are then withheld.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from weakref import WeakKeyDictionary

import orjson
from django.db.models import Max

from audit import items, table
from audit.chain import Row
from audit.transaction import transactional
from audit.walk import REMOVALS
from vault import store
from vault.models import Copy, Version
from vault.redactor import Redactor

MAX_LISTED = 200
WITHHELD = orjson.dumps({"summary": "details withheld until the vault is unlocked", "sealed": True}).decode()

_clean_up_to: WeakKeyDictionary[Redactor, int] = WeakKeyDictionary()


@dataclass(frozen=True)
class Exposure:
    seq: int
    name: str


def find() -> list[Exposure]:
    """The oldest of them. An action that had a value only in its working data is listed by its last event."""
    if not (names := set(Version.objects.values_list("name", flat=True))):
        return []
    marked = Copy.objects.filter(name__in=names, seq__gte=table.oldest()).order_by("seq")
    found = list(marked.filter(in_payload=True)[:MAX_LISTED]) if store.key() is None else _unmarked_too()
    actions = {row.action for row in table.among([copy.seq for copy in found])}
    found += marked.filter(in_payload=False).exclude(action__in=actions)[:MAX_LISTED]
    return [Exposure(copy.seq, copy.name) for copy in sorted(found, key=attrgetter("seq"))[:MAX_LISTED]]


def mark(redactor: Redactor) -> Iterator[None]:
    """Record which events hold a value. It yields after each batch."""
    for copies in _search(redactor):
        if copies:
            transactional(Copy.objects.bulk_create)(copies, ignore_conflicts=True)
        yield


def forget(event: Row) -> None:
    """The event's payload and its action's working data are being erased."""
    Copy.objects.filter(seq=event.seq).delete()
    Copy.objects.filter(action=event.action, in_payload=False).delete()


def masked(rows: Sequence[Row]) -> list[Row]:
    """The rows as they may be shown. A masked one loses its salt, with which its digest could confirm a guess."""
    exposed = holding(rows)
    return [row._replace(salt=None, payload=_masked_payload(row)) if row.seq in exposed else row for row in rows]


def holding(rows: Sequence[Row]) -> set[int]:
    """The seqs of the rows that hold a stored value. While sealed, also of those that were never checked for one."""
    if not store.blind():
        redactor = store.redactor()
        return {row.seq for row in rows if row.payload and name_in(redactor, row.payload)}
    marked = set(Copy.objects.filter(in_payload=True, seq__in=[row.seq for row in rows]).values_list("seq", flat=True))
    if stored := Version.objects.filter(checked=None).aggregate(last=Max("created"))["last"]:
        marked.update(row.seq for row in rows if row.time <= items.to_micros(stored) and row.event not in REMOVALS)
    return {row.seq for row in rows if row.payload and row.seq in marked}


def name_in(redactor: Redactor, *documents: str) -> str:
    """The name of a secret whose value is in one of these JSON texts, if there is one."""
    label = redactor.value_among(list(map(_as_written, documents))) if redactor.knows_values else None
    return (label or "").partition("@")[0]


def _unmarked_too() -> list[Copy]:
    found: list[Copy] = []
    for copies in _search(store.redactor()):
        found += copies
        if len(found) >= MAX_LISTED:
            break
    return found[:MAX_LISTED]


def _search(redactor: Redactor) -> Iterator[list[Copy]]:
    """After a change to the vault this reads every event, since the index knows only plain spellings."""
    is_clean = True
    for batch in table.payloads(_clean_up_to.get(redactor, table.BEFORE_ALL)):
        copies = []
        if name_in(redactor, *(payload for _, payload in batch)):
            copies = [Copy(seq=seq, name=name) for seq, payload in batch if (name := name_in(redactor, payload))]
        if is_clean := is_clean and not copies:
            _clean_up_to[redactor] = batch[-1][0]
        yield copies


def _masked_payload(row: Row) -> str:
    return WITHHELD if store.blind() else orjson.dumps(store.redactor().data(items.payload(row))).decode()


def _as_written(document: str) -> object:
    # JSON without escapes reads the same as its strings do, which spares parsing nearly every event.
    try:
        return orjson.loads(document) if "\\" in document else document
    except orjson.JSONDecodeError:
        return document

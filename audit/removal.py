"""Erases one event's payload, and archives old events. These are the only ways to remove data from the audit.

Each commits together with the event that records it.
"""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from pathlib import Path

from django.utils import timezone

from audit import bitmaps, index, keys, table, timeline, tokenizer, verify
from audit.chain import Row
from audit.engines.current import engine
from audit.errors import AuditError, NoSuchEvent
from audit.events import EventName
from audit.exportfile import line
from audit.items import to_micros
from audit.models import Event, Setback, Upkeep
from audit.transaction import transactional
from audit.walk import REMOVALS, ChainVerifier, Verified, intact
from audit.writer import record
from vault.disk import write_durably

# An archive's events leave in one transaction, which every action has to wait for.
EVENTS_PER_ARCHIVE = 5000
MAX_KEEP_DAYS = 36500
NOT_ERASABLE = REMOVALS | {EventName.AUDIT_ACKNOWLEDGED}


def erase(seq: int, clear_copies: Callable[[Row], object] = lambda _: None) -> None:
    """Remove a payload from the database's files. Repeating it finishes an erasure that was interrupted.

    `clear_copies` runs in the same transaction, for what other tables hold of the event.
    """
    if not 0 < seq <= table.head()[0]:
        raise NoSuchEvent(seq)
    with keys.lock("removal"):
        index.prepare_compaction()
        index.catch_up()
        _blank(seq, clear_copies)
        purged = engine().purge()
    if not purged:
        raise AuditError(
            "erasure_unfinished",
            f"The payload of event {seq} is erased, but another program is reading the database, so its write-ahead "
            "log still holds a copy. Close that program and erase the event again.",
        )


def archive(before: datetime, *, actor: str = "operator") -> list[Path]:
    """Move the events before a moment into signed files. Nothing leaves unless the whole chain verifies."""
    with keys.lock("removal"):
        index.catch_up()
        last = _last_before(to_micros(before))
        if last < max(table.oldest(), keys.latest().first):
            return []
        verified = verify.verify()
        verify.advance_checkpoint()
        return [
            _archive(first, min(first + EVENTS_PER_ARCHIVE - 1, last), verified, actor)
            for first in range(verified.first, last + 1, EVENTS_PER_ARCHIVE)
        ]


def keep_days() -> int | None:
    """For how many days events stay in the database. None, the default, is for ever."""
    return Upkeep.objects.get().keep_days


@transactional
def set_keep_days(days: int | None) -> None:
    if days is not None and not 1 <= days <= MAX_KEEP_DAYS:
        raise AuditError("bad_retention", f"Cannot keep events for {days} days. Choose from 1 to {MAX_KEEP_DAYS}.")
    if days == keep_days():
        return
    Upkeep.objects.update(keep_days=days)
    summary = f"archive audit events after {days} days" if days else "keep all audit events"
    record(EventName.SETTINGS_CHANGED, actor="operator", payload={"summary": summary, "audit_keep_days": days})


def apply_retention() -> None:
    if days := keep_days():
        # Whole days only, or every sweep would write an archive of a few events.
        midnight = timezone.now().replace(hour=0, minute=0, second=0, microsecond=0)
        archive(midnight - timedelta(days=days), actor="console")


@transactional
def _blank(seq: int, clear_copies: Callable[[Row], object]) -> None:
    found = table.among([seq])
    if not found:
        raise NoSuchEvent(seq)
    [row] = found
    if row.event in NOT_ERASABLE:
        raise AuditError("not_erasable", f"Verification needs event {seq}, which is about the audit. Choose another.")
    clear_copies(row)
    if row.payload is None:
        return
    record(
        EventName.AUDIT_ERASED,
        actor="operator",
        seat=row.seat,
        run=row.run,
        action=row.action,
        payload={"summary": f"erase the payload of event {seq}", "seq": seq},
    )
    Event.objects.filter(seq=seq).update(salt=None, payload=None)
    bitmaps.forget(seq, seq)
    if intact(row):
        engine().replace([(seq, tokenizer.of_event(row))], [(seq, tokenizer.of_event(row._replace(payload=None)))])
    else:
        # The words that were indexed for an altered event cannot be known, so they cannot be taken out one by one.
        index.empty()


def _last_before(time: int) -> int:
    """Events leave from the start only, so one that is recent enough keeps all that follow it."""
    last = 0
    for stretch in timeline.stretches():
        last = timeline.first_seq_at(stretch, time) - 1
        if last < stretch.last:
            break
    return last


def _archive(first: int, last: int, verified: Verified, actor: str) -> Path:
    path = keys.folder() / "archive" / f"{first:012}-{last:012}.jsonl"
    rows = table.following(first - 1, last - first + 1)
    try:
        path.parent.mkdir(mode=0o700, exist_ok=True)
        write_durably(path, _signed_lines(rows, first, verified))
    except OSError as error:
        raise AuditError(
            "archive_failed", f"Cannot write the archive {path}: {error.strerror}. Its events are kept; fix that first."
        ) from error
    _delete([(row.seq, tokenizer.of_event(row)) for row in rows], rows[-1].hash, path, actor)
    return path


def _signed_lines(rows: list[Row], first: int, verified: Verified) -> Iterator[bytes]:
    walk = ChainVerifier()
    walk.extend(rows)
    erased = tuple(seq for seq in verified.erased if first <= seq <= walk.last)
    yield from map(line, rows[:-1])
    yield line(rows[-1], keys.sign(walk, first=first, erased=erased))


@transactional
def _delete(entries: list[tuple[int, str]], head: bytes, path: Path, actor: str) -> None:
    first, last = entries[0][0], entries[-1][0]
    summary = f"archive events {first} to {last}"
    record(
        EventName.AUDIT_ARCHIVED,
        actor=actor,
        payload={"summary": summary, "first": first, "last": last, "head": head.hex(), "file": path.name},
    )
    Event.objects.filter(seq__lte=last).delete()
    Setback.objects.filter(seq__lte=last).delete()
    bitmaps.forget(first, last)
    engine().replace(entries, [])

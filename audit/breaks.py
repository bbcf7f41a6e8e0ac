"""Acknowledges a break in the audit's hash chain that cannot be repaired, so that signing can resume.

The chain is copied as it is, an event records the fault and the copy's hash, and signing restarts at that event.
Earlier events stay searchable but are no longer verified. Every later verification still reports the break.
"""

import hashlib
import time
from contextlib import suppress
from dataclasses import asdict

from audit import export, index, keys, table, verify
from audit.errors import AuditError, ChainBroken
from audit.events import EventName
from audit.items import Item
from audit.walk import ChainVerifier
from audit.writer import record
from vault.disk import write_durably


def acknowledge(note: str) -> int:
    """Returns the seq from which the chain is signed again."""
    if not note.strip():
        raise AuditError("no_note", "An acknowledgement needs a note. Say what you know of the cause.")
    with keys.lock("removal"):
        fault = _fault()
        payload = {"summary": "acknowledge a break in the chain", "fault": fault.cause, "note": note}
        payload |= _preserve_evidence()
        with keys.lock("checkpoint"):
            keys.replace_if_lost()
            # It may hold the words of events that have since been changed or cut off.
            index.empty()
            payload["public_key"] = keys.public_key()
            seq = record(EventName.AUDIT_ACKNOWLEDGED, actor="operator", payload=payload)
            walk = ChainVerifier()
            walk.extend(table.following(seq - 1, 1))
            keys.store(keys.sign(walk, first=seq))
    verify.verify()
    return seq


def _fault() -> ChainBroken:
    try:
        verify.verify()
    except ChainBroken as broken:
        return broken
    raise AuditError("not_broken", "The chain verifies, so there is nothing to acknowledge.")


def _preserve_evidence() -> Item:
    path = keys.folder() / "evidence" / f"{time.time_ns() // 1000}.jsonl"
    try:
        path.parent.mkdir(mode=0o700, exist_ok=True)
        write_durably(path, export.jsonl())
        with path.open("rb") as file:
            evidence: Item = {"file": path.name, "sha256": hashlib.file_digest(file, "sha256").hexdigest()}
    except OSError as error:
        message = f"Cannot copy the chain to {path}: {error.strerror}. Nothing was acknowledged; fix that first."
        raise AuditError("evidence_failed", message) from error
    with suppress(ChainBroken):
        evidence["last_checkpoint"] = asdict(keys.latest())
    return evidence

"""The doctor's checks of the audit: that its append-only triggers are intact and that its hash chain verifies."""

from collections.abc import Iterator

from audit import triggers, verify
from audit.errors import AuditError, ChainBroken
from console.doctor.database import RESTORE
from console.doctor.findings import Finding, Level


def check() -> Iterator[Finding]:
    yield _triggers()
    yield _chain()


def _triggers() -> Finding:
    try:
        triggers.check()
    except AuditError:
        detail = "They are missing or altered, so the console will not start."
        return Finding("audit triggers", Level.FAULT, detail, RESTORE, shareable=True)
    return Finding("audit triggers", Level.OK, "The database refuses changes to events.", shareable=True)


def _chain() -> Finding:
    try:
        verified = next(filter(None, verify.stepwise()))
    except ChainBroken as broken:
        fix = "Find out who changed the database. Then restore a backup, or go on with `seatwarden audit acknowledge`."
        return Finding("audit chain", Level.FAULT, broken.message, fix, shareable=True)
    return Finding("audit chain", Level.OK, f"Events {verified.first} to {verified.last} verify.", shareable=True)

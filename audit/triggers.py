"""Checks that the database triggers that keep the audit append-only are intact.

The triggers, defined in `audit.engines`, refuse every change except an append, a recorded erasure and a recorded
archiving. A removal is allowed only while the newest event is the one that records it.
"""

from audit.engines.current import engine
from audit.errors import AuditError


def check() -> None:
    if not engine().triggers_intact():
        raise AuditError(
            "triggers_changed",
            "The triggers that keep the audit append-only are missing or altered. "
            "Run `seatwarden audit verify`, then restore the database from a backup.",
        )

"""The database itself refuses every change to the audit but an append, a recorded erasure and a recorded archiving.

A removal is let through only while the newest event is the one that announces it. SQLite has no TRUNCATE, and a
DELETE of the whole table runs the trigger for each row.
"""

from django.db import connection

from audit.errors import AuditError

_NEWEST = "SELECT 1 FROM audit_event WHERE seq = (SELECT max(seq) FROM audit_event)"
_KEPT = "seq version time event actor seat run action tool verdict previous digest hash"
_UNCHANGED = " AND ".join(f"NEW.{column} IS OLD.{column}" for column in _KEPT.split())

TRIGGERS = (
    # INSERT OR REPLACE would remove a row without running the delete trigger.
    """CREATE TRIGGER audit_event_insert BEFORE INSERT ON audit_event
    WHEN NEW.seq IS NOT (SELECT coalesce(max(seq), 0) + 1 FROM audit_event)
    BEGIN SELECT RAISE(ABORT, 'The audit is append-only: an event can only follow the newest one.'); END""",
    f"""CREATE TRIGGER audit_event_update BEFORE UPDATE ON audit_event
    WHEN NOT ({_UNCHANGED} AND NEW.salt IS NULL AND NEW.payload IS NULL
        AND OLD.event NOT IN ('audit.erased', 'audit.archived')
        AND EXISTS ({_NEWEST} AND event = 'audit.erased' AND json_extract(payload, '$.seq') = OLD.seq))
    BEGIN SELECT RAISE(ABORT, 'The audit is append-only: an event cannot be changed.'); END""",
    f"""CREATE TRIGGER audit_event_delete BEFORE DELETE ON audit_event
    WHEN NOT EXISTS ({_NEWEST} AND seq > OLD.seq
        AND event = 'audit.archived' AND json_extract(payload, '$.last') >= OLD.seq)
    BEGIN SELECT RAISE(ABORT, 'The audit is append-only: an event cannot be deleted.'); END""",
)


def check() -> None:
    """A trigger too many is refused like one too few: it could swallow inserts."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT sql FROM sqlite_master WHERE type = 'trigger' AND lower(tbl_name) = 'audit_event'")
        found = {sql for (sql,) in cursor.fetchall()}
    if found != set(TRIGGERS):
        raise AuditError(
            "triggers_changed",
            "The triggers that keep the audit append-only are missing or altered. "
            "Run `seatwarden audit verify`, then restore the database from a backup.",
        )

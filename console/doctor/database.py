"""The doctor's check that the database is intact and migrated. It is skipped if there is no database yet."""

from collections.abc import Iterator

from django.db import DatabaseError, connection

from agents.errors import Conflict, Problem
from audit import table
from console.doctor.findings import Finding, Level
from console.storage import checks, migrate

RESTORE = "Stop the console, keep a copy of the data folder, and put back the database from a backup."


def check() -> Iterator[Finding]:
    # Connecting would create it.
    if checks.exists():
        level, detail, fix = _state()
        yield Finding("database", level, detail, fix, shareable=True)


def _state() -> tuple[Level, str, str]:
    try:
        checks.check()
    except Problem as problem:
        return Level.FAULT, "It cannot be opened.", problem.message
    try:
        # PostgreSQL looks after its own pages.
        [(complaint,)] = table.fetch("PRAGMA quick_check(1)") if connection.vendor == "sqlite" else [("ok",)]
        if complaint != "ok":
            return Level.FAULT, f"It is damaged: {complaint}", RESTORE
        if migrate.is_behind():
            return Level.WARNING, "It is from an earlier release.", "Run `seatwarden up`, which upgrades it."
    except DatabaseError as error:
        return Level.FAULT, f"It cannot be read: {error}.", RESTORE
    except Conflict as newer:
        return Level.FAULT, "It is from a later release.", newer.message
    return Level.OK, "It is whole, and of this release.", ""

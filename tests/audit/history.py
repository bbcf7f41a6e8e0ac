"""Ways to give a test a history, and to change it behind the product's back."""

import sqlite3
from contextlib import closing, contextmanager
from datetime import datetime

import orjson
from django.db import connection

from audit import chain, table
from audit.events import EventName
from audit.items import to_micros
from audit.search import search
from audit.triggers import TRIGGERS
from audit.writer import record

ACTION = "5f2c9e01ab34cd56ef789012"
RUN = "0123456789abcdef01234567"


def note(summary="read a.txt", event=EventName.ACTION_REQUESTED, **labels):
    return record(event, actor="seat", payload={"summary": summary}, **labels)


def notes(count):
    return [note(f"step {number}") for number in range(count)]


def note_at(moment, summary="tick"):
    last, previous = table.head()
    labels = (EventName.ACTION_REQUESTED, "seat", "", "", "", "", "")
    time = to_micros(datetime.fromisoformat(moment) if isinstance(moment, str) else moment)
    table.append([chain.link(last + 1, previous, time, labels, orjson.dumps({"summary": summary}).decode())])
    return last + 1


def found(text, **options):
    return [item["seq"] for item in search(text, **options).items]


def outsider():
    """A connection like that of any other program which opens the database file."""
    return closing(sqlite3.connect(connection.settings_dict["NAME"], isolation_level=None))


@contextmanager
def unguarded():
    with outsider() as database:
        for operation in ("insert", "update", "delete"):
            database.execute(f"DROP TRIGGER audit_event_{operation}")
        yield database
        for trigger in TRIGGERS:
            database.execute(trigger)


def tamper(*statements):
    with unguarded() as database:
        for statement in statements:
            database.execute(statement)


def stored_bytes(home):
    return b"".join(path.read_bytes() for path in home.glob("seatwarden.sqlite3*") if not path.name.endswith("-shm"))

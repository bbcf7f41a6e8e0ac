"""Ways to give a test a history, and to change it behind the product's back."""

from contextlib import contextmanager
from datetime import datetime

import orjson
from django.conf import settings

from audit import chain, table
from audit.engines.current import engine
from audit.events import EventName
from audit.items import to_micros
from audit.search import search
from audit.writer import record
from tests.support import databases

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
    """A connection like that of any other program which opens the database."""
    return databases.connect(settings.HOME, settings.DATABASE_URL)


@contextmanager
def unguarded():
    with outsider() as database:
        for statement in engine().REMOVE_TRIGGERS:
            database.execute(statement)
        yield database
        for statement in engine().INSTALL_TRIGGERS:
            database.execute(statement)


def blob(data):
    return f"'\\x{data.hex()}'" if settings.DATABASE_URL else f"x'{data.hex()}'"


def tamper(*statements):
    with unguarded() as database:
        for statement in statements:
            database.execute(statement)


def stored_bytes(home):
    """All that is in SQLite's files or, since PostgreSQL's are the server's affair, all that a query can find."""
    if settings.DATABASE_URL:
        tables = ("audit_event", "audit_index", "pg_stats")
        return repr([table.fetch(f"SELECT {name}::text FROM {name}") for name in tables]).encode()
    return b"".join(path.read_bytes() for path in home.glob("seatwarden.sqlite3*") if not path.name.endswith("-shm"))

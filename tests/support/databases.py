"""A console's database, as any other program sees it."""

import sqlite3
from contextlib import closing, contextmanager

import psycopg
from django.db import connection, connections

from console.local import backends
from console.local.data_folder import DATABASE

# What a trigger's refusal raises.
REFUSED = (sqlite3.IntegrityError, psycopg.IntegrityError)


def connect(home, url):
    """Each statement commits by itself."""
    if url:
        return psycopg.connect(url, autocommit=True)
    return closing(sqlite3.connect(home / DATABASE, isolation_level=None, timeout=60))


@contextmanager
def of_console(console):
    with connect(console.home, console.environment.get("SEATWARDEN_DATABASE_URL")) as database:
        yield database


@contextmanager
def using_postgres(url):
    """This process's connections go there, for the while."""
    sqlite = connections["default"]
    chosen = connections.configure_settings({"default": backends.postgresql_settings(url)})
    connections.settings.update(chosen)
    del connections["default"]
    try:
        yield
    finally:
        connection.close()
        connections.settings["default"], connections["default"] = sqlite.settings_dict, sqlite


def refuse_events(database):
    """From now on no event can be written, as on a full disk."""
    if isinstance(database, sqlite3.Connection):
        database.execute("CREATE TRIGGER full BEFORE INSERT ON audit_event BEGIN SELECT RAISE(FAIL, 'full'); END")
    else:
        database.execute("ALTER TABLE audit_event ADD CHECK (false) NOT VALID")

"""A Django database backend for PostgreSQL that gives the guarantees that the code relies on from SQLite.

Transactions are serialised across all processes. A thread holds a connection only for one statement or transaction, so
any number of threads can wait for a tool or a model. A restart of the server causes a delay, not an error.
"""

import select
import time
from collections import defaultdict, deque
from contextlib import suppress
from typing import Any

import psycopg
from django.db.backends.postgresql import base
from django.db.backends.utils import CursorWrapper
from psycopg.pq import TransactionStatus

# Advisory locks belong to one database, so two consoles on one server never meet here.
TAKE_TURN = f"SELECT pg_advisory_xact_lock({int.from_bytes(b'seatward')})"
MAX_IDLE = 8
RECONNECT_SECONDS = 20
RETRY_SECONDS = 0.1

Connection = psycopg.Connection[Any]

# By the database's name. One that is missing here was never reached, and is not waited for.
_idle: defaultdict[str, deque[Connection]] = defaultdict(deque)


class Cursor(CursorWrapper):
    def close(self) -> None:
        if not self.cursor.closed:
            self.cursor.close()
            self.db.end_use()


class DatabaseWrapper(base.DatabaseWrapper):
    _uses = 0

    def connect(self) -> None:
        # Django may run a query while it sets the connection up.
        self._uses += 1
        try:
            super().connect()
        finally:
            self._uses -= 1

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        name = self.settings_dict["NAME"]
        deadline = time.monotonic() + (RECONNECT_SECONDS if name in _idle else 0)
        while not (kept := _take_idle(name)):
            try:
                return super().get_new_connection(conn_params)
            except psycopg.OperationalError:
                if time.monotonic() >= deadline:
                    raise
                time.sleep(RETRY_SECONDS)
        return kept

    def make_cursor(self, cursor: Any) -> Cursor:
        self._uses += 1
        return Cursor(cursor, self)

    def set_autocommit(self, autocommit: bool, *args: Any, **kwargs: Any) -> None:
        """`atomic` turns it off to begin a transaction, and on again after the end."""
        ending = autocommit and self.connection is not None and not self.connection.autocommit
        super().set_autocommit(autocommit, *args, **kwargs)
        if not autocommit:
            self._take_turn()
        elif ending:
            self._release()

    def end_use(self) -> None:
        self._uses -= 1
        self._release()

    def _take_turn(self) -> None:
        try:
            with self.wrap_database_errors:
                self.connection.execute(TAKE_TURN)
        except BaseException:
            self.close()
            raise

    def _release(self) -> None:
        if self.connection and not self.in_atomic_block and (not self._uses or self.connection.closed):
            self.close()

    def _close(self) -> None:
        idle, connection = _idle[self.settings_dict["NAME"]], self.connection
        unused = connection.autocommit and connection.info.transaction_status is TransactionStatus.IDLE
        if unused and len(idle) < MAX_IDLE:
            idle.append(connection)
        else:
            connection.close()


def _take_idle(name: str) -> Connection | None:
    with suppress(IndexError):
        while idle := _idle.get(name):
            connection = idle.pop()
            # A server says nothing to an idle connection but goodbye.
            listener = select.poll()
            listener.register(connection, select.POLLIN)
            if not listener.poll(0):
                return connection
            connection.close()
    return None

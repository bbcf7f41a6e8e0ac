"""The `transactional` decorator, which runs writes in durable transactions with group commit.

When such a function returns, all that it wrote is on disk; when it raises, none of it is.

Writers that arrive while a commit is being synced share the next commit: the first to get the lock runs all their
functions, each in a savepoint. Queueing here also avoids SQLite's own busy wait, which polls with growing sleeps.
Between processes the database serialises transactions (IMMEDIATE, or `audit.engines.backend`), so none overlap.

A `transactional` function may therefore run on a different thread from its caller's. It must be short, and must not run
a tool, use the network or wait.

`commit_unsynced` is the one exception to "on disk". Only the machine's own failure can take such a write back, and only
with every write after it, since SQLite's log is one sequence.
"""

import functools
import logging
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from typing import Any, ParamSpec, TypeVar, cast

from django.db import connection, transaction

from audit import statements
from vault import disk

logger = logging.getLogger(__name__)

# SQLite's default.
CHECKPOINT_PAGES = 1000

P = ParamSpec("P")
R = TypeVar("R")


@dataclass
class _Write:
    function: Callable[[], Any]
    synced: bool = True
    done: bool = False
    value: Any = None
    error: BaseException | None = None
    afterwards: list[Callable[[], object]] = field(default_factory=list)

    def run(self) -> None:
        _running.write = self
        try:
            self.value = self.function()
        finally:
            _running.write = None


_waiting: deque[_Write] = deque()
_turn = threading.Lock()
_running = threading.local()


def transactional(function: Callable[P, R]) -> Callable[P, R]:
    @functools.wraps(function)
    def committed(*args: P.args, **kwargs: P.kwargs) -> R:
        return _perform(functools.partial(function, *args, **kwargs), synced=True)

    return committed


def commit_unsynced(function: Callable[[], R]) -> R:
    """Like a `transactional` function, but on SQLite it reaches the disk only with the next synced commit or `flush`.

    It outlives the process, but a power cut may undo it.
    """
    return _perform(function, synced=connection.vendor != "sqlite")


def flush() -> None:
    """Put on disk all that any process has committed so far."""
    if connection.vendor == "sqlite":
        # SQLite syncs before it empties or removes its log, and holds no lock on it that closing this could drop.
        with suppress(FileNotFoundError), open(f"{connection.settings_dict['NAME']}-wal", "rb") as log:
            disk.sync(log.fileno())


def _perform(function: Callable[[], R], *, synced: bool) -> R:
    if getattr(_running, "write", None):
        return function()
    write = _Write(function, synced)
    _waiting.append(write)
    with _turn:
        if not write.done:
            _commit([_waiting.popleft() for _ in range(len(_waiting))])
    if write.error:
        raise write.error
    for callback in write.afterwards:
        _call(callback)
    return cast(R, write.value)


def after_commit(callback: Callable[[], object]) -> None:
    """Call it once the running write is on disk and the next writer has its turn; outside a write, at once."""
    if write := getattr(_running, "write", None):
        write.afterwards.append(callback)
    else:
        _call(callback)


def _call(callback: Callable[[], object]) -> None:
    try:
        callback()
    except Exception:
        # It cannot take back the commit, so it must not look to the caller as if it had.
        logger.exception("A step after a commit failed")


def _commit(writes: list[_Write]) -> None:
    try:
        with nullcontext() if any(write.synced for write in writes) else _unsynced(), transaction.atomic():
            if len(writes) == 1:
                writes[0].run()
                # After an error that the function caught, Django would roll back without a word.
                connection.validate_no_broken_transaction()
            else:
                for write in writes:
                    _attempt(write)
    except BaseException as error:
        for write in writes:
            write.error = write.error or error
    finally:
        for write in writes:
            write.done = True


@contextmanager
def _unsynced() -> Iterator[None]:
    try:
        statements.write("PRAGMA synchronous=NORMAL")
        # Copying the log into the database would sync both, so that is left to the next commit too.
        statements.write("PRAGMA wal_autocheckpoint=0")
        yield
    finally:
        statements.write("PRAGMA synchronous=FULL")
        statements.write(f"PRAGMA wal_autocheckpoint={CHECKPOINT_PAGES}")


def _attempt(write: _Write) -> None:
    """Raises only if the database has given up the whole transaction, and with it the savepoint."""
    statements.write("SAVEPOINT writer")
    try:
        write.run()
        statements.write("RELEASE writer")
    except Exception as error:
        write.error = error
        transaction.set_rollback(False)
        statements.write("ROLLBACK TO writer")

"""Restores a backup into an empty data folder.

The whole file is validated first, and a failed restore leaves nothing behind.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path

from django.conf import settings
from django.db import DataError, IntegrityError, connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader

from agents.confine import entries
from agents.confine.sandbox.stage import remove_tree
from agents.errors import Conflict
from audit import index, verify
from audit.errors import ChainBroken
from console.local import data_folder, operator_token, port
from console.storage import checks, lock, migrate
from console.storage.backups import after_restore, files, records, tables
from console.storage.backups.after_restore import Resumed
from console.storage.backups.contents import RESTORING
from console.storage.backups.records import Header
from vault import store
from vault.disk import write_durably


def restore(path: Path, accept_broken_chain: bool = False) -> Resumed:
    try:
        header = _read_through(path)
        with _empty_folder(), _empty_database():
            _load(path, header)
            migrate.migrate()
            index.empty()
            store.start()
            fault = _fault(path, accept_broken_chain)
            resumed = after_restore.resume(header, fault)
            if not fault:
                verify.advance_checkpoint()
            index.catch_up()
            operator_token.adopt(settings.HOME)
            checks.adopt()
    except (ValueError, TypeError, KeyError, FileExistsError, DataError, IntegrityError) as error:
        raise records.damaged(path, str(error).partition("\n")[0]) from error
    return resumed


def _read_through(path: Path) -> Header:
    header = records.header(path)
    if set(header.migrations) - set(MigrationLoader(None).graph.nodes):
        raise records.from_later_release(path)
    known = tables.tables_for_migrations(header.migrations)
    for record in records.body(path):
        if record[:1] == ["rows"]:
            tables.check(known, record)
        else:
            files.check(record)
    return header


@contextmanager
def _empty_folder() -> Iterator[None]:
    """Until the mark is gone, no console starts on the folder, and another restore may clear it."""
    mark = settings.HOME / RESTORING
    if _leftovers() and not mark.exists():
        raise Conflict(
            "not_empty", f"{settings.HOME} is not empty. Move it aside, or name an empty folder in SEATWARDEN_HOME."
        )
    with lock.lock_data_folder(data_folder.create()), ExitStack() as on_failure:
        _clear()
        write_durably(mark, b"")
        on_failure.callback(mark.unlink)
        on_failure.callback(_clear)
        yield
        on_failure.pop_all()
        # One sync for all the files, of which there may be many. On macOS only the second empties the drive's cache.
        os.sync()
        entries.sync_folder(mark.parent.resolve(), ".")
        mark.unlink()


@contextmanager
def _empty_database() -> Iterator[None]:
    """SQLite's file goes with the folder. PostgreSQL can take back its new tables along with their rows."""
    checks.check_server()
    if connection.introspection.table_names():
        raise Conflict("not_empty", f"{checks.place()} has tables. Name an empty one in {checks.VARIABLE}.")
    with transaction.atomic() if settings.DATABASE_URL else nullcontext():
        yield


def _leftovers() -> list[Path]:
    return [
        entry for entry in settings.HOME.glob("*") if entry.name not in (port.LOCK, RESTORING, *data_folder.HARMLESS)
    ]


def _clear() -> None:
    connection.close()
    for entry in _leftovers():
        if entry.is_dir():
            remove_tree(entry)
        else:
            entry.unlink()


def _load(path: Path, header: Header) -> None:
    executor, wanted = MigrationExecutor(connection), set(header.migrations)
    plan = executor.migration_plan(executor.loader.graph.leaf_nodes(), clean_start=True)
    executor.migrate(None, [step for step in plan if (step[0].app_label, step[0].name) in wanted])
    known, writer = tables.tables_for_migrations(header.migrations), files.Writer(settings.HOME)
    with transaction.atomic(), tables.replacing(known):
        for record in records.body(path):
            if record[:1] == ["rows"]:
                tables.insert(known, record)
            else:
                writer.take(record)


def _fault(path: Path, accepted: bool) -> str:
    try:
        verify.verify()
    except ChainBroken as broken:
        if not accepted:
            advice = "Nothing was changed; use another backup, or --accept-broken-chain to restore this one."
            raise Conflict("broken_chain", f"The audit in {path} does not verify: {broken.cause} {advice}") from None
        return broken.cause
    return ""

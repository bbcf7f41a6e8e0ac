"""Applies database migrations at start-up. A SQLite database is backed up first."""

from importlib.metadata import version

from django.conf import settings
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader

from agents.errors import Conflict
from console.storage.backups.contents import UPGRADE_BACKUPS


def bring_up_to_date() -> None:
    if is_behind():
        # The audit's folder is made at the first start, after the tables. Until then there is nothing to lose.
        if connection.vendor == "sqlite" and (settings.HOME / "audit").exists():
            _back_up()
        migrate()


def migrate() -> None:
    executor = MigrationExecutor(connection)
    executor.migrate(executor.loader.graph.leaf_nodes())


def is_behind() -> bool:
    """Whether a migration is missing. A database that a later release has changed is refused untouched."""
    executor = MigrationExecutor(connection)
    loader = executor.loader
    if set(loader.applied_migrations) - set(loader.graph.nodes):
        raise Conflict(
            "newer_database", "The data folder was written by a later release. Upgrade Seatwarden to open it."
        )
    return bool(executor.migration_plan(loader.graph.leaf_nodes()))


def _back_up() -> None:
    """Only the last upgrade's backup is kept. One that failed halfway keeps the backup from before its first try."""
    from console.storage.backups import backup

    schema_number = len(MigrationLoader(None).graph.nodes)
    path = settings.HOME / UPGRADE_BACKUPS / f"before-{version('seatwarden')}-{schema_number}.backup"
    try:
        path.parent.mkdir(0o700, exist_ok=True)
        if not path.exists():
            backup.make(path)
    except OSError as error:
        message = f"Cannot back up to {path} before the upgrade: {error.strerror}. Nothing was changed; fix that first."
        raise Conflict("backup_failed", message) from error
    for earlier in set(path.parent.glob("before-*.backup")) - {path}:
        earlier.unlink()

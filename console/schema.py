"""The database's schema at start-up."""

from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from agents.errors import Conflict


def bring_up_to_date() -> None:
    if is_behind():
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

"""Start-up checks that the database is reachable and belongs to this data folder.

If they do not match, the start is refused and nothing is changed.
"""

from django.conf import settings
from django.db import Error, connection

from agents.errors import Conflict
from audit import table
from audit.models import Upkeep
from console.local import backends, data_folder
from console.storage.backups.contents import RESTORING
from vault.disk import write_durably

VARIABLE = backends.DATABASE.variable


def place() -> str:
    return backends.DATABASE.address() if settings.DATABASE_URL else str(settings.HOME / data_folder.DATABASE)


def exists() -> bool:
    """Whether a console has ever run on the data folder."""
    return any((settings.HOME / name).is_file() for name in (data_folder.DATABASE, data_folder.IN_POSTGRESQL))


def check() -> None:
    """Raise unless the database can be reached, and may be the data folder's."""
    if (settings.HOME / RESTORING).exists():
        raise Conflict("half_restored", f"A restore into {settings.HOME} has not finished. Run it again.")
    adopted = (settings.HOME / data_folder.IN_POSTGRESQL).exists()
    if not settings.DATABASE_URL:
        if adopted:
            raise Conflict("wrong_database", f"The database of {settings.HOME} is in PostgreSQL. Set {VARIABLE}.")
        return
    if (settings.HOME / data_folder.DATABASE).exists():
        raise Conflict(
            "wrong_database",
            f"The database of {settings.HOME} is SQLite. Unset {VARIABLE}, or move to PostgreSQL with "
            "`seatwarden backup`, then `seatwarden restore` into an empty data folder.",
        )
    check_server()
    has_tables = Upkeep._meta.db_table in connection.introspection.table_names()
    if adopted and not has_tables:
        raise Conflict("wrong_database", f"{place()} is empty, so it is not that of {settings.HOME}. Check {VARIABLE}.")
    # The folder is looked at last, since a console that is just starting makes it before it notes its key.
    if has_tables and not adopted and Upkeep.objects.filter(has_key=True) and not (settings.HOME / "audit").exists():
        raise Conflict("wrong_database", f"{place()} belongs to another data folder. Name that one in SEATWARDEN_HOME.")


def adopt() -> None:
    """Note where the data folder's database is, once it has its tables."""
    if settings.DATABASE_URL:
        write_durably(settings.HOME / data_folder.IN_POSTGRESQL, b"")


def check_server() -> None:
    if not settings.DATABASE_URL:
        return
    try:
        [(encoding, may_create)] = table.fetch(
            "SELECT current_setting('server_encoding'), has_schema_privilege(current_schema(), 'CREATE')"
        )
    except Error as error:
        raise backends.DATABASE.unreachable(error) from None
    if encoding != "UTF8":
        raise Conflict("wrong_encoding", f"{place()} is encoded in {encoding}. Create it with ENCODING 'UTF8'.")
    if not may_create:
        raise Conflict("not_owner", f"The user in {VARIABLE} may not create tables in {place()}. Make it the owner.")

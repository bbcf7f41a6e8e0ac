"""Locates and creates the data folder, and finds the console that is running on it.

It does not import Django, so that client commands start quickly.
"""

import os
from pathlib import Path

from agents.errors import Conflict
from console.local import port

DEFAULT_PORT = 8731
LOOPBACK = "127.0.0.1"
DATABASE = "seatwarden.sqlite3"
# An empty file, which says that the database is in PostgreSQL.
IN_POSTGRESQL = "postgresql"
PRESENCE = "presence.json"
# `connect` and `runner serve` make theirs on machines where no console runs.
HARMLESS = ("lost+found", "hosts", "public-settings", "runner")


def folder() -> Path:
    if chosen := os.environ.get("SEATWARDEN_HOME"):
        return Path(chosen).expanduser().resolve()
    import platformdirs

    return platformdirs.user_data_path("seatwarden", appauthor=False).resolve()


def create() -> Path:
    home = folder()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    if taken := _someone_elses(home):
        raise Conflict(
            "not_a_data_folder",
            f"{home} holds other things, such as {taken}, so it was left alone. Name a new folder in SEATWARDEN_HOME.",
        )
    home.chmod(0o700)
    return home


def console_url() -> str | None:
    """Where the console on this data folder listens, if it is running."""
    listening = port.listening(str(folder()))
    return f"http://{LOOPBACK}:{listening}" if listening else None


def _someone_elses(home: Path) -> str:
    """What shows that a folder on which no console has run is in other use. A stray log or note does not."""
    if any((home / name).exists() for name in (port.LOCK, DATABASE, IN_POSTGRESQL)):
        return ""
    in_the_way = (path.name for path in home.iterdir() if path.is_dir() or path.name == port.PORT)
    return min((name for name in in_the_way if name not in HARMLESS), default="")

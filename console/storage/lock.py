"""The lock that keeps a data folder to one console, or to one restore."""

from contextlib import AbstractContextManager
from pathlib import Path

import filelock

from agents.errors import Conflict
from console.local.port import LOCK

# A command that looks for the console holds the lock for an instant.
LOCK_WAIT_SECONDS = 0.5


def lock_data_folder(folder: Path) -> AbstractContextManager[object]:
    try:
        return filelock.FileLock(folder / LOCK, timeout=LOCK_WAIT_SECONDS).acquire()
    except filelock.Timeout:
        message = f"A console is already running on {folder}. Sign in to it with `seatwarden open`."
        raise Conflict("already_running", message) from None

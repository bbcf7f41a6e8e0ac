"""Tells whether any of a seat's commands is running, in this process or another.

Commands that run at the same time share a home folder, so one can hand another a descriptor through a socket there.
A command's files may thus be within reach after it has ended, until there is a moment when none of them runs.
"""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

LOCK = "commands.lock"


@contextmanager
def marked(seat_folder: Path) -> Iterator[None]:
    """To be held for as long as a command's sandbox has any process."""
    seat_folder.mkdir(0o700, parents=True, exist_ok=True)
    with open(seat_folder / LOCK, "ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        yield


def is_idle(seat_folder: Path) -> bool:
    try:
        with open(seat_folder / LOCK, "r+b") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True

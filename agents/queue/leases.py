"""Tracks, with file locks, which worker processes are alive and which actions each is executing.

A worker locks a folder of its own in the data folder, and keeps a file there (a lease) for each action that it holds.
The kernel releases the lock when the process ends, and only then, so no clock, broker or database is involved. A dead
worker's leases end at once, and a live worker's never expire, however slow or disconnected it is.
"""

import fcntl
import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import orjson
from django.conf import settings
from django.utils import timezone

FOLDER = "workers"
ABOUT = "about.json"


@dataclass(frozen=True)
class Worker:
    name: str
    pid: int
    started: str
    lanes: list[str]
    threads: int  # in each lane
    running: int


# Set in a worker process. The console needs no leases for its own actions, since it is the one that sweeps.
_own: Path | None = None


def folder() -> Path:
    return Path(settings.HOME, FOLDER)


@contextmanager
def registered_worker(lanes: Sequence[str], threads: int) -> Iterator[str]:
    """Be a worker, under the name that is yielded."""
    global _own
    name = secrets.token_hex(4)
    # Locked before it gets its name, so that it is never taken for a dead worker's.
    unfinished = folder() / f"{name}.new"
    (unfinished / "held").mkdir(mode=0o700, parents=True)
    lock = os.open(unfinished, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        about = {"pid": os.getpid(), "started": timezone.now(), "lanes": lanes, "threads": threads}
        (unfinished / ABOUT).write_bytes(orjson.dumps(about))
        _own = unfinished.rename(folder() / name)
        yield name
    finally:
        os.close(lock)


def take(action_id: str) -> None:
    if _own:
        (_own / "held" / action_id).touch()


def release(action_id: str) -> None:
    if _own:
        (_own / "held" / action_id).unlink()


def is_held(action_id: str) -> bool:
    return any((place / "held" / action_id).exists() and _is_alive(place) for place in _places())


def ask_to_stop(action_id: str) -> None:
    """A lease that is not empty asks its holder to stop. Unlike a message, that cannot be lost."""
    for place in _places():
        with suppress(FileNotFoundError):
            os.truncate(place / "held" / action_id, 1)


def is_asked_to_stop(action_id: str) -> bool:
    return _own is not None and (_own / "held" / action_id).stat().st_size > 0


def workers() -> list[Worker]:
    """Those that are alive, oldest first."""
    found = []
    for place in filter(_is_alive, _places()):
        with suppress(FileNotFoundError):
            about = orjson.loads((place / ABOUT).read_bytes())
            found.append(Worker(place.name, running=len(os.listdir(place / "held")), **about))
    return sorted(found, key=lambda worker: worker.started)


def clear_dead() -> None:
    for place in _places():
        if not _is_alive(place):
            shutil.rmtree(place)


def _places() -> list[Path]:
    return list(folder().glob("[0-9a-f]" * 8))


def _is_alive(place: Path) -> bool:
    try:
        probe = os.open(place, os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        # Shared, so that two who ask at once do not take each other for the worker.
        fcntl.flock(probe, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(probe)
    return False

"""Tells from one `stat` whether a file or folder may have changed."""

import os
import threading
import time
from collections.abc import Callable, Hashable, Mapping
from typing import Generic, TypeVar

# A second change within one tick of the file system's clock leaves the time as it was.
FINE_TICK_NS = 20_000_000
COARSE_TICK_NS = 2_000_000_000

T = TypeVar("T")


def stamp(path: str) -> object:
    """Equal to an earlier stamp only if nothing has changed since. None where nothing is."""
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return stamp_of(status, FINE_TICK_NS if status.st_ctime_ns % 1_000_000_000 else COARSE_TICK_NS)


def stamp_of(status: os.stat_result, tick_ns: int) -> object:
    if abs(time.time_ns() - status.st_ctime_ns) < tick_ns:
        return object()
    return status.st_ino, status.st_size, status.st_ctime_ns


def changed(stamps: Mapping[str, object]) -> list[str]:
    """The paths that no longer have these stamps. It runs over every folder before each command, so it is kept bare."""
    found, lstat = [], os.lstat
    for path, known in stamps.items():
        try:
            status = lstat(path)
            if known != (status.st_ino, status.st_size, status.st_ctime_ns):
                found.append(path)
        except OSError:
            if known is not None:
                found.append(path)
    return found


class Latest(Generic[T]):
    """Remembers what was read from the newest version of a few files. Older versions would only fill the memory."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._lock = threading.Lock()
        self._known: dict[Hashable, tuple[object, T]] = {}

    def get(self, key: Hashable, version: object, read: Callable[[], T]) -> T:
        known = self._known.get(key)
        if known is None or known[0] != version:
            known = version, read()
        with self._lock:
            self._known.pop(key, None)
            self._known[key] = known
            if len(self._known) > self._size:
                del self._known[next(iter(self._known))]
        return known[1]

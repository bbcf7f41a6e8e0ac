"""Tells from one `stat` whether a file or folder may have changed."""

import os
import time

# A second change within one tick of the file system's clock leaves the time as it was.
FINE_TICK_NS = 20_000_000
COARSE_TICK_NS = 2_000_000_000


def stamp(path: str) -> object:
    """Equal to an earlier stamp only if nothing has changed since. None where nothing is."""
    try:
        status = os.lstat(path)
    except OSError:
        return None
    changed = status.st_ctime_ns
    if abs(time.time_ns() - changed) < (FINE_TICK_NS if changed % 1_000_000_000 else COARSE_TICK_NS):
        return object()
    return status.st_ino, status.st_size, changed

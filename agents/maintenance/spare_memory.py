"""Gives the memory that large work has left behind back to the system."""

import ctypes
import gc
import time

from agents.confine import large_caches

CACHED_SECONDS = 60
SECONDS_BETWEEN_TRIMS = 10

# By itself, glibc gives back only the end of its heap. Other C libraries have no such function.
_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
_trim_due = 0.0


def sweep() -> None:
    global _trim_due
    if was_cleared := large_caches.clear_if_unused(CACHED_SECONDS):
        # Only a full collection frees the spare objects that Python keeps, each of which can hold a megabyte in place.
        gc.collect()
    if _trim and (was_cleared or time.monotonic() >= _trim_due):
        _trim_due = time.monotonic() + SECONDS_BETWEEN_TRIMS
        _trim(ctypes.c_size_t(0))

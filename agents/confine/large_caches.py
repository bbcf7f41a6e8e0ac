"""Empties the caches that hold something for every file of a repository, once none has been used for a while."""

import time
from collections.abc import Callable

_clearers: list[Callable[[], None]] = []
# None while they are empty.
_last_use: float | None = None


def register(clear: Callable[[], None]) -> None:
    _clearers.append(clear)


def note_use() -> None:
    global _last_use
    _last_use = time.monotonic()


def clear_if_unused(seconds: float) -> bool:
    """Whether they were emptied just now."""
    global _last_use
    if _last_use is None or time.monotonic() - _last_use < seconds:
        return False
    _last_use = None
    for clear in _clearers:
        clear()
    return True

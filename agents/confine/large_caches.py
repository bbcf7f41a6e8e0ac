"""Empties the caches that hold something for every file of a repository, each once it has been unused for a while."""

import time
from collections.abc import Callable

# By the function that empties the cache.
_last_use: dict[Callable[[], None], float] = {}


def note_use(clear: Callable[[], None]) -> None:
    _last_use[clear] = time.monotonic()


def clear_if_unused(seconds: float) -> bool:
    """Whether any was emptied just now."""
    unused = [clear for clear, used in _last_use.copy().items() if time.monotonic() - used >= seconds]
    for clear in unused:
        _last_use.pop(clear, None)
        clear()
    return bool(unused)

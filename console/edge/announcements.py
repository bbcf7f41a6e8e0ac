"""Which conversation a call over MCP comes from, where only the host's hook says so.

The hook sees the call just before it is sent. Placed in the same run, it shares that conversation's grants and taint.
"""

import threading

from agents.rulings import digest_of

# The oldest are dropped: they are calls that the host went on to refuse itself.
MOST_KEPT = 1000

_runs: dict[str, list[str]] = {}
_lock = threading.Lock()


def announce(token: str, tool: str, arguments: object, run: str) -> None:
    key = digest_of(token, tool, arguments)
    with _lock:
        _runs[key] = [*_runs.pop(key, ()), run][-MOST_KEPT:]
        if len(_runs) > MOST_KEPT:
            del _runs[next(iter(_runs))]


def claim(token: str, tool: object, arguments: object) -> str:
    """The run that last announced this very call, which uses up the announcement. Or else the standing run."""
    if not _runs:
        return ""
    key = digest_of(token, tool, arguments or {})
    with _lock:
        *earlier, run = _runs.pop(key, [""])
        if earlier:
            _runs[key] = earlier
    return run

"""Watches a live draft's memory, processes and size, and the free space on its disk.

The files are counted only when they may have changed, and so seldom that a large draft costs no more than a small one.
"""

import shutil
import time

from agents.confine.draft.store import Store
from agents.confine.sandbox.process_table import ProcessTable
from agents.confine.sandbox.stage import sizes
from agents.confine.sandbox.watchdog import NOTICEABLE_BYTES, PAUSE_PER_LOOK, ExceededLimit, Limits, look_at_processes

# What is left for the console's own database and audit.
MIN_FREE_BYTES = 256 << 20
MIN_SECONDS_BETWEEN_COUNTS = 2
# With nothing to suggest that a limit is near, the pause after a count is this many times as long as the count.
PAUSE_PER_ROUTINE_COUNT = 200

_RAISE = "The operator can raise the limit with `seatwarden draft options`."
_CAUSES = {
    ExceededLimit.MEMORY: f"they used too much memory. {_RAISE}",
    ExceededLimit.PROCESSES: f"there were too many of them. {_RAISE}",
    ExceededLimit.WRITTEN: f"the draft grew too large. Delete files that are not needed. {_RAISE}",
}
_DISK_FULL = "the disk is nearly full. Delete files that are not needed, or ask the operator to make room."


class Monitor:
    def __init__(self, store: Store, size: int) -> None:
        self.size = size
        self._store = store
        self._files = 0
        self._free_at_start = self._most_free = self._free()
        self._counted, self._count_seconds = time.monotonic(), 0.0
        self._processes_due = 0.0

    def look(self, processes: ProcessTable, limits: Limits, last_active: float) -> str:
        """Why the draft's processes must be stopped, if they must. It may be called often: it paces itself."""
        if (started := time.monotonic()) >= self._processes_due:
            if excess := look_at_processes(processes.folder, limits):
                return _CAUSES[excess]
            self._processes_due = started + (time.monotonic() - started) * PAUSE_PER_LOOK
        free = self._free()
        # Only growth is stopped, so that a command can still make room.
        if free < MIN_FREE_BYTES and free < self._free_at_start - NOTICEABLE_BYTES:
            return _DISK_FULL
        self._most_free = max(self._most_free, free)
        if self._is_count_due(self._most_free - free, last_active):
            before = self.size, self._files
            self.count()
            has_grown = self.size > before[0] or self._files > before[1] > 0
            if has_grown and not limits.holds(self.size, self._files):
                return _CAUSES[ExceededLimit.WRITTEN]
        return ""

    def count(self) -> None:
        started, self._most_free = time.monotonic(), self._free()
        size = files = 0
        folder, home = self._store.folder, self._store.home
        for each in sizes([folder] if home.parent == folder else [folder, home]):
            size, files = size + each, files + 1
        self.size, self._files = size, files
        self._counted, self._count_seconds = started, time.monotonic() - started

    def _is_count_due(self, taken: int, last_active: float) -> bool:
        waited = time.monotonic() - self._counted
        if last_active < self._counted:
            return False
        if taken > NOTICEABLE_BYTES:
            return waited > self._count_seconds * PAUSE_PER_LOOK
        return waited > max(MIN_SECONDS_BETWEEN_COUNTS, self._count_seconds * PAUSE_PER_ROUTINE_COUNT)

    def _free(self) -> int:
        return shutil.disk_usage(self._store.folder).free

"""Polls a running command to enforce limits on its total memory, processes and written files.

The kernel's resource limits cannot do this, because they count for each process and exempt root.
"""

import os
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from itertools import accumulate
from pathlib import Path

from agents.confine.sandbox.stage import sizes

GIB = 1 << 30
SHORTEST_PAUSE = 0.1
# A look at many files is slow, so the pause after it grows to keep the watchdog's share of a core small.
PAUSE_PER_LOOK = 15
NOTICEABLE_BYTES = 16 << 20


@dataclass(frozen=True)
class Limits:
    memory: int = 4 * GIB
    processes: int = 512
    threads: int = 4096
    output: int = GIB // 4
    written: int = 4 * GIB
    files: int = 250_000

    def for_ulimit(self) -> tuple[str, str]:
        return str(self.threads), str(self.written // 1024)

    def holds(self, size: int, files: int) -> bool:
        """Holes count towards the size, since applying a file fills them."""
        return size <= self.written and files <= self.files


class ExceededLimit(StrEnum):
    """Each completes "The command ..."."""

    TIME = "ran out of time"
    MEMORY = "used too much memory"
    PROCESSES = "started too many processes"
    OUTPUT = "printed too much"
    WRITTEN = "wrote too much"


class Watchdog:
    def __init__(self, limits: Limits, disk: Path, writable: Sequence[Path]) -> None:
        self._limits = limits
        self._writable = writable
        self._disk, self._free = disk, shutil.disk_usage(disk).free
        self._processes_due = self._files_due = time.monotonic() + SHORTEST_PAUSE

    def look(self, init: int) -> ExceededLimit | None:
        """The limit that the sandbox under this process has passed. It may be called often: it paces itself."""
        if (started := time.monotonic()) >= self._processes_due:
            if excess := look_at_processes(Path(f"/proc/{init}/root/proc"), self._limits):
                return excess
            self._processes_due = _next_look(started)
        if (started := time.monotonic()) >= self._files_due:
            if self._overflows():
                return ExceededLimit.WRITTEN
            self._files_due = _next_look(started)
        return None

    def last_look(self) -> bool:
        """Whether the command wrote too much between two looks. Files are counted only if the disk shows a cause."""
        return self._free - shutil.disk_usage(self._disk).free > NOTICEABLE_BYTES and self._overflows()

    def _overflows(self) -> bool:
        totals = enumerate(accumulate(sizes(self._writable)), start=1)
        return not all(self._limits.holds(size, files) for files, size in totals)


def look_at_processes(proc: Path, limits: Limits) -> ExceededLimit | None:
    """The limit on processes or memory that the sandbox with this /proc has passed."""
    try:
        processes = [proc / name for name in os.listdir(proc) if name.isdigit()]
    except OSError:  # the sandbox has just ended
        return None
    if len(processes) > limits.processes:
        return ExceededLimit.PROCESSES
    if _total(processes, "status", b"Threads:") > limits.threads:
        return ExceededLimit.PROCESSES
    # Resident size is cheap but counts shared pages once per process, so the fair measure has the last word.
    kilobytes = limits.memory // 1024
    if _total(processes, "status", b"VmRSS:") > kilobytes and sum(map(_fair_share, processes)) > kilobytes:
        return ExceededLimit.MEMORY
    return None


def _next_look(started: float) -> float:
    now = time.monotonic()
    return now + max(SHORTEST_PAUSE, (now - started) * PAUSE_PER_LOOK)


def _fair_share(process: Path) -> int:
    # A process can make its memory map unreadable, and is then charged in full.
    return _total([process], "smaps_rollup", b"Pss:") or _total([process], "status", b"VmRSS:")


def _total(processes: Sequence[Path], report: str, label: bytes) -> int:
    total = 0
    for process in processes:
        with suppress(OSError):
            lines = (process / report).read_bytes().split(b"\n")
            total += sum(int(line.split()[1]) for line in lines if line.startswith(label))
    return total

"""Reads and signals the processes of a sandbox through its own /proc, so that no id can name a process outside."""

import ctypes
import os
import signal
import weakref
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from agents.confine import paths

INIT = 1
LISTENING = "0A"
# On every processor. A Python that was built for old C libraries lacks `signal.pidfd_send_signal`.
PIDFD_SEND_SIGNAL = 424

_libc = ctypes.CDLL(None)


@dataclass(frozen=True)
class Process:
    pid: int
    name: str
    parent: int
    session: int
    suspended: bool


class ProcessTable:
    def __init__(self, init: int) -> None:
        # Held open, so that a later process with the first one's number is never read in its place.
        folder = os.open(f"/proc/{init}/root/proc", os.O_PATH | os.O_DIRECTORY)
        weakref.finalize(self, os.close, folder)
        self.folder: Path = paths.DESCRIPTORS / str(folder)

    def running(self) -> list[Process]:
        """All but the first process, and those that have ended."""
        return [process for process in self._read() if process.pid != INIT]

    def has_any(self) -> bool:
        return any(process.pid != INIT for process in self._read())

    def tree(self, leader: int) -> list[int]:
        """The processes of the leader's session, and their descendants."""
        processes, children = self.running(), defaultdict(list)
        for process in processes:
            if process.session != leader:
                children[process.parent].append(process.pid)
        found = [process.pid for process in processes if process.session == leader]
        for pid in found:
            found.extend(children.pop(pid, ()))
        return found

    def send(self, number: signal.Signals, pids: Iterable[int]) -> None:
        for pid in pids:
            with suppress(OSError):
                process = os.open(self.folder / str(pid), os.O_RDONLY | os.O_DIRECTORY)
                _libc.syscall(*map(ctypes.c_long, (PIDFD_SEND_SIGNAL, process, number, 0, 0)))
                os.close(process)

    def ports(self) -> list[int]:
        found = set()
        for table in ("tcp", "tcp6"):
            with suppress(OSError):
                rows = map(str.split, (self.folder / str(INIT) / "net" / table).read_text().splitlines()[1:])
                found |= {int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == LISTENING}
        return sorted(found)

    def _read(self) -> Iterator[Process]:
        for pid in filter(str.isdigit, os.listdir(self.folder)):
            with suppress(OSError, ValueError):
                head, _, rest = (self.folder / pid / "stat").read_text(errors="replace").rpartition(")")
                state, parent, _, session, *others = rest.split()
                # A process whose first thread has ended reads as a zombie while its other threads run.
                if state != "Z" or others[13] != "1":
                    yield Process(int(pid), head.partition("(")[2], int(parent), int(session), state in ("T", "t"))

"""Checks that a connector's running sandbox keeps to its limits, and that its mounts still cover what they should."""

import json
import os
import re
import tempfile
import threading
import time
from pathlib import Path

from agents.confine.sandbox.watchdog import ExceededLimit, Limits, Watchdog, look_at_processes
from agents.connectors.models import Connector
from agents.connectors.sandbox import choices, places
from agents.connectors.transport import Unavailable

LOOK_SECONDS = 1
LOOKS_PER_DISK_LOOK = 30
# The folders are searched again before a call, but for no more than one part in this many of the time.
PAUSE_PER_SEARCH = 100


class Upkeep:
    def __init__(self, connector: Connector) -> None:
        self._connector = connector
        self._search()
        # Bubblewrap names the sandbox's first process here.
        self.report = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._init = 0

    def watch(self, ended: threading.Event) -> ExceededLimit | None:
        """Return once the sandbox has ended, or has passed a limit. Only its private folders are measured."""
        limits, own = Limits(), (self._connector.folder, self._connector.home)
        disk, looks = Watchdog(limits, own[0], own), 0
        while not ended.wait(LOOK_SECONDS):
            if excess := look_at_processes(self._process() / "root/proc", limits):
                return excess
            looks += 1
            if looks % LOOKS_PER_DISK_LOOK == 0 and disk.last_look():
                return ExceededLimit.WRITTEN
        return None

    def is_uncovered(self) -> bool:
        """Whether a file to cover is new, or was replaced from outside, which takes its mount away."""
        try:
            if time.monotonic() >= self._search_due:
                self._search()
            if not (covered := [*self.layout.hidden, *self.layout.guarded]):
                return False
            lines = (self._process() / "mountinfo").read_bytes().splitlines()
        except (OSError, Unavailable):
            return True
        mounted = {
            re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), line.split(b" ")[4]) for line in lines
        }
        return any(os.fsencode(path) not in mounted and os.path.exists(path) for path in covered)

    def _search(self) -> None:
        started = time.thread_time()
        self.layout: places.Layout = choices.layout(self._connector)
        self._search_due = time.monotonic() + (time.thread_time() - started) * PAUSE_PER_SEARCH

    def _process(self) -> Path:
        """Its first process in /proc, or a path that does not exist if it has none."""
        try:
            self._init = self._init or json.loads(os.pread(self.report.fileno(), 4096, 0))["child-pid"]
        except (OSError, ValueError):
            return Path("/proc/0")
        return Path(f"/proc/{self._init}")

"""Tracks a runner's steps in progress, from an order's arrival until its reply, so that shutdown can drain them."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from agents.errors import Failed
from agents.runner.messages import Capability, Report, Step, Work

# How long a draining runner waits to be told to apply what a command has changed.
JUDGING_SECONDS = 10


class InFlightSteps:
    def __init__(self) -> None:
        self.draining = False
        self._stop_signals: set[threading.Event] = set()
        # By action, until when its changes are waited for.
        self._unapplied: dict[str, float] = {}
        self._lock = threading.Lock()

    @contextmanager
    def holding(self, stopped: threading.Event) -> Iterator[None]:
        with self._lock:
            self._stop_signals.add(stopped)
        try:
            yield
        finally:
            with self._lock:
                self._stop_signals.discard(stopped)

    def require_room(self, work: Work) -> None:
        """Applying a command's changes is the end of an action, not the start of one."""
        if self.draining and not work.rehearsed:
            raise Failed("runner_offline", "The runner is stopping, so nothing was done. Resend once it is back.")

    def note(self, capability: Capability, report: Report) -> None:
        with self._lock:
            if capability.step is Step.ACT:
                self._unapplied.pop(capability.action, None)
            elif self.draining and report.done and (report.done.result or {}).get("changes"):
                self._unapplied[capability.action] = time.monotonic() + JUDGING_SECONDS

    def are_busy(self) -> bool:
        with self._lock:
            return bool(self._stop_signals) or any(time.monotonic() < until for until in self._unapplied.values())

    def stop_all(self) -> None:
        with self._lock:
            self._unapplied.clear()
            for stopped in self._stop_signals:
                stopped.set()

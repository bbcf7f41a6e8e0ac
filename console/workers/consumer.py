"""Runs a Celery worker on threads of this process. The console and `seatwarden worker` each have one."""

import threading
from collections.abc import Callable, Sequence

from celery.worker import state

from agents.queue import in_flight
from agents.queue.lanes import THREADS_PER_LANE
from console.workers.app import app


class Consumer:
    def __init__(
        self, queues: Sequence[str], threads: int = THREADS_PER_LANE, may_begin: Callable[[], bool] | None = None
    ) -> None:
        quiet = {"without_heartbeat": True, "without_mingle": True, "without_gossip": True}
        self._celery = app.WorkController(hostname="worker@localhost", queues=[*queues], concurrency=threads, **quiet)
        if may_begin:
            self._celery.pool.may_begin = may_begin

    def start(self) -> None:
        threading.Thread(target=self._celery.start, name="celery", daemon=True).start()

    def drain(self, seconds: float) -> None:
        """Begin nothing more, and return when all that is running has ended. After so long, it is asked to stop."""
        state.should_stop = 0
        impatience = threading.Timer(seconds, in_flight.stop_own)
        impatience.start()
        self._celery.pool.on_stop()
        impatience.cancel()

"""A real Celery worker and the sweep, on threads of the server's process."""

import threading

from celery.worker import state

from agents import running, sweep
from audit import upkeep
from console.workers.app import app

SWEEP_SECONDS = 1.0
# How long running actions get to end by themselves when the console is stopped.
DRAIN_SECONDS = 5.0


class EmbeddedWorker:
    def __init__(self) -> None:
        self._stopping = threading.Event()
        self._sweeper = threading.Thread(target=self._sweep, name="sweep", daemon=True)
        self._celery = app.WorkController(
            hostname="embedded@localhost", without_heartbeat=True, without_mingle=True, without_gossip=True
        )

    def start(self) -> None:
        sweep.at_start()
        threading.Thread(target=self._celery.start, name="celery", daemon=True).start()
        self._sweeper.start()

    def stop(self) -> None:
        self._stopping.set()
        self._sweeper.join()
        state.should_stop = 0
        impatience = threading.Timer(DRAIN_SECONDS, running.stop)
        impatience.start()
        self._celery.pool.stop()
        impatience.cancel()
        upkeep.run()

    def _sweep(self) -> None:
        while not self._stopping.wait(SWEEP_SECONDS):
            sweep.run()

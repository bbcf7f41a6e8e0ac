"""Starts and stops the console's own worker, the periodic sweep and, with Redis, the listener for other workers."""

import threading
from contextlib import ExitStack

from django.conf import settings

from agents.maintenance import sweep
from agents.queue import dispatch, early_claims
from agents.queue.lanes import THREADS_PER_LANE
from audit import upkeep
from console.workers import lanes
from console.workers.consumer import Consumer

SWEEP_SECONDS = 1.0
# How long running actions get to end by themselves when the console is stopped.
DRAIN_SECONDS = 5.0


class EmbeddedWorker:
    def __init__(self) -> None:
        self._stopping = threading.Event()
        self._sweeper = threading.Thread(target=self._sweep, name="sweep", daemon=True)
        self._consumer = Consumer([dispatch.CONSOLE_QUEUE])
        self._cleanup = ExitStack()

    def start(self) -> None:
        sweep.at_start()
        self._consumer.start()
        self._sweeper.start()
        if settings.REDIS_URL:
            from console.workers.bus import Receiver

            receiver = Receiver()
            receiver.start()
            self._cleanup.callback(receiver.stop)
        else:
            early_claims.allow(lambda lane: THREADS_PER_LANE - lanes.unfinished(lane))

    def stop(self) -> None:
        early_claims.forbid()
        self._stopping.set()
        self._cleanup.close()
        self._sweeper.join()
        try:
            sweep.requeue_unstarted()
        finally:
            self._consumer.drain(DRAIN_SECONDS)
        upkeep.run()

    def _sweep(self) -> None:
        while not self._stopping.wait(SWEEP_SECONDS):
            sweep.run()

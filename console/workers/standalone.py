"""The standalone worker process (`seatwarden worker`).

It executes actions only while its settings match the console's and the vault is unsealed. Otherwise it drains and
exits.
"""

import gc
import logging
import signal
import time
from collections.abc import Callable, Sequence

from django.conf import settings
from django.db import Error

from agents.core import own_ports, pubsub
from agents.errors import Conflict
from agents.queue import in_flight, leases
from console.local import backends, data_folder
from console.storage import checks
from console.workers import bus, compatibility, lanes, redis_client
from console.workers.consumer import Consumer
from vault import store
from vault.models import Source

logger = logging.getLogger(__name__)

TICK_SECONDS = 0.1
# For a console that was started at the same time.
CONSOLE_WAIT_SECONDS = 60


def wait_for_console(on_waiting: Callable[[], None]) -> None:
    """Return once a console has started on the same terms. It need not be running now."""
    if not settings.REDIS_URL:
        advice = f"Set {backends.REDIS.variable} for it and for `seatwarden up`, which otherwise does all the work."
        raise Conflict("no_redis", f"A worker needs Redis. {advice}")
    redis_client.check()
    posted = compatibility.posted()
    if posted is None:
        # It names a database that is another data folder's.
        checks.check()
    copied = posted and posted[0].folder != compatibility.own().folder
    # A console posts its terms before it counts as running.
    if not copied and not data_folder.console_url() and _difference():
        on_waiting()
        deadline = time.monotonic() + CONSOLE_WAIT_SECONDS
        while not data_folder.console_url() and time.monotonic() < deadline:
            time.sleep(TICK_SECONDS)
    if difference := _difference():
        raise Conflict("other_console", difference)
    checks.check()


def open_vault(ask_passphrase: Callable[[], str]) -> None:
    """From the same source as the console. The key itself never travels."""
    store.start()
    if store.status().source is Source.PASSPHRASE:
        if not (passphrase := ask_passphrase()):
            raise Conflict("sealed", "A worker needs the vault's passphrase. Start it in a terminal, or pipe that in.")
        store.unlock(passphrase=passphrase)
    if store.sealed():
        raise Conflict("sealed", f"The worker cannot open the vault. {store.status().problem}")


class Worker:
    def __init__(self, served: Sequence[str], threads: int) -> None:
        self._lanes, self._threads = served, threads
        self._signalled = False
        self._obstacle = ""

    def run(self, drain_seconds: float, on_ready: Callable[[str], None]) -> None:
        """Work until SIGTERM or SIGINT. A second one stops what is running."""
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._on_signal)
        pubsub.listeners.append(bus.forward)
        consumer = Consumer(self._lanes, threads=self._threads, may_begin=self._may_begin)
        with leases.registered_worker(self._lanes, self._threads) as name:
            consumer.start()
            gc.freeze()
            on_ready(name)
            while not (self._signalled or self._obstacle):
                self._tick()
            self._drain(consumer, drain_seconds)
        if self._obstacle:
            raise Conflict("cannot_work", self._obstacle)

    def _drain(self, consumer: Consumer, seconds: float) -> None:
        lanes.close()
        self._signalled, deadline = False, time.monotonic() + seconds
        if in_flight.is_busy():
            logger.warning("The worker is draining, for up to %d s. Signal it again to stop what is running.", seconds)
        while in_flight.is_busy() and not self._signalled and time.monotonic() < deadline:
            self._tick()
        consumer.drain(0)

    def _on_signal(self, *_: object) -> None:
        self._signalled = True

    def _tick(self) -> None:
        time.sleep(TICK_SECONDS)
        if in_flight.is_busy():
            in_flight.poll_stop_requests()
            try:
                # A secret that is stored while an action runs is masked in its result.
                store.refresh()
            except Error as error:
                logger.warning("The vault cannot be read: %s", error)

    def _may_begin(self) -> bool:
        """Asked before each action, so that none is begun on stale word of the vault or of the console's port."""
        store.refresh()
        if store.sealed():
            self._obstacle = "The vault has a new master key, which this worker lacks. Start the worker again."
        elif difference := _difference():
            self._obstacle = difference
        return not self._obstacle


def _difference() -> str:
    posted = compatibility.posted()
    if posted is None:
        return f"No console has started on {settings.HOME}. {compatibility.SAME_FOLDER}"
    theirs, port = posted
    own_ports.add(port)
    return compatibility.own().difference(theirs)

"""The embedded broker: kombu's in-memory transport, but woken by each message instead of polling once a second."""

import threading
from queue import Empty
from typing import Any

from kombu.transport import memory

_arrived = threading.Event()


class Channel(memory.Channel):
    def _put(self, queue: str, message: object, **kwargs: Any) -> None:
        super()._put(queue, message, **kwargs)  # type: ignore[no-untyped-call]
        _arrived.set()


class Transport(memory.Transport):
    Channel = Channel

    def drain_events(self, connection: object, timeout: float | None = None, **_: Any) -> None:
        while True:
            # Cleared before the look, so that a message put just after it still ends the wait.
            _arrived.clear()
            try:
                self.cycle.get(self._deliver, timeout=timeout)  # type: ignore[union-attr]
            except Empty:
                if not _arrived.wait(timeout):
                    raise TimeoutError from None
            else:
                return

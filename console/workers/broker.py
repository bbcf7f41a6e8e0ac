"""The embedded Celery broker: kombu's in-memory transport, changed so that the sender delivers each message.

The consumer only queues a task for one of the pool's threads, so no task ever runs on the sender's thread.
"""

import threading
import time
from typing import Any

from kombu.transport import memory

# Celery's consumer expects one message at a time.
_delivering = threading.Lock()
_consumers: dict[str, "Channel"] = {}


class Channel(memory.Channel):
    # A message never leaves the process, so it need not be made safe for a wire.
    body_encoding = ""

    def basic_consume(self, queue: str, *args: Any, **kwargs: Any) -> None:
        with _delivering:
            super().basic_consume(queue, *args, **kwargs)  # type: ignore[no-untyped-call]
            _consumers[queue] = self
            while (early := self.queues.get(queue)) and not early.empty():
                self.connection._deliver(early.get(), queue)

    def _put(self, queue: str, message: object, **kwargs: Any) -> None:
        with _delivering:
            if (consumer := _consumers.get(queue)) and queue in consumer._active_queues:
                consumer.connection._deliver(message, queue)
            else:
                super()._put(queue, message, **kwargs)  # type: ignore[no-untyped-call]


class Transport(memory.Transport):
    Channel = Channel

    def drain_events(self, connection: object, timeout: float = 1, **_: Any) -> None:
        time.sleep(timeout)
        raise TimeoutError

"""Kombu's Redis transport, changed so that a worker takes a message only for a lane with a free thread.

Work therefore goes to a worker that can start it. Messages are not acknowledged or restored, because the sweep resends
any that are lost.
"""

import functools
import time
from typing import Any

import orjson
import redis
from kombu.transport import redis as kombu_redis

from console.workers import lanes, redis_client

BLOCK_SECONDS = 1
POLL_SECONDS = 0.01


class Channel(kombu_redis.Channel):
    ack_emulation = False

    @functools.cached_property
    def global_keyprefix(self) -> str:  # type: ignore[override]
        return redis_client.prefix()

    def _get_pool(self, asynchronous: bool = False) -> redis.ConnectionPool:
        return redis_client.new_pool()

    def take(self) -> tuple[str, bytes] | None:
        """The queue and body of a message that can be begun now."""
        free = [queue for queue in self.active_queues if lanes.has_room(queue)]
        if len(free) == len(self.active_queues):
            found = self.client.brpop(free, BLOCK_SECONDS)
            return (found[0].decode(), found[1]) if found else None
        # Redis cannot be told to stop blocking when a thread comes free.
        for queue in free:
            if body := self.client.rpop(queue):
                return queue, body
        lanes.wait_for_room(POLL_SECONDS)
        return None


class Transport(kombu_redis.Transport):
    Channel = Channel
    implements = kombu_redis.Transport.implements.extend(asynchronous=False)

    def drain_events(self, connection: object, timeout: float | None = None, **_: Any) -> None:
        channel = next(channel for channel in self.channels if channel.active_queues)
        try:
            taken = channel.take()
            if taken and lanes.has_room(taken[0]):
                return self._deliver(orjson.loads(taken[1]), taken[0])  # type: ignore[no-untyped-call,no-any-return]
            if taken:
                # The worker began to drain during the wait.
                channel.client.lpush(*taken)
        except redis.RedisError:
            # The pool reconnects by itself, sooner than Celery would, and the console says that Redis is away.
            time.sleep(redis_client.RETRY_SECONDS)
        raise TimeoutError

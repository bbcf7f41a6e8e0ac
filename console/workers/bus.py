"""Forwards change notifications from worker processes to the console, over Redis.

A notification may be lost, so the console also polls the database once a second.
"""

import logging
import threading
import time
from contextlib import suppress

import orjson
import redis

from agents.core import actions, pubsub
from agents.core.pubsub import Notice, Topic
from agents.errors import NotFound
from agents.gate import approvals
from agents.maintenance import sweep
from agents.models import Action
from agents.queue import leases
from agents.states import UNFINISHED
from console.local import backends
from console.web import waiting
from console.workers import redis_client
from vault import cipher

logger = logging.getLogger(__name__)

LOOK_SECONDS = 1.0
_CONTEXT = ["notice"]


def forward(notice: Notice) -> None:
    """A worker's listener."""
    said = orjson.dumps([notice.topic, notice.action.id if notice.action else "", notice.text, notice.run])
    with suppress(redis.RedisError):
        redis_client.client().publish(_channel(), cipher.encrypt(redis_client.key(), said, _CONTEXT))


class Receiver:
    """The console's end."""

    def __init__(self) -> None:
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="bus", daemon=True)
        self._subscription = redis_client.client().pubsub()
        self._connected = True
        self._workers: list[str] = []

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._stopping.is_set():
            for step in (self._listen, self._look):
                try:
                    step()
                except Exception:
                    logger.exception("The console could not follow its workers")
                    self._stopping.wait(redis_client.RETRY_SECONDS)

    def _listen(self) -> None:
        until = time.monotonic() + LOOK_SECONDS
        try:
            if not self._subscription.subscribed:
                self._subscription.subscribe(_channel())
            while time.monotonic() < until and not self._stopping.is_set():
                match self._subscription.get_message(timeout=redis_client.RETRY_SECONDS):
                    case {"type": "message", "data": bytes(data)}:
                        _hear(data)
                    case {"type": "subscribe"}:
                        self._connected = True
                        _catch_up()
        except redis.RedisError as error:
            if self._connected:
                logger.error("%s Actions stay queued until it is back.", backends.REDIS.unreachable(error).message)
            self._connected = False
            self._subscription.reset()
            self._stopping.wait(redis_client.RETRY_SECONDS)

    def _look(self) -> None:
        if awaited := waiting.awaited():
            ended = Action.objects.filter(id__in=awaited).exclude(status__in=UNFINISHED).select_related("seat")
            for action in ended:
                pubsub.publish(Topic.ACTIVITY, action)
        leases.clear_dead()
        workers = [worker.name for worker in leases.workers()]
        # One that left may have taken wake-ups and notices with it.
        if self._connected and workers != self._workers:
            _catch_up()
            self._workers = workers


def _hear(data: bytes) -> None:
    if said := cipher.decrypt(redis_client.key(), data, _CONTEXT):
        topic, action_id, text, run = orjson.loads(said)
        with suppress(NotFound):
            pubsub.publish(Topic(topic), actions.get(action_id) if action_id else None, text, run)


def _catch_up() -> None:
    sweep.wake_queued()
    pubsub.publish(Topic.APPROVALS, approvals.pending().first())
    for topic in (Topic.WORKERS, Topic.ACTIVITY, Topic.SEATS, Topic.RUNS):
        pubsub.publish(topic)


def _channel() -> str:
    return f"{redis_client.prefix()}notices"

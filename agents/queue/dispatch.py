"""Sends the Celery messages that wake a worker for an action or a built-in run.

A message carries only a row's id, and it may be lost or delivered twice.
"""

import functools
import threading

import orjson
from django.conf import settings
from django.utils.module_loading import import_string
from kombu.messaging import Producer

from agents import ids
from agents.queue import leases
from agents.queue.lanes import WORKER_LANES
from audit.transaction import after_commit

ADVANCE_TASK = "advance"
MODEL_LANE = "model"
CONSOLE_QUEUE = "console"

_sending = threading.Lock()


def send(task: str, row_id: str, lane: str) -> None:
    # Celery's message protocol, version 2, on a kept producer. `send_task` builds the same message at five times
    # the cost, routing and declaring its queue afresh for each.
    body = orjson.dumps([[row_id], {}, {}]).decode()
    headers = {"lang": "py", "task": task, "id": ids.new(), "lane": lane}
    with _sending:
        _producer().publish(
            body, routing_key=queue_of(lane), headers=headers, content_type="application/json", content_encoding="utf-8"
        )


def advance(run_id: str) -> None:
    """Have a worker take a built-in run's next step, once the running write is on disk."""
    after_commit(lambda: send(ADVANCE_TASK, run_id, MODEL_LANE))


def queue_of(lane: str) -> str:
    return lane if settings.REDIS_URL and lane in WORKER_LANES else CONSOLE_QUEUE


def unserved() -> list[str]:
    """The lanes whose actions wait for a worker to be started."""
    if not settings.REDIS_URL:
        return []
    served = {lane for worker in leases.workers() for lane in worker.lanes}
    return [lane for lane in WORKER_LANES if lane not in served]


@functools.cache
def _producer() -> Producer:
    # By name, since Celery's current application may be its default one, which looks for a broker on loopback.
    application = import_string(settings.CELERY_APPLICATION)
    # Nobody waits for a broker that is away.
    return Producer(application.connection_for_write(transport_options={"max_retries": 0}), auto_declare=False)

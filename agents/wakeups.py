"""Waking a Celery worker. A message names a row and nothing more, and it may be lost or arrive twice."""

import functools
import threading

import orjson
from celery import current_app
from kombu.messaging import Producer

from agents import ids
from audit.transaction import after_commit

ADVANCE_TASK = "advance"
MODEL_LANE = "model"

_sending = threading.Lock()


def send(task: str, row_id: str, lane: str) -> None:
    # Celery's message protocol, version 2, on a kept producer. `send_task` builds the same message at five times
    # the cost, routing and declaring its queue afresh for each.
    body = orjson.dumps([[row_id], {}, {}]).decode()
    headers = {"lang": "py", "task": task, "id": ids.new(), "lane": lane}
    with _sending:
        _producer().publish(body, headers=headers, content_type="application/json", content_encoding="utf-8")


def advance(run_id: str) -> None:
    """Have a worker take a built-in run's next step, once the running write is on disk."""
    after_commit(lambda: send(ADVANCE_TASK, run_id, MODEL_LANE))


@functools.cache
def _producer() -> Producer:
    connection = current_app.connection_for_write()
    return Producer(connection, routing_key=current_app.conf.task_default_queue, auto_declare=False)

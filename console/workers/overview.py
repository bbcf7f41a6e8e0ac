"""Reports the live workers and the number of queued and running actions in each lane.

Actions are counted in the database, because the broker's messages may be lost or duplicated.
"""

from dataclasses import dataclass

from django.conf import settings
from django.db import connection
from django.db.models import Count, Q

from agents.errors import Problem
from agents.models import Action
from agents.queue import dispatch, leases
from agents.queue.lanes import WORKER_LANES
from agents.states import Status


@dataclass(frozen=True)
class Queue:
    lane: str
    queued: int
    running: int
    workers: int | None  # None where the console itself does the work.


@dataclass(frozen=True)
class Overview:
    database: str
    broker: str
    broker_problem: str
    workers: list[leases.Worker]
    queues: list[Queue]


def overview() -> Overview:
    workers = leases.workers()
    broker = "redis" if settings.REDIS_URL else "embedded"
    return Overview(connection.vendor, broker, _broker_problem(), workers, _queues(workers))


def _queues(workers: list[leases.Worker]) -> list[Queue]:
    waits = Q(status=Status.QUEUED)
    unfinished = Action.objects.filter(status__in=(Status.QUEUED, Status.RUNNING), advised=False)
    rows = unfinished.values_list("lane").annotate(queued=Count("id", filter=waits), running=Count("id", filter=~waits))
    counts = dict.fromkeys(WORKER_LANES, (0, 0)) | {row[0]: row[1:] for row in rows.order_by("lane")}
    return [Queue(lane, queued, running, _serving(lane, workers)) for lane, (queued, running) in counts.items()]


def _serving(lane: str, workers: list[leases.Worker]) -> int | None:
    if dispatch.queue_of(lane) == dispatch.CONSOLE_QUEUE:
        return None
    return sum(lane in worker.lanes for worker in workers)


def _broker_problem() -> str:
    if not settings.REDIS_URL:
        return ""
    from console.workers import redis_client

    try:
        redis_client.check()
    except Problem as problem:
        return problem.message
    return ""

"""The doctor's check, when Redis is used, that Redis responds and that every lane has a worker."""

from collections.abc import Iterator

from django.conf import settings

from console.doctor.findings import Finding, Level
from console.local import data_folder
from console.workers.overview import overview


def check() -> Iterator[Finding]:
    if not settings.REDIS_URL:
        return
    work = overview()
    unserved = ", ".join(queue.lane for queue in work.queues if queue.workers == 0)
    if work.broker_problem:
        yield Finding("workers", Level.FAULT, "Redis does not answer.", work.broker_problem, shareable=True)
    elif unserved and data_folder.console_url():
        detail = f"None serves these lanes, whose actions stay queued: {unserved}."
        yield Finding("workers", Level.WARNING, detail, "Start `seatwarden worker`.", shareable=True)
    else:
        yield Finding("workers", Level.OK, f"Redis answers. Workers running: {len(work.workers)}.", shareable=True)

"""The Celery application."""

from celery import Celery
from django.conf import settings

# No Django fix-up: it would close the database connection after every task.
app = Celery("seatwarden", fixups=[], include=["agents.tasks"])
app.conf.update(
    # Celery logs this URL, so the transport is the one to know Redis's.
    broker_url="memory://localhost",
    broker_transport=f"console.workers.{'redis_broker' if settings.REDIS_URL else 'broker'}:Transport",
    broker_connection_retry_on_startup=True,
    accept_content=["json"],
    task_ignore_result=True,
    worker_pool="console.workers.lanes:LanePool",
    # The lanes do the queueing. With a limit here, one full lane would hold up all the others.
    worker_prefetch_multiplier=0,
    worker_enable_remote_control=False,
    worker_disable_rate_limits=True,
)
app.set_default()

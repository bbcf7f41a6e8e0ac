"""The Celery application."""

from celery import Celery

# No Django fix-up: it would close the database connection after every task.
app = Celery("seatwarden", fixups=[], include=["agents.tasks"])
app.conf.update(
    broker_url="memory://localhost",
    broker_transport="console.workers.broker:Transport",
    broker_connection_retry_on_startup=True,
    task_ignore_result=True,
    worker_pool="console.workers.lanes:LanePool",
    # The lanes do the queueing. With a limit here, one full lane would hold up all the others.
    worker_prefetch_multiplier=0,
    worker_enable_remote_control=False,
    worker_disable_rate_limits=True,
)
app.set_default()

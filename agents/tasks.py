"""Celery tasks. A message carries the id of an action or a run, and nothing else."""

from celery import shared_task

from agents import lifecycle, wakeups, worker
from agents.crews import turns

execute = shared_task(name=lifecycle.EXECUTE_TASK)(worker.execute)
advance = shared_task(name=wakeups.ADVANCE_TASK)(turns.advance)

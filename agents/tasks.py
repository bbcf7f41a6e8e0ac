"""Celery tasks. A message carries the id of an action or a run, and nothing else."""

from celery import shared_task

from agents.core import lifecycle
from agents.gate import worker
from agents.loop import scripts, turns
from agents.queue import dispatch
from agents.scripts import live

execute = shared_task(name=lifecycle.EXECUTE_TASK)(worker.execute)
advance = shared_task(name=dispatch.ADVANCE_TASK)(turns.advance)
advance_script = shared_task(name=live.STEP_TASK)(scripts.advance)

"""Celery tasks. A message carries an action's id and nothing else."""

from celery import shared_task

from agents import lifecycle, worker

execute = shared_task(name=lifecycle.EXECUTE_TASK)(worker.execute)

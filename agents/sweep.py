"""The sweep brings the database's word about: lost wake-ups, lost workers, and all that has run out of time."""

import logging
from datetime import timedelta

from django.utils import timezone

from agents import actions, approvals, ids, lifecycle, rows, running, runs, undo
from agents.advice import handover
from agents.computer import pool as computers
from agents.confine import changes
from agents.confine.sandbox.stage import remove_tree
from agents.crews import recovery, schedules
from agents.errors import Problem, Uncertain
from agents.models import Action, Grant
from agents.states import UNFINISHED, Actor, Status, Undo
from audit import upkeep
from audit.transaction import transactional

logger = logging.getLogger(__name__)

WAKE_AGAIN_AFTER = timedelta(seconds=30)
WORKING_DATA_LIFETIME = timedelta(days=14)
FORGET_AT_ONCE = 500


def at_start() -> None:
    """Conclude what the last process left unfinished, before any worker runs."""
    _mark_lost()
    for action in Action.objects.filter(undo=Undo.BEGUN).select_related("seat"):
        undo.recover(action)
    for action in actions.for_workers(Status.QUEUED):
        lifecycle.wake(action)


def run() -> None:
    for_actions = (approvals.expire_due, _wake_again, _mark_lost, handover.lapse)
    for_runs = (recovery.release_lost, recovery.wake_ready, schedules.start_due, runs.end_idle)
    for step in (*for_actions, *for_runs, computers.sweep, forget_old, upkeep.run):
        try:
            step()
        except Exception:
            logger.exception("The sweep's step %s failed", step.__name__)


def _wake_again() -> None:
    now = timezone.now()
    for action in actions.for_workers(Status.QUEUED).filter(updated__lt=now - WAKE_AGAIN_AFTER):
        transactional(rows.update)(Action, {"id": action.id, "status": Status.QUEUED}, {"updated": now})
        lifecycle.wake(action)


def _mark_lost() -> None:
    for action_id in list(actions.for_workers(Status.RUNNING).values_list("id", flat=True)):
        if not running.is_held(action_id) and (action := _lose(action_id)):
            _settle_from_journal(action)


@transactional
def _lose(action_id: str) -> Action | None:
    action = actions.get(action_id)
    # Asked again while no claim can commit: a rehearsed action is claimed a second time.
    if action.status != Status.RUNNING or running.is_held(action_id):
        return None
    message = "The worker stopped while acting, so the action may have had its effect. Check before you repeat it."
    lifecycle.end(action, Status.UNKNOWN, Uncertain("worker_lost", message))
    return action


def _settle_from_journal(action: Action) -> None:
    """A change to files keeps a journal, which tells what became of it without asking the operator."""
    try:
        applied = changes.recover(action.folder)
    except (Problem, OSError):
        logger.exception("The changes of action %s could not be finished or rolled back", action.id)
        return
    if applied is not None:
        _settle(action, applied)


@transactional
def _settle(action: Action, applied: bool) -> None:
    if applied:
        result = action.result and action.result | {"applied": True}
        rows.update(Action, {"id": action.id}, {"undo": Undo.POSSIBLE, "result": result})
    actions.settle(action.id, applied, "The journal of its changes shows this.", Actor.CONSOLE)


def forget_old() -> None:
    """Drop old working data. The audit keeps the record of it."""
    now = timezone.now()
    cutoff = now - WORKING_DATA_LIFETIME
    old = Action.objects.filter(id__lt=ids.first_at(cutoff), updated__lt=cutoff)
    old = old.exclude(status__in=UNFINISHED).exclude(status=Status.UNKNOWN, advised=False)
    due = list(old.only("id")[:FORGET_AT_ONCE])
    for action in due:
        remove_tree(action.folder)
    for rows_due in (
        Action.objects.filter(id__in=[action.id for action in due]).only("id"),
        Grant.objects.filter(expires__lte=now),
    ):
        if rows_due.exists():
            transactional(rows_due.delete)()

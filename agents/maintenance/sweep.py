"""The periodic maintenance job, which runs once a second, and the recovery that runs at start-up.

It expires cards, resends lost wake-ups, concludes actions whose worker has died, starts scheduled runs, ends idle ones,
runs retention and audit upkeep, and gives back spare memory. It works from the database, so a lost message only causes
a delay.
"""

import logging
from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from agents.background import started
from agents.computer import pool as computers
from agents.confine import changes
from agents.confine.sandbox.stage import remove_tree
from agents.core import actions, lifecycle, runs
from agents.crews import schedules
from agents.drafts import landings
from agents.drafts import upkeep as drafts
from agents.errors import Failed, Problem, Uncertain
from agents.gate import advised, approvals, interrupted, undo
from agents.launch import running as launched
from agents.loop import drafts as run_drafts
from agents.loop import recovery
from agents.maintenance import retention, spare_memory
from agents.model_calls import under_way
from agents.models import Action
from agents.queue import dispatch, early_claims, in_flight
from agents.remote import polling
from agents.scripts import calls as script_calls
from agents.scripts import live as scripts
from agents.secrets import exposure_check
from agents.states import Actor, Status, Undo
from audit import upkeep
from audit.transaction import transactional

logger = logging.getLogger(__name__)

WAKE_AGAIN_AFTER = timedelta(seconds=30)
NO_EFFECT = "The worker stopped before the action had any effect. It is safe to send it again."


def at_start() -> None:
    """Conclude what the last process left unfinished, before any worker runs."""
    landings.recover()
    under_way.recover()
    _mark_lost()
    # In the order of a run's undo, in which each action needs the later ones to be undone first.
    for action in Action.objects.filter(undo=Undo.BEGUN).select_related("seat").order_by("-updated"):
        undo.recover(action)
    for action in filter(interrupted.must_not_repeat, list(actions.for_workers(Status.QUEUED))):
        actions.expect_retry(action.id)
    wake_queued()


def wake_queued() -> None:
    for action in _wakeable():
        lifecycle.wake(action)


@transactional
def requeue_unstarted(older_than: timedelta = timedelta()) -> None:
    """Give up the early claims that no thread has taken up. Those actions have not begun."""
    taken = list(filter(early_claims.take, early_claims.older_than(older_than.total_seconds())))
    for action in actions.in_status(Status.RUNNING).filter(id__in=taken):
        lifecycle.move(action, Status.QUEUED, event=None)
        if action.stop_asked:
            actions.cancel(action.id)


def run() -> None:
    for_actions = (approvals.expire_due, _wake_again, _mark_lost, scripts.sweep, advised.expire_overdue)
    for_runs = (recovery.release_lost, recovery.wake_ready, schedules.start_due, runs.end_idle, run_drafts.sweep)
    for_sandboxes = (computers.sweep, drafts.sweep, launched.sweep, started.sweep)
    for_records = (retention.sweep, exposure_check.sweep, upkeep.run)
    for step in (*for_actions, *for_runs, *for_sandboxes, polling.start_due, *for_records, spare_memory.sweep):
        try:
            step()
        except Exception:
            logger.exception("The sweep's step %s.%s failed", step.__module__, step.__name__)


def _wakeable() -> QuerySet[Action]:
    """Wake-ups that nobody takes would pile up in the broker."""
    return actions.for_workers(Status.QUEUED).exclude(lane__in=dispatch.unserved())


def _wake_again() -> None:
    if early_claims.older_than(WAKE_AGAIN_AFTER.total_seconds()):
        requeue_unstarted(WAKE_AGAIN_AFTER)
    now = timezone.now()
    for action in _wakeable().filter(updated__lt=now - WAKE_AGAIN_AFTER):
        transactional(Action.objects.filter(id=action.id, status=Status.QUEUED).update)(updated=now)
        lifecycle.wake(action)


def _mark_lost() -> None:
    """An action stays `running` until its files are whole again, so a crash or a full disk here only delays that."""
    for action_id in list(actions.for_workers(Status.RUNNING).values_list("id", flat=True)):
        if not in_flight.is_held(action_id) and (action := _lost(action_id)):
            if action.lane == scripts.LANE:
                script_calls.cut_off(action, script_calls.LOST)
                continue
            try:
                applied = changes.recover(action.folder)
            except (Problem, OSError) as error:
                logger.exception("The changes of action %s could not be finished or rolled back", action.id)
                if changes.lacks_room(error):
                    continue
                applied = None
            if interrupted.had_no_effect(action):
                lifecycle.end(action, Status.FAILED, Failed("interrupted", NO_EFFECT))
                remove_tree(action.folder)
            else:
                _conclude(action, applied)


@transactional
def _lost(action_id: str) -> Action | None:
    # Asked again while no claim can commit: a rehearsed action is claimed a second time.
    action = actions.get(action_id)
    return action if action.status == Status.RUNNING and not in_flight.is_held(action_id) else None


@transactional
def _conclude(action: Action, applied: bool | None) -> None:
    """A change to files keeps a journal, which tells what became of it without asking the operator."""
    message = "The worker stopped while acting, so the action may have had its effect. Check before you repeat it."
    awaited = action.awaited or (applied is not False and interrupted.must_not_repeat(action))
    if not lifecycle.end(action, Status.UNKNOWN, Uncertain("worker_lost", message), awaited=awaited) or applied is None:
        return
    if applied:
        result = action.result and action.result | {"applied": True}
        Action.objects.filter(id=action.id).update(undo=Undo.POSSIBLE, result=result)
    actions.settle(action.id, applied, "The journal of its changes shows this.", Actor.CONSOLE)

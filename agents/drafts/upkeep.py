"""Discards and restores drafts, and holds their periodic job, which applies pauses and removes closed drafts.

A draft that holds work is never removed.
"""

import threading
import time
from datetime import datetime, timedelta

from django.db import connection
from django.db.models import F
from django.utils import timezone

from agents.confine.draft import layers
from agents.confine.draft.store import Store, stores_in
from agents.core import installation, lineage, pubsub, runs
from agents.core.pubsub import Topic
from agents.drafts import landings, lifecycle, live, opening, options, previews, saved
from agents.drafts.live import LiveDraft
from agents.drafts.models import Draft, DraftStatus, root_folder
from agents.errors import Conflict, Problem
from agents.states import Actor, SeatStatus
from audit.events import EventName
from audit.transaction import transactional

KEPT_FOR = timedelta(days=7)
FORGET_SECONDS = 3600
EXPIRY_SECONDS = 3600

# Keeps a draft from being restored while it is being removed.
_expiring = threading.Lock()
_expiry_due = 0.0
# The old drafts that were found to hold something, with the end of their runs. Only another run makes them due again.
_worth_keeping: set[tuple[str, datetime]] = set()


def stop() -> None:
    previews.close_all()
    for each in live.listed():
        each.stop()


def discard(draft: Draft) -> None:
    """Stop its processes. Its files are kept for a week."""
    if draft.status != DraftStatus.DISCARDED:
        summary = "discard a draft"
        if not lifecycle.set_status(draft, DraftStatus.DISCARDED, EventName.DRAFT_DISCARDED, Actor.OPERATOR, summary):
            raise _changed()
    previews.close(draft.id)
    live.stop(draft)


def restore(draft: Draft) -> None:
    with _expiring:
        if draft.status != DraftStatus.DISCARDED:
            raise Conflict("not_discarded", f"The draft is {draft.status}. Only a discarded one can be restored.")
        if (patch := saved.patch_of(draft.id)).exists():
            message = f"A backup holds only a draft's change. Bring that back with `git apply {patch}`."
            raise Conflict("draft_expired", message)
        if not Store(draft.folder).exists():
            message = f"The draft's files are gone: they are kept for {KEPT_FOR.days} days. Have the work done again."
            raise Conflict("draft_expired", message)
        summary = "restore a draft"
        if not lifecycle.set_status(draft, DraftStatus.OPEN, EventName.DRAFT_RESTORED, Actor.OPERATOR, summary):
            raise _changed()


def sweep() -> None:
    global _expiry_due
    if in_use := live.listed():
        drafts = lifecycle.listed().select_related("run__seat").in_bulk([each.id for each in in_use])
        stopped = installation.current().stopped
        for each in in_use:
            if draft := drafts.get(each.id):
                _follow(each, draft, stopped)
        live.forget_unused(FORGET_SECONDS)
    if time.monotonic() >= _expiry_due and root_folder().exists():
        _expiry_due = time.monotonic() + EXPIRY_SECONDS
        # Removing a large folder would hold up the rest of the sweep.
        threading.Thread(target=_expire_apart, name="draft", daemon=True).start()


def expire() -> None:
    stored = [store.folder.name for store in stores_in(root_folder())]
    _discard_abandoned(stored)
    overdue = lifecycle.listed().exclude(status=DraftStatus.OPEN.value).filter(closed__lt=timezone.now() - KEPT_FOR)
    # An open draft needs the one that it lands in.
    overdue = overdue.exclude(children__status=DraftStatus.OPEN.value)
    for draft_id in stored:
        with _expiring:
            draft, in_use = overdue.filter(id=draft_id).first(), live.find(draft_id)
            if draft and not in_use and (draft.status == DraftStatus.DISCARDED or not opening.reopen_if_changed(draft)):
                previews.close(draft.id)
                _note_expiry(draft)
                Store(draft.folder).remove()
    layers.prune(root_folder())


def _discard_abandoned(stored: list[str]) -> None:
    """Each launch makes a draft, also one that only answers a question, and each draft is a copy of the project."""
    unused = lifecycle.listed().filter(status=DraftStatus.OPEN.value, run__ended__lt=timezone.now() - KEPT_FOR)
    unused = unused.filter(submitted=None).exclude(children__status=DraftStatus.OPEN.value)
    found = {(draft.id, draft.ended): draft for draft in unused.annotate(ended=F("run__ended")) if draft.id in stored}
    _worth_keeping.intersection_update(found)
    for key, draft in found.items():
        if key in _worth_keeping or live.find(draft.id):
            continue
        if landings.has_unlanded_work(draft, or_any_file=True):
            _worth_keeping.add(key)
        else:
            summary = "discard a draft that has no work and has not been used for a week"
            lifecycle.set_status(draft, DraftStatus.DISCARDED, EventName.DRAFT_DISCARDED, Actor.CONSOLE, summary)


def _follow(running: LiveDraft, draft: Draft, stopped: bool) -> None:
    """Bring a live draft into line with the database, and the database with it."""
    if running.running:
        seats = lineage.of(draft.run).seats if draft.run else (draft.seat,)
        statuses = {seat.status for seat in seats}
        if draft.status == DraftStatus.DISCARDED or SeatStatus.RETIRED in statuses:
            running.stop()
        elif stopped or statuses != {SeatStatus.ACTIVE}:
            running.freeze()
        else:
            running.thaw()
        # After a launch the sandbox stays until it is idle, since the next one often follows at once.
        if draft.run is None or (draft.run.ended and not runs.is_launched(draft.run)):
            running.stop_if_unused()
        running.limits = options.limits_of(draft.seat)
        try:
            running.follow_rules(draft)
        except (Problem, OSError):
            running.stop("the files that a new rule hides could not be taken out while they ran.")
    elif running.has_run:
        running.has_run = False
        if draft.status == DraftStatus.LANDED:
            opening.reopen_if_changed(draft)
    while running.unrecorded:
        cause = running.unrecorded[0]
        lifecycle.note(draft, EventName.DRAFT_HALTED, Actor.CONSOLE, "stop a draft's processes", reason=cause)
        running.unrecorded.pop(0)
    if running.size != draft.size:
        _set_size(draft, running.size)


def _expire_apart() -> None:
    try:
        expire()
    finally:
        connection.close()


@transactional
def _note_expiry(draft: Draft) -> None:
    _set_size(draft, 0)
    lifecycle.note(draft, EventName.DRAFT_EXPIRED, Actor.CONSOLE, f"remove the files of a {draft.status} draft")


@transactional
def _set_size(draft: Draft, size: int) -> None:
    Draft.objects.filter(id=draft.id).update(size=size)
    pubsub.publish(Topic.DRAFTS)


def _changed() -> Conflict:
    return Conflict("draft_changed", "The draft's status has just changed. Look at it again.")

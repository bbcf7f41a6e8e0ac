"""Gives a run its draft: the open one of its name, or else a new one. A child run's is a copy of its parent's.

A draft's row is written only once its files are whole, and calls that arrive together get the same draft.
"""

import threading
from collections import defaultdict
from contextlib import nullcontext

from django.db.models import Q

from agents import progress
from agents.confine.credentials.values import credential_values
from agents.confine.draft import creation
from agents.confine.draft.snapshot import Sight
from agents.confine.draft.store import Store
from agents.core import lineage, policy_versions, pubsub
from agents.core.lineage import Lineage
from agents.drafts import landings, lifecycle, live, options
from agents.drafts.models import Draft, DraftStatus
from agents.models import Run
from agents.states import Actor
from agents.tools.base import Context
from audit.events import EventName
from audit.transaction import transactional
from vault import store

# By seat. A seat's drafts are made one at a time, which also lets the later ones share what the first has stored.
_making: defaultdict[int, threading.Lock] = defaultdict(threading.Lock)


def current(run: Run) -> Draft | None:
    """A draft that has landed stays with its run, which may work on in it."""
    usable = Q(status=DraftStatus.OPEN.value) | Q(status=DraftStatus.LANDED.value, run=run.id)
    # A program can be launched in a draft that a run of another name made.
    own = Q(run_name=run.name) | Q(run=run.id)
    found = Draft.objects.filter(usable, own, seat=run.seat_id, workspace=str(run.seat.workspace))
    if draft := found.order_by("-id").first():
        draft.seat = run.seat
    return draft


def for_call(context: Context, *, writes: bool) -> Draft:
    return for_run(Run.objects.select_related("seat").get(id=context.run), writes=writes)


def for_run(run: Run, *, writes: bool) -> Draft:
    draft = current(run)
    if not (draft and Store(draft.folder).exists()):
        line = lineage.of(run)
        source = line.draft_source
        parent = for_run(source, writes=False) if source else None
        # A child needs no copy until it may write. One on another seat might be allowed to see less.
        if parent and not writes and parent.seat_id == run.seat_id:
            return parent
        if source and parent and parent.run_id != source.id:
            # The parent has only been reading its own parent's draft, which is not the one to land in.
            parent = for_run(source, writes=True)
        with _making[run.seat_id]:
            draft = _surviving(run) or _create(line, parent)
    if draft.run_id != run.id:
        transactional(Draft.objects.filter(id=draft.id).update)(run=run)
    draft.run = run
    if writes:
        lifecycle.reopen(draft, Actor.SEAT)
    return draft


def reopen_if_changed(draft: Draft) -> bool:
    """A program that ran on after a landing may have left new work in the draft."""
    if has_work := Store(draft.folder).exists() and landings.has_unlanded_work(draft):
        lifecycle.reopen(draft, Actor.CONSOLE)
    return has_work


def _surviving(run: Run) -> Draft | None:
    last = lifecycle.listed().filter(seat=run.seat_id, run_name=run.name).order_by("-id").first()
    if last and last.status == DraftStatus.LANDED:
        reopen_if_changed(last)
    while (draft := current(run)) and not Store(draft.folder).exists():
        summary = "close a draft whose files are gone"
        lifecycle.set_status(draft, DraftStatus.DISCARDED, EventName.DRAFT_EXPIRED, Actor.CONSOLE, summary)
    return draft


def _create(line: Lineage, parent: Draft | None) -> Draft:
    run = line.runs[0]
    draft = Draft(seat=run.seat, run=run, run_name=run.name, workspace=str(run.seat.workspace), parent=parent)
    with pubsub.showing_progress(f"Making a draft for {run.seat.name}", draft.workspace, draft.id):
        return _fill(draft, line, parent)


def _fill(draft: Draft, line: Lineage, parent: Draft | None) -> Draft:
    workspace = draft.seat.workspace
    progress.begin("looking for credentials")
    # Commands in a draft do not search the workspace for new credential files, so that is done now.
    redactor = credential_values(workspace, everywhere=True).added_to(store.redactor())
    let_in = set.intersection(*(set(options.of(seat).let_in) for seat in line.seats))
    sight = Sight(line.hidden(policy_versions.in_force()), redactor, let_in)
    # No sibling lands in the parent's draft while that is being copied.
    with live.files_of(parent) if parent else nullcontext():
        made = creation.create(draft.folder, workspace, sight, parent=Store(parent.folder) if parent else None)
    try:
        _record(draft, made.origin.notes())
    except BaseException:
        made.remove()
        raise
    return draft


@transactional
def _record(draft: Draft, notes: list[str]) -> None:
    draft.save(force_insert=True)
    lifecycle.note(draft, EventName.DRAFT_CREATED, Actor.SEAT, "make a draft", workspace=draft.workspace, notes=notes)

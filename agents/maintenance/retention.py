"""Deletes working data that is past its lifetime or over the size limit, oldest first.

Data that is still needed is kept. An action past its lifetime is deleted entirely. An action over the size limit keeps
its row, marked as dropped, so that a repeat with the same Idempotency-Key does not act again. The audit is never
touched.
"""

import time
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.db.models import Q, QuerySet, Value
from django.db.models.functions import Coalesce, Length
from django.utils import timezone

from agents import ids
from agents.confine.sandbox.stage import remove_tree, sizes
from agents.crews.models import Message
from agents.fields import plain
from agents.maintenance import sandbox_homes
from agents.models import Action, Grant
from agents.states import UNFINISHED, Status, Undo
from agents.tools.preview import Preview
from audit.transaction import transactional

LIFETIME = timedelta(days=14)
MAX_BYTES = 4 << 30
# Time for an agent to read its result, however large.
GRACE = timedelta(minutes=10)
BATCH = 500
REST_SECONDS = 300
DROPPED = "Its arguments, result and undo were dropped to make room for newer ones. The audit keeps its record."

_BULKY = ("args", "preview", "result", "touches")
_rounds: dict[Path, Iterator[None]] = {}


def sweep() -> None:
    """A little of the work, for the sweep to do once a second."""
    forget_old()
    # Put back only if the step went well, since a generator that has raised is over.
    rounds = _rounds.pop(settings.HOME, None) or _endless_rounds()
    next(rounds)
    _rounds[settings.HOME] = rounds


def forget_old() -> None:
    now = timezone.now()
    old = _dispensable().filter(id__lt=ids.first_at(now - LIFETIME), updated__lt=now - LIFETIME)
    due = list(old.only("id")[:BATCH])
    for action in due:
        remove_tree(action.folder)
    for rows_due in (
        Action.objects.filter(id__in=[action.id for action in due]).only("id"),
        Grant.objects.filter(expires__lte=now),
    ):
        if rows_due.exists():
            transactional(rows_due.delete)()


def make_room() -> Iterator[None]:
    """Weigh the actions from the newest back, and drop what lies past the limit. It yields after each batch."""
    weights = sum((Coalesce(Length(column), 0) for column in _BULKY), Value(0))
    kept = Action.objects.filter(dropped=False).annotate(weight=weights).only("id").order_by("-id")
    room, batch = MAX_BYTES, list(kept[:BATCH])
    while batch:
        excess = []
        for action in batch:
            room -= action.weight + sum(sizes([action.folder], shared=True))
            if room < 0:
                excess.append(action.id)
        if excess:
            for dropped in _drop(excess):
                remove_tree(dropped.folder)
        yield
        batch = list(kept.filter(id__lt=batch[-1].id)[:BATCH])


def _endless_rounds() -> Iterator[None]:
    while True:
        due = time.monotonic() + REST_SECONDS
        while time.monotonic() < due:
            yield
        yield from make_room()
        sandbox_homes.make_room(LIFETIME)


def _dispensable() -> QuerySet[Action]:
    # A built-in run that missed the action of one of its calls would make the call again.
    uncollected = Message.objects.filter(text=None, conversation__run__ended=None).values("action_id")
    needed = Q(status__in=UNFINISHED) | Q(status=Status.UNKNOWN, advised=False) | Q(undo=Undo.BEGUN)
    return Action.objects.exclude(needed).exclude(id__in=uncollected)


@transactional
def _drop(action_ids: list[str]) -> list[Action]:
    free = _dispensable().filter(id__in=action_ids, awaited=False, updated__lt=timezone.now() - GRACE)
    dropped = list(free.only("preview", "undo"))
    for action in dropped:
        Action.objects.filter(id=action.id).update(
            dropped=True,
            args={},
            touches=[],
            result=None,
            preview=plain(Preview(action.summary, warnings=(DROPPED,))),
            undo=Undo.DROPPED if action.undo == Undo.POSSIBLE else action.undo,
        )
    return dropped

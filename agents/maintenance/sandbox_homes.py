"""Cleans up the home folders, caches and temporary files that the sandbox keeps between a seat's commands.

They hold caches, so an idle seat's home can be emptied when it is long unused or the homes take too much space.
"""

from datetime import timedelta
from pathlib import Path

from django.db.models import F, OuterRef, Subquery
from django.utils import timezone

from agents.confine.sandbox.kept import CACHE_FOLDERS, TEMPORARY
from agents.confine.sandbox.stage import remove_tree, sizes
from agents.models import Action, Seat
from agents.states import Actor, SeatStatus, Status
from audit.events import EventName
from audit.transaction import transactional
from audit.writer import record

# Of all seats together.
MAX_BYTES = 8 << 30
DISCARDED = "discarded-home"


def make_room(lifetime: timedelta) -> None:
    """Empty those that have not been used for that long, and those past the limit, the longest unused first."""
    last_used = Action.objects.filter(seat=OuterRef("id")).order_by("-id").values("created")[:1]
    room = MAX_BYTES
    for seat in list(Seat.objects.annotate(used=Subquery(last_used)).order_by(F("used").desc(nulls_last=True))):
        _forget_ended_runs(seat)
        kept = [folder for name in CACHE_FOLDERS if (folder := seat.folder / name).exists()]
        if seat.status == SeatStatus.RETIRED or not seat.used or seat.used < timezone.now() - lifetime:
            reason = "it is no longer used"
        elif (size := sum(sizes(kept))) > room:
            reason = f"the homes hold more than {MAX_BYTES >> 30} GiB"
        else:
            room -= size
            reason = ""
        if reason and kept:
            _set_aside(seat, kept, reason)
        remove_tree(seat.folder / DISCARDED)


def _forget_ended_runs(seat: Seat) -> None:
    folders = {folder.name: folder for folder in (seat.folder / TEMPORARY).glob("*")}
    for run in folders.keys() - set(seat.runs.filter(id__in=folders, ended=None).values_list("id", flat=True)):
        remove_tree(folders[run])


@transactional
def _set_aside(seat: Seat, kept: list[Path], reason: str) -> None:
    # No command can be claimed during this transaction, so none loses its home halfway.
    if not Action.objects.filter(status=Status.RUNNING, seat=seat).exists() and not (seat.folder / DISCARDED).exists():
        summary = f"empty the home of its commands, since {reason}"
        record(EventName.SEAT_CHANGED, actor=Actor.CONSOLE, seat=seat.name, payload={"summary": summary})
        (seat.folder / DISCARDED).mkdir()
        for folder in kept:
            folder.rename(seat.folder / DISCARDED / folder.name)

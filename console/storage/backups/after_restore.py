"""Ends the actions, runs, drafts, sign-ins and chat pairing that were open when a restored backup was made.

The original console may have gone on working after the backup, and may have finished any of that work. Nothing that was
in progress is therefore run again.
"""

from dataclasses import dataclass
from pathlib import Path

from agents.core import actions, lifecycle, runs
from agents.crews import schedules
from agents.errors import Problem
from agents.models import Action, Run
from agents.states import UNFINISHED, Actor, Status, Undo
from audit import table
from audit.events import EventName
from audit.transaction import transactional
from audit.writer import record
from console.chat.models import Bot
from console.models import SignIn, Tunnel
from console.storage.backups import drafts
from console.storage.backups.records import Header

UNDER_WAY = Problem(
    "restored", "It was under way when the backup was made, and may have had its effect. Check before you repeat it."
)
UNANSWERED = Problem(
    "restored", "It was pending when the backup was made, and may have been approved since. Check before you repeat it."
)


@dataclass(frozen=True)
class Resumed:
    made: str
    head: int
    unknown: int
    cancelled: int
    fault: str
    # The unlanded work of drafts.
    patches: list[Path]


@transactional
def resume(header: Header, fault: str) -> Resumed:
    seq, head = table.head()
    payload = {"summary": f"restore the backup of {header.made}, resuming after event {seq}", "made": header.made}
    details = {"version": header.version, "seq": seq, "head": head.hex(), "fault": fault or None}
    record(EventName.CONSOLE_RESTORED, actor=Actor.OPERATOR, payload=payload | details)

    statuses = [_end(actions.get(each)) for each in list(actions.in_status(*UNFINISHED).values_list("id", flat=True))]
    # Their grants end with them, and a built-in run takes no further step unless the operator resumes it.
    for run in Run.objects.filter(ended=None).select_related("seat"):
        runs.end(run, Actor.CONSOLE)
    schedules.skip_missed()
    Action.objects.filter(undo__in=(Undo.POSSIBLE, Undo.BEGUN)).update(undo=Undo.DROPPED)
    SignIn.objects.all().delete()
    # The pairing may have been ended since, and a keyring gives this console the token that it was made under.
    Bot.objects.update(token_hash="")
    # Its address led to the machine that made the backup.
    Tunnel.objects.all().delete()
    unknown, cancelled = statuses.count(Status.UNKNOWN), statuses.count(Status.CANCELLED)
    return Resumed(header.made, seq, unknown, cancelled, fault, drafts.close_all())


def _end(action: Action) -> str:
    if action.pending:
        lifecycle.end(action, Status.CANCELLED, UNANSWERED)
    else:
        if action.status == Status.QUEUED:
            lifecycle.move(action, Status.RUNNING, event=None)
        lifecycle.end(action, Status.UNKNOWN, UNDER_WAY)
    return action.status

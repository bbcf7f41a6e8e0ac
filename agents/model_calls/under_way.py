"""Keeps each model call that is under way in the database, so that one that a kill cuts short is still recorded."""

from functools import partial

from agents.core import lineage
from agents.core.lineage import Lineage
from agents.crews import budgets
from agents.crews.limits import Amounts
from agents.crews.models import CallUnderWay
from agents.states import Actor
from agents.tools.base import Json
from audit.events import EventName
from audit.transaction import commit_unsynced, transactional
from audit.writer import record


def begin(call_id: str, run_id: str, payload: Json, spent: Amounts) -> None:
    """The call waits for no sync, so only a power cut can lose it."""
    commit_unsynced(partial(CallUnderWay.objects.create, id=call_id, run_id=run_id, payload=payload, spent=spent))


@transactional
def conclude(call_id: str, line: Lineage, payload: Json, spent: Amounts) -> None:
    run = line.runs[0]
    record(EventName.MODEL_CALLED, actor=Actor.SEAT, seat=run.seat.name, run=run.id, payload=payload)
    budgets.charge(budgets.accounts(line), run.seat, spent)
    forget(call_id)


@transactional
def forget(call_id: str) -> None:
    CallUnderWay.objects.filter(id=call_id).delete()


def recover() -> None:
    """Record the calls that the last process left. A launched agent does not outlive the console."""
    for call in list(CallUnderWay.objects.select_related("run__seat").order_by("id")):
        conclude(call.id, lineage.of(call.run), call.payload, call.spent)

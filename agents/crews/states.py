"""Computes a built-in run's status, and the reason for it.

The status is derived from what the run is waiting for, not stored, so it cannot become stale.
"""

from dataclasses import dataclass
from enum import StrEnum

from agents.core import lineage, principal, runners, runs
from agents.crews.models import Conversation
from agents.models import Action
from agents.states import Status
from vault import store


class RunStatus(StrEnum):
    RUNNING = "running"
    WAITING = "waiting"
    PAUSED = "paused"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


@dataclass(frozen=True)
class State:
    status: RunStatus
    reason: str = ""


def ending(conversation: Conversation) -> RunStatus:
    if conversation.error:
        return RunStatus.FAILED
    return RunStatus.CANCELLED if conversation.output is None else RunStatus.SUCCEEDED


def of(conversation: Conversation) -> State:
    run = conversation.run
    if run.ended:
        return State(ending(conversation), conversation.error["message"] if conversation.error else "")
    if conversation.card:
        return State(RunStatus.PAUSED, "It has reached a limit. Raise that, or stop the run.")
    if conversation.paused:
        return State(RunStatus.PAUSED, "It stays paused until you resume it.")
    if principal.of_seat(run.seat).barred or lineage.of(run).barred:
        return State(RunStatus.PAUSED, "Its seat, or that of a run above it, is paused.")
    if store.sealed():
        return State(RunStatus.PAUSED, "The vault is sealed.")
    if run.actions.filter(status=Status.PENDING).exists():
        return State(RunStatus.WAITING, "It waits for your approval.")
    if run.children.filter(ended=None).exists():
        asked = Action.objects.filter(run__in=runs.crew(run.id), status=Status.PENDING).exists()
        return State(RunStatus.WAITING, "A child waits for your approval." if asked else "It waits for its children.")
    if conversation.due:
        return State(RunStatus.WAITING, conversation.delay)
    fault = runners.faults([run.seat]).get(run.seat_id)
    return State(RunStatus.RUNNING, f"Its runner is {fault}, so its file and shell actions fail." if fault else "")

"""Sums up what happened while the operator was away: what finished, failed, was refused and was spent.

It only reads. Each list is short and each count is capped, so a busy week does not make it slow.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Generic, TypeVar

from django.db.models import Model, Q, QuerySet, TextField
from django.db.models.functions import Cast

from agents import ids
from agents.core import actions, headings
from agents.crews.models import Conversation
from agents.launch import launches
from agents.launch.models import Launch
from agents.models import Action
from agents.states import Status

MAX_LISTED = 5
MAX_COUNTED = 10_000
# An action that ended in the absence may have begun this much before it.
LONGEST_ACTION = timedelta(minutes=30)
# In a stored result. A command's output cannot pass for it, since JSON escapes the quotes there.
_BAD_ENDING = r'"exit_code":-?[1-9]|"timed_out":true'

M = TypeVar("M", bound=Model)


@dataclass(frozen=True)
class Found(Generic[M]):
    """The newest few of `count`."""

    rows: list[M]
    count: int

    @property
    def more(self) -> int:
        return self.count - len(self.rows)

    @property
    def is_capped(self) -> bool:
        return self.count >= MAX_COUNTED


@dataclass(frozen=True)
class Summary:
    finished_runs: Found[Conversation]
    finished_agents: Found[Launch]
    done: Found[Action]
    failed_runs: Found[Conversation]
    failed_agents: Found[Launch]
    failed: Found[Action]
    failed_commands: Found[Action]
    expired: Found[Action]
    refused: Found[Action]


def since(moment: datetime) -> Summary:
    ended = Conversation.objects.filter(run__built_in=True, run__ended__gte=moment)
    ended = ended.select_related("run__seat").order_by("-run__ended")
    agents = launches.listed().filter(ended__gte=moment).order_by("-ended")
    recent = Q(id__gte=ids.first_at(moment - LONGEST_ACTION), updated__gte=moment)
    return Summary(
        finished_runs=_found(ended.filter(run__parent=None, error=None).exclude(output=None)),
        finished_agents=_found(agents.filter(exit_code=0)),
        done=Found([], _count(actions.in_status(Status.SUCCEEDED).filter(recent))),
        # A lead may finish well although one of its children failed.
        failed_runs=_found(ended.exclude(error=None)),
        failed_agents=_found(agents.exclude(exit_code=0).exclude(exit_code=None)),
        failed=_actions(Status.FAILED, recent),
        failed_commands=_failed_commands(recent),
        expired=_actions(Status.EXPIRED, Q(updated__gte=moment)),
        # What the operator denied is no news to them.
        refused=_actions(Status.DENIED, recent & Q(approval=None)),
    )


def _actions(status: Status, condition: Q) -> Found[Action]:
    among = actions.in_status(status).filter(condition).order_by("-id")
    return Found(list(headings.brief(among)[:MAX_LISTED]), _count(among))


def _failed_commands(condition: Q) -> Found[Action]:
    """They were carried out, so their status is `succeeded`."""
    commands = actions.in_status(Status.SUCCEEDED).filter(condition, tool="shell.run").order_by("-id")
    among = commands.alias(stored=Cast("result", TextField())).filter(stored__regex=_BAD_ENDING)
    return Found(list(headings.with_endings(among)[:MAX_LISTED]), _count(among))


def _found(among: QuerySet[M]) -> Found[M]:
    return Found(list(among[:MAX_LISTED]), _count(among))


def _count(among: QuerySet[M]) -> int:
    return among.values("pk")[:MAX_COUNTED].count()

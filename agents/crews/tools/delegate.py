"""The `agents.delegate` tool, which starts child runs that work in parallel.

`agents.core.lineage` limits each child to its parent's permissions, so policy treats delegation as a read.
"""

from dataclasses import replace

from pydantic import Field

from agents.core import lineage, runs, seats
from agents.crews import conversations, profiles
from agents.crews.conversations import Plan
from agents.crews.models import Conversation
from agents.errors import Failed, Problem, Refused
from agents.models import Run
from agents.policy.touches import Effect, Kind, Touch
from agents.states import Actor
from agents.tools.base import Arguments, Context, Json, Outcome, Resolution, Tool
from agents.tools.preview import Passage, Preview
from agents.wording import counted
from audit.transaction import transactional

MAX_DEPTH = 2
MAX_CHILDREN = 32


class Child(Arguments):
    task: str = Field(min_length=1, max_length=20_000, description="All that it needs to know: it sees nothing else.")
    seat: str = Field("", max_length=64, description="A seat that your instructions name. By default, your own.")
    read_only: bool = Field(False, description="True if it should change and send nothing.")


class DelegateArguments(Arguments):
    children: list[Child] = Field(min_length=1, max_length=MAX_CHILDREN)


class Delegate(Tool[DelegateArguments]):
    name = "agents.delegate"
    description = (
        "Give tasks to other agents, which work side by side. The result is their final replies, once all have ended. "
        "They spend your budget, and may do no more than you."
    )
    arguments = DelegateArguments

    def resolve(self, args: DelegateArguments, context: Context) -> Resolution:
        parent = Conversation.objects.select_related("run__seat").filter(run=context.run, run__built_in=True).first()
        if parent is None:
            raise Refused("outside_run", "Only a run that the console drives can delegate.")
        line = lineage.of(parent.run)
        if len(line.runs) > MAX_DEPTH:
            raise Refused("too_deep", f"Delegation goes {MAX_DEPTH} levels deep at most. Do the work yourself.")
        # A seat that a run above could not name would open a workspace to it that it was never given.
        named = {context.seat} | set.intersection(*({seat.name, *profiles.of(seat).delegates} for seat in line.seats))
        chosen = [child.seat or context.seat for child in args.children]
        if set(chosen) - named:
            raise Refused("not_a_delegate", f"You may delegate only to these seats: {', '.join(sorted(named))}.")
        tasks = tuple(
            Passage(f"{seat}, read-only" if child.read_only else seat, child.task)
            for seat, child in zip(chosen, args.children, strict=True)
        )
        return Resolution(
            tuple(Touch(self.name, Kind.TOOL, seat, Effect.READ, f"tool:{self.name}") for seat in sorted(set(chosen))),
            Preview(f"delegate {counted(len(chosen), 'task')}", passages=tasks),
            record={"seats": chosen},
        )

    def act(self, args: DelegateArguments, resolution: Resolution, context: Context) -> Outcome:
        parent = conversations.get(context.run)
        try:
            plans = [(_plan(parent, child), child.read_only) for child in args.children]
        except Problem as problem:
            raise Failed(problem.code, problem.message) from None
        started = {"runs": _start(context.run, context.action, plans)}
        return Outcome(started, started)


def _plan(parent: Conversation, child: Child) -> Plan:
    if child.seat in ("", parent.run.seat.name):
        # The parent's limits are the only ones, so that raising them is enough.
        return replace(conversations.plan(parent.run.seat, child.task, parent.model), limits={}, inherited=[])
    seat = seats.get(child.seat)
    return conversations.plan(seat, child.task, profiles.of(seat).model or parent.model)


@transactional
def _start(parent_id: str, action_id: str, plans: list[tuple[Plan, bool]]) -> list[str]:
    parent = runs.get(parent_id)
    if parent.ended:
        raise Failed("cancelled", "The run has ended, so no child was started.")
    lead = lineage.of(parent).runs[-1]
    at_work = Run.objects.filter(ended=None, parent__in=[lead.id, *lead.children.values_list("id", flat=True)]).count()
    if at_work + len(plans) > MAX_CHILDREN:
        raise Refused(
            "too_many_children", f"A crew has at most {MAX_CHILDREN} children at once; {at_work} are at work."
        )
    inherited: Json = {"origin": action_id, "parent": parent, "taint": parent.taint}
    paused = conversations.get(parent_id).paused
    started = [
        conversations.start(plan, Actor.SEAT, read_only=read_only or parent.read_only, **inherited).id
        for plan, read_only in plans
    ]
    Conversation.objects.filter(run__in=started).update(paused=paused)
    return started


TOOL = Delegate()

"""The `schedules.propose` tool, with which an agent asks for a task to be run on a schedule.

It always needs the operator's approval, and no rule or grant can replace that.
"""

from django.utils import timezone
from pydantic import Field

from agents.core import runs
from agents.crews import schedules
from agents.crews.models import Conversation
from agents.errors import Failed, Problem, Refused
from agents.models import Run
from agents.policy.touches import Effect, Kind, Touch
from agents.states import Actor
from agents.tools.base import Arguments, Context, Outcome, Resolution, Tool
from agents.tools.preview import Passage, Preview

TIMES_SHOWN = 3
ALWAYS_ASK = "A schedule starts runs by itself from now on, so the operator is always asked."


class ProposeArguments(Arguments):
    task: str = Field(min_length=1, max_length=20_000, description="All that each run needs to know.")
    cron: str = Field(description="Minute, hour, day, month and weekday, such as `0 9 * * 1-5`.")
    timezone: str = Field("UTC", description="Such as Europe/Paris.")


class Propose(Tool[ProposeArguments]):
    name = "schedules.propose"
    description = "Ask the operator to have a task run on this seat again and again, at set times."
    arguments = ProposeArguments

    def resolve(self, args: ProposeArguments, context: Context) -> Resolution:
        if Run.objects.filter(id=context.run).exclude(parent=None).exists():
            # Its runs would have no parent, and so more rights than the child that asked.
            raise Refused("child_run", "A child cannot propose a schedule. Suggest it in your reply instead.")
        coming = schedules.times(args.cron, args.timezone, timezone.now(), TIMES_SHOWN)
        facts = (
            Passage("When", f"{args.cron} in {args.timezone}"),
            Passage("Next", "; ".join(f"{time:%a %d %b %H:%M}" for time in coming)),
        )
        return Resolution(
            (Touch(self.name, Kind.TOOL, self.name, Effect.CHANGE, always_ask=ALWAYS_ASK),),
            Preview("run a task on a schedule", facts=facts, passages=(Passage("Task", args.task),)),
            record={"cron": args.cron, "timezone": args.timezone},
        )

    def act(self, args: ProposeArguments, resolution: Resolution, context: Context) -> Outcome:
        run = runs.get(context.run)
        model = Conversation.objects.filter(run=run, run__built_in=True).values_list("model", flat=True).first() or ""
        try:
            schedule = schedules.create(run.seat, args.task, args.cron, args.timezone, model, Actor.SEAT, run.taint)
        except Problem as problem:
            raise Failed(problem.code, problem.message) from None
        return Outcome({"schedule": schedule.id}, {"schedule": schedule.id})


TOOL = Propose()

"""The `draft.submit` tool, by which an agent says that its draft is ready for review.

It lands nothing in the workspace. The draft of a child run lands in its parent's draft.
"""

from pydantic import Field

from agents.drafts import children, lifecycle, opening
from agents.drafts.tools.files import LANE
from agents.errors import Failed
from agents.policy.touches import Effect, Kind, Touch
from agents.states import Actor
from agents.tools.base import Arguments, Context, Outcome, Resolution, Tool
from agents.tools.preview import Passage, Preview

MAX_TITLE_LENGTH = 200
MAX_SUMMARY_LENGTH = 20_000


class SubmitArguments(Arguments):
    title: str = Field(max_length=MAX_TITLE_LENGTH, pattern=r"^[^\x00]*[^\s\x00][^\x00]*$", description="One line.")
    summary: str = Field(
        "", max_length=MAX_SUMMARY_LENGTH, pattern=r"^[^\x00]*$", description="What you did, and how you checked it."
    )


class Submit(Tool[SubmitArguments]):
    name = "draft.submit"
    description = (
        "Ask the operator to review your draft. Nothing that you changed reaches the real workspace until they land "
        "it. This returns at once, and you may work on and submit again."
    )
    arguments = SubmitArguments
    open_world = False
    additive = True
    lane = LANE

    def resolve(self, args: SubmitArguments, context: Context) -> Resolution:
        touch = Touch(self.name, Kind.TOOL, self.name, Effect.READ, f"tool:{self.name}")
        passages = (Passage("Summary", args.summary),) if args.summary else ()
        preview = Preview("submit its draft for review", facts=(Passage("Title", args.title),), passages=passages)
        return Resolution((touch,), preview, record={"title": args.title})

    def act(self, args: SubmitArguments, resolution: Resolution, context: Context) -> Outcome:
        draft = opening.for_call(context, writes=True)
        if draft.run and draft.run.read_only:
            raise Failed("read_only", "This run is read-only, so it has nothing to submit. Reply with what you found.")
        title, summary = context.redactor.each([args.title, args.summary])
        if draft.parent:
            result = {"draft": draft.id, "status": "landed in the parent's draft"} | children.land_in_parent(draft)
            return Outcome(result, {"draft": draft.id})
        lifecycle.submit(draft, " ".join(title.split()), summary, Actor.SEAT)
        return Outcome({"draft": draft.id, "status": "waiting for review"}, {"draft": draft.id})

"""The `computer.help` tool, with which an agent asks the operator to take over its screen.

It waits like any pending approval, and occupies no worker.
"""

from pydantic import Field

from agents.policy.touches import Effect, Kind, Touch
from agents.tools.base import Arguments, Context, Outcome, Resolution
from agents.tools.computer.base import ComputerTool, computer_of
from agents.tools.preview import Passage, Preview
from audit.events import EventName


class HelpArguments(Arguments):
    reason: str = Field(min_length=1, max_length=2000, description="What the operator should do, and why.")


class Help(ComputerTool[HelpArguments]):
    name = "computer.help"
    description = (
        "Ask the operator to take over your browser or desktop for a step that needs a person, such as a login or a "
        "captcha. It is pending until they hand control back."
    )
    arguments = HelpArguments
    pending_event = EventName.HELP_REQUESTED

    def resolve(self, args: HelpArguments, context: Context) -> Resolution:
        computer_of(context).require_screen()
        touch = Touch(self.name, Kind.TOOL, self.name, Effect.READ, always_ask="Only the operator can give help.")
        preview = Preview("get your help at its screen", passages=(Passage("What it needs", args.reason),))
        return Resolution((touch,), preview, record={"reason": args.reason})

    def act(self, args: HelpArguments, resolution: Resolution, context: Context) -> Outcome:
        # However the operator answered, they mean the agent to go on, which it cannot while they hold the screen.
        computer_of(context).end_takeover()
        return Outcome({"text": "The operator has finished. Look at the screen again before you go on."})


TOOL = Help()

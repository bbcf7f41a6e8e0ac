"""The shell tools of a confined host, which can leave commands running although it has no draft."""

from typing import Any

from agents.background import started
from agents.confine.sandbox.loopback import SharedLoopback
from agents.confine.sandbox.watchdog import Limits
from agents.drafts.background import Printing
from agents.drafts.tools import shell as in_draft
from agents.models import Seat
from agents.policy.decisions import Preset
from agents.states import Mode
from agents.tools.base import Context, Outcome, Resolution, Tool
from agents.tools.shell.run import CommandLine, Shell

# It runs in the console's process, which holds the started commands.
LANE = "host-shell"


class Run(Shell):
    description = (
        f"{Shell.description} For a server use shell_start. To fetch or push, name the forge's host in `network`."
    )
    lane = LANE

    def loopback(self, context: Context) -> SharedLoopback | None:
        return started.loopback_of(context.run)


class Start(in_draft.Start):
    description = (
        "Start a bash command in a sandbox and leave it running, such as a development server. Your commands that name "
        "no `network` reach its ports at localhost. It has no other network, and what it writes to the workspace and "
        "/tmp is discarded. It can miss later edits, so start it again after them. Read its output with shell_output."
    )
    lane = LANE

    def act(self, args: CommandLine, resolution: Resolution, context: Context) -> Outcome:
        result = {"process": started.begin(args.command, context).id}
        return Outcome(result, result)


class _OfStarted:
    lane = LANE

    def find(self, process: str, context: Context) -> Printing:
        return started.find(context.run, process)

    def notes(self, process: str, context: Context) -> list[str]:
        return started.find(context.run, process).notes


class ReadOutput(_OfStarted, in_draft.ReadOutput):
    pass


class Stop(_OfStarted, in_draft.Stop):
    pass


_BY_NAME: dict[str, Tool[Any]] = {tool.name: tool for tool in (Run(Limits()), Start(), ReadOutput(), Stop())}


def for_seat(seat: Seat, tool: Tool[Any]) -> Tool[Any]:
    is_confined = seat.mode == Mode.CONFINED and seat.preset != Preset.DRAFT and not seat.runner
    return _BY_NAME.get(tool.name, tool) if is_confined else tool

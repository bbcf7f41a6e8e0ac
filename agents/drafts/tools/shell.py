"""The shell tools as they work in a draft: `shell.run`, and `shell.start`, `shell.output` and `shell.stop`.

A command runs straight in the draft's sandbox. Nothing is rehearsed and no tree is scanned, so `changes` is empty.
"""

import time
from dataclasses import replace
from typing import TypeVar

from pydantic import Field

from agents.confine.paths import printable
from agents.confine.sandbox.environment import for_line
from agents.confine.sandbox.joined import Joined
from agents.confine.sandbox.watchdog import ExceededLimit
from agents.drafts import live, opening
from agents.drafts.background import Background, Printing
from agents.drafts.live import LiveDraft
from agents.errors import Failed, Uncertain
from agents.models import Run as RunRow
from agents.policy.commands import split
from agents.policy.touches import Effect, Kind, Touch
from agents.tools.base import Arguments, Context, Json, Outcome, Resolution, Tool
from agents.tools.preview import Preview
from agents.tools.shell import report
from agents.tools.shell.hints import hints
from agents.tools.shell.output import Output
from agents.tools.shell.run import TOOL as REHEARSED
from agents.tools.shell.run import CommandLine, Run, source_of

LANE = "draft-shell"
MAX_BACKGROUND = 32
MAX_WAIT_SECONDS = 60
WAIT_STEP_SECONDS = 0.1


class RunInDraft(Tool[Run]):
    name = "shell.run"
    description = (
        "Run a bash command in your draft, a private copy of the workspace, and wait for it. Files, /tmp, the home "
        "folder and background processes last; the working folder and variables do not. For a server use shell.start. "
        "The network needs no `network` argument: the operator is asked about each new host while the request waits. "
        "Each secret is a variable of the same name, which works in HTTP headers sent to its hosts."
    )
    arguments = Run
    lane = LANE

    def resolve(self, args: Run, context: Context) -> Resolution:
        # A draft's processes share its proxy, which therefore cannot hold one command to the workspace's remotes.
        return REHEARSED.resolve(args, context, as_named=True)

    def act(self, args: Run, resolution: Resolution, context: Context) -> Outcome:
        draft = opening.for_call(context, writes=True)
        running, output = live.of(draft), Output(context.redactor, context.progress)
        # The gate lets no action of a paused seat get this far, and the sweep may not have seen the pause end.
        running.thaw()
        with (
            running.sandbox(draft, context.reach) as sandbox,
            running.network.command(context, args.hosts) as refused,
            sandbox.spawn(args.command, running.limits, _variables(args.command, running, context)) as command,
        ):
            excess = _follow(command, args.timeout, running, output, context)
        if context.cancelled.is_set():
            ended = Uncertain if args.network else Failed
            raise ended("stopped", "The operator stopped the command. What it had changed in the draft stays there.")
        printed, exit_code = output.close(), command.wait()
        notes = [*_take_notices(running), *report.omissions(printed, refused)]
        if excess:
            advice = "Give it a longer `timeout`, or use shell.start." if excess is ExceededLimit.TIME else ""
            notes.append(f"The command {excess}, so it was stopped. Its changes stay in the draft. {advice}".strip())
        notes += hints(printed.text(), context, failed=bool(exit_code), offline=False)
        record: Json = {"exit_code": exit_code, "timed_out": excess is ExceededLimit.TIME}
        result = record | {"output": printed.text(), "changes": [], "truncated": printed.left_out > 0}
        return Outcome(result | {"notes": list(map(printable, notes))}, record | {"draft": draft.id}, source_of(args))


class Start(Tool[CommandLine]):
    name = "shell.start"
    description = (
        "Start a bash command in your draft and leave it running, such as a development server. The draft has its own "
        "ports, which your commands and your browser reach at localhost. Read its output with shell.output."
    )
    arguments = CommandLine
    open_world = False
    lane = LANE

    def resolve(self, args: CommandLine, context: Context) -> Resolution:
        # Rules on commands are written for `shell.run`, and hold here too.
        as_run = REHEARSED.resolve(REHEARSED.parse({"command": args.command}), context)
        touches = (*as_run.touches, *split(args.command).touches(tool=self.name))
        card = replace(as_run.preview, summary=f"start {as_run.preview.summary.removeprefix('run ')}")
        return Resolution(touches, card, record={"command": args.command})

    def act(self, args: CommandLine, resolution: Resolution, context: Context) -> Outcome:
        draft = opening.for_call(context, writes=True)
        running = live.of(draft)
        ended = [each.id for each in list(running.background.values()) if not each.running]
        if len(running.background) >= MAX_BACKGROUND:
            if not ended:
                raise Failed("too_many", f"The draft has {MAX_BACKGROUND} started commands. End one with shell.stop.")
            running.background.pop(ended[0], None)
        with running.sandbox(draft, context.reach) as sandbox:
            command = sandbox.spawn(args.command, running.limits, _variables(args.command, running, context))
        started = Background(context.redactor.text(args.command), command)
        running.background[started.id] = started
        return Outcome({"process": started.id}, {"process": started.id, "draft": draft.id})


class OfProcess(Arguments):
    process: str = Field(max_length=100, description="What shell.start returned.")
    offset: int = Field(0, ge=0, lt=2**53, description="Pass an earlier result's `next` to get only what is new.")


class OutputArguments(OfProcess):
    wait: float = Field(0, ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait for it to end first.")


P = TypeVar("P", bound=OfProcess)


class _AboutProcess(Tool[P]):
    summary: str
    open_world = False
    lane = LANE

    def resolve(self, args: P, context: Context) -> Resolution:
        touch = Touch(self.name, Kind.TOOL, self.name, Effect.READ, f"tool:{self.name}")
        return Resolution((touch,), Preview(self.summary), record={"process": args.process})

    def find(self, process: str, context: Context) -> Printing:
        if (running := _live_draft(context)) and (started := running.background.get(process)):
            return started
        message = "This draft has no such process. Processes end when the console stops. Start it with shell.start."
        raise Failed("no_such_process", message)

    def notes(self, process: str, context: Context) -> list[str]:
        return _take_notices(running) if (running := _live_draft(context)) else []

    def _state_of(self, started: Printing, args: P, context: Context) -> Outcome:
        result = started.report(args.offset, context.redactor) | {"notes": self.notes(args.process, context)}
        return Outcome(result, {"process": started.id, "running": result["running"], "exit_code": result["exit_code"]})


class ReadOutput(_AboutProcess[OutputArguments]):
    name = "shell.output"
    description = "Get the latest output of a command that shell.start started, and whether it still runs."
    summary = "read the output of a started command"
    arguments = OutputArguments
    read_only = True

    def act(self, args: OutputArguments, resolution: Resolution, context: Context) -> Outcome:
        started, deadline = self.find(args.process, context), time.monotonic() + args.wait
        while time.monotonic() < deadline and not context.cancelled.is_set() and not started.wait(WAIT_STEP_SECONDS):
            pass
        return self._state_of(started, args, context)


class Stop(_AboutProcess[OfProcess]):
    name = "shell.stop"
    description = "Stop a command that shell.start started, with all of its processes, and get its output."
    summary = "stop a started command"
    arguments = OfProcess

    def act(self, args: OfProcess, resolution: Resolution, context: Context) -> Outcome:
        started = self.find(args.process, context)
        started.stop()
        return self._state_of(started, args, context)


def _variables(line: str, running: LiveDraft, context: Context) -> dict[str, str]:
    return running.network.variables(context) | for_line(line)


def _follow(
    command: Joined, seconds: float, running: LiveDraft, output: Output, context: Context
) -> ExceededLimit | None:
    """Pass the output on until the command ends, and stop it at a limit. The time of a pause does not count."""
    excess, printed, looked, is_killed = None, 0, time.monotonic(), False
    for chunk in command.output():
        output.feed(chunk)
        now = time.monotonic()
        seconds, printed, looked = seconds - (0 if running.frozen else now - looked), printed + len(chunk), now
        if is_killed or command.exit_code is not None:
            continue
        excess = (
            ExceededLimit.TIME if seconds < 0 else ExceededLimit.OUTPUT if printed > running.limits.output else None
        )
        if is_killed := bool(excess) or context.cancelled.is_set():
            command.kill()
    return excess


def _take_notices(running: LiveDraft) -> list[str]:
    notices, running.untold = running.untold, []
    return notices


def _live_draft(context: Context) -> LiveDraft | None:
    draft = opening.current(RunRow.objects.select_related("seat").get(id=context.run))
    return live.find(draft.id) if draft else None

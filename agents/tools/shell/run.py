"""The `shell.run` tool, which runs a command once in the sandbox.

The command's file changes reach the workspace only after policy has judged them.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import Field, field_validator

from agents.confine import changes, in_use
from agents.confine.credentials.history import may_print_history
from agents.confine.credentials.values import last_seen
from agents.confine.egress.addresses import check_without_dns
from agents.confine.egress.hosts import Host, host_touch, parse_host
from agents.confine.entries import audit_row
from agents.confine.paths import printable
from agents.confine.rehearsal import changeset
from agents.confine.rehearsal.changeset import ChangeSet
from agents.confine.rehearsal.suspect_changes import note_applied
from agents.confine.rehearsal.touches import kind_of, touch_of
from agents.confine.sandbox import running
from agents.confine.sandbox.availability import obstacle
from agents.confine.sandbox.kept import Kept
from agents.confine.sandbox.loopback import SharedLoopback
from agents.confine.sandbox.stage import clear_stage, upper_name
from agents.confine.sandbox.view import SHARED_MEMORY
from agents.confine.sandbox.watchdog import Limits
from agents.confine.suspects import Suspects
from agents.errors import Failed, Invalid, Problem, Refused, Uncertain
from agents.policy.commands import split
from agents.tools.base import STOPPED, Arguments, Context, Json, Outcome, RehearsingTool, Resolution
from agents.tools.shell import own_remotes
from agents.tools.shell.card import command_card, with_changes
from agents.tools.shell.grouping import group
from agents.tools.shell.output import Output
from agents.tools.shell.overwrites import require_no_mask_over_value
from agents.tools.shell.rehearse import Command, Rehearsal, rehearse_command
from agents.tools.shell.report import report

DEFAULT_SECONDS = 120
MAX_SECONDS = 1800
# The kernel takes no longer argument than 128 KiB.
COMMAND_BYTES = 120_000
MAX_HOSTS = 20
CHANGES_RECORDED = 200


class CommandLine(Arguments):
    command: str = Field(min_length=1, description="A bash line. It starts in the workspace, with nothing to read.")

    @field_validator("command")
    @classmethod
    def _fits_an_argument(cls, command: str) -> str:
        if "\0" in command or len(command.encode()) > COMMAND_BYTES:
            raise ValueError(f"give at most {COMMAND_BYTES:,} bytes and no NUL; put a longer script in a file")
        return command


class Run(CommandLine):
    timeout: float = Field(DEFAULT_SECONDS, gt=0, le=MAX_SECONDS, description="Seconds until it is stopped.")
    network: list[str] = Field(
        default_factory=list,
        max_length=MAX_HOSTS,
        description="Each host[:port] that it must reach over HTTP or HTTPS. With none it runs offline.",
    )

    @field_validator("network")
    @classmethod
    def _names_hosts(cls, network: list[str]) -> list[str]:
        try:
            for host in network:
                parse_host(host)
        except Invalid as problem:
            raise ValueError(problem.message) from None
        return network

    @property
    def hosts(self) -> list[Host]:
        return list(dict.fromkeys(map(parse_host, self.network)))


class Shell(RehearsingTool[Run]):
    name = "shell.run"
    description = (
        "Run a bash command in a sandbox that sees the workspace and the system's programs. Changes to the workspace "
        "are judged afterwards, and applied all or not at all. /tmp lasts for the run. The working folder, variables "
        "and background processes do not outlast the command."
    )
    arguments = Run
    lane = "shell"

    def __init__(self, limits: Limits) -> None:
        self._limits = limits

    def resolve(self, args: Run, context: Context, *, as_named: bool = False) -> Resolution:
        """With `as_named`, its hosts are judged as open to anything, even if only git is to reach them."""
        if found := obstacle(context.data_folder):
            raise Refused("no_sandbox", f"{found.reason} {found.fix}")
        line, hosts = split(args.command), args.hosts
        for host in hosts:
            check_without_dns(host, context.reach)
        effects = [host_touch(self.name, host) for host in hosts]
        card = command_card(args.command, hosts, line.risks, context)
        record: Json = {"command": args.command, "timeout": args.timeout, "network": list(map(str, hosts))}
        if remotes := [] if as_named or not hosts else own_remotes.used_by(line, hosts, context):
            effects = [replace(touch, outward=False, routine=True) for touch in effects]
            record["remotes"] = remotes
        state = ""
        if context.rehearsed:
            saved = changeset.load(_stage(context))
            change_set, state = saved.change_set, saved.digest
            _require_applicable(change_set)
            effects += (touched := [touch_of(change, change_set, context.hidden) for change in change_set.changes])
            try:
                require_no_mask_over_value(change_set, context.redactor)
                if context.previewed:
                    card = with_changes(card, saved, touched, context)
            except OSError as error:
                raise _outdated(f"A changed file cannot be read ({error.strerror})") from error
            record |= _record(change_set)
        if line.risks and not remotes:
            effects = [replace(touch, scope="") for touch in effects]
        first, *others = line.touches()
        values = last_seen(context.workspace)
        is_blind = not values.searched or (values.unfetched and hosts)
        if is_blind and not context.rehearsed and any(map(may_print_history, line.commands)):
            first = replace(first, scope="", always_ask=" ".join(values.warnings))
        return Resolution((first, *others, *effects), card, state, record)

    def rehearse(self, args: Run, resolution: Resolution, context: Context) -> Outcome:
        stage = _stage(context)
        try:
            outcome = self._rehearse(args, _held_to(args, resolution, context), context, stage)
        except BaseException:
            _discard(stage)
            raise
        if not outcome.result["changes"]:
            _discard(stage)
        return outcome

    def act(self, args: Run, resolution: Resolution, context: Context) -> Outcome:
        stage = _stage(context)
        saved = changeset.load(stage)
        try:
            if saved.digest != resolution.state:
                raise _outdated("The staged changes are not those that were judged")
            spare = stage / upper_name(changeset.WORKSPACE_LAYER) if running.is_idle(context.seat_folder) else None
            changes.apply(context.action_folder, saved.change_set.changes, saved.change_set.updates, spare)
            Kept(context.seat_folder, context.run, stage).finish_removals()
        finally:
            clear_stage(stage)
        note_applied(saved.change_set, Suspects(context.workspace, context.seat_folder))
        return _outcome(args, saved.result, saved.change_set)

    def loopback(self, context: Context) -> SharedLoopback | None:
        """The one that the run's commands share just now, if they do."""
        return None

    def _rehearse(self, args: Run, remotes: Sequence[str], context: Context, stage: Path) -> Outcome:
        # What a networked command has sent cannot be taken back.
        ended: type[Problem] = Uncertain if args.network else Failed
        output = Output(context.redactor, context.progress)
        try:
            command = Command(args.command, args.timeout, args.hosts, self._limits, self.loopback(context), remotes)
            trial = rehearse_command(command, context, stage, output.feed)
            if context.cancelled.is_set():
                raise ended("stopped", STOPPED)
            _require_nothing_moved_away(args, trial)
            result = report(trial, output.close(), context, offline=not args.network)
            if trial.change_set.changes:
                changeset.save(stage, trial.change_set, result)
        except OSError as error:
            cause = f"The command's files could not be handled ({error.strerror})"
            raise ended("file_error", f"{cause}, so nothing was changed. Check the paths that it uses.") from error
        return _outcome(args, result, trial.change_set)


def source_of(args: Run) -> str:
    """What a run is tainted by once it has the command's output."""
    return f"a command that reached {', '.join(map(str, args.hosts))}" if args.network else ""


def _held_to(args: Run, resolution: Resolution, context: Context) -> Sequence[str]:
    """The remotes that the command was judged for, unless a rule, a grant or its approval opens its hosts whole."""
    remotes: Sequence[str] = resolution.record.get("remotes", ())
    return () if remotes and all(context.permits(host_touch(Shell.name, host)) for host in args.hosts) else remotes


def _stage(context: Context) -> Path:
    return context.action_folder / "rehearsal"


def _discard(stage: Path) -> None:
    clear_stage(stage)
    with suppress(OSError):
        stage.parent.rmdir()


def _require_nothing_moved_away(args: Run, trial: Rehearsal) -> None:
    """Applying the half of a move that is in the workspace would leave the file in neither place."""
    places = [*trial.leftovers.discarded, *[SHARED_MEMORY] * (SHARED_MEMORY in args.command)]
    lost = places and any(change.after is None for change in trial.change_set.changes)
    if lost and any(command.program == "mv" for command in split(args.command).commands):
        place = printable(places[0])
        raise (Uncertain if args.network else Failed)(
            "outside_workspace", f"What is moved to {place} would not be kept, so nothing was changed. Use /tmp."
        )


def _require_applicable(change_set: ChangeSet) -> None:
    try:
        in_use.require_free(change_set.changes)
    except in_use.InUse as error:
        raise error.failure from error
    if path := change_set.outdated():
        raise _outdated(f"{printable(path)} has changed since the command began")


def _outdated(cause: str) -> Failed:
    return Failed("changed", f"{cause}, so nothing was applied. Run the command again.")


def _outcome(args: Run, result: Json, change_set: ChangeSet) -> Outcome:
    record = {"exit_code": result["exit_code"], "timed_out": result["timed_out"], **_record(change_set)}
    if len(change_set.changes) > CHANGES_RECORDED:
        # Only what the card sums up by folder, such as dependencies and git's objects, may go unnamed.
        source = {printable(change_set.name(change)) for change in group(change_set)[0]}
        record["more_paths"] = sorted(source - {row["path"] for row in record["changes"]})
    return Outcome(result, record, source_of(args))


def _record(change_set: ChangeSet) -> Json:
    """Of the first changes only. An event that has this as its request also has an outcome, which names the rest."""
    # Git's own files come last, so that a large commit does not crowd out the paths that someone would search for.
    listed = sorted(change_set.changes, key=lambda change: change_set.name(change).startswith(".git/"))
    rows = [
        audit_row(printable(change_set.name(each)), kind_of(each), each.after) for each in listed[:CHANGES_RECORDED]
    ]
    return {"changed": len(listed), "changes": rows}


TOOL = Shell(Limits())

"""Rehearses a command: runs it over a disposable overlay of the workspace, and collects what it would change.

The real workspace is only read.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from agents.confine.credentials.values import folder_stamps
from agents.confine.egress.hosts import Host
from agents.confine.entries import is_folder
from agents.confine.gitdb.interpret import interpret
from agents.confine.journal import Change
from agents.confine.projection import Projection
from agents.confine.rehearsal import folders, upstreams
from agents.confine.rehearsal.changeset import GIT_LAYER, WORKSPACE_LAYER, ChangeSet, writing_order
from agents.confine.rehearsal.folders import Listings
from agents.confine.rehearsal.git import Git, maybe_tracked
from agents.confine.rehearsal.git_notes import GLOBAL_FORGOTTEN, notes_on_changes
from agents.confine.rehearsal.git_summary import describe_history
from agents.confine.rehearsal.identity import Census, inodes_on
from agents.confine.rehearsal.incidental_changes import without_caches, without_lfs_scratch
from agents.confine.rehearsal.layers import TooLarge, read_layer
from agents.confine.rehearsal.masks import lay_masks
from agents.confine.rehearsal.overlap import Start, starting
from agents.confine.rehearsal.reads import without_reads
from agents.confine.rehearsal.suspect_changes import with_cleared
from agents.confine.rehearsal.touches import touch_of
from agents.confine.sandbox import process, running
from agents.confine.sandbox.git_setup import GitSetup, set_up_git
from agents.confine.sandbox.jvm_mirrors import with_jvm_mirrors
from agents.confine.sandbox.kept import Kept, Leftovers
from agents.confine.sandbox.loopback import SharedLoopback
from agents.confine.sandbox.process import ProcessResult
from agents.confine.sandbox.seat_view import seat_view
from agents.confine.sandbox.stage import remove_tree, unlock_stage, writable_overlay
from agents.confine.sandbox.view import View
from agents.confine.sandbox.watchdog import ExceededLimit, Limits
from agents.confine.suspects import Suspects
from agents.errors import Refused
from agents.policy import tool_folders
from agents.tools.base import Context

MASK = "mask"


@dataclass(frozen=True)
class Command:
    line: str
    seconds: float
    hosts: Sequence[Host]
    limits: Limits
    # Only an offline command joins it, so that no other process can use a networked one's proxy.
    loopback: SharedLoopback | None = None
    # With these, its hosts are open only to git's requests for them.
    remotes: Sequence[str] = ()


@dataclass(frozen=True)
class Rehearsal:
    ending: ProcessResult
    change_set: ChangeSet
    skipped: Sequence[str]
    refused_hosts: dict[str, str]
    git_setup: GitSetup
    git_notes: Sequence[str]
    # About files that other programs were writing meanwhile.
    file_notes: Sequence[str]
    leftovers: Leftovers


def rehearse_command(command: Command, context: Context, stage: Path, output: Callable[[bytes], None]) -> Rehearsal:
    """The changed files are left in the stage, for the caller to keep or clear."""
    setup, listings = _set_up(command, context, stage)
    # Taken from a file, because the file system's clock lags the system's.
    started = stage.stat().st_ctime_ns
    with starting(context.workspace, started) as start:
        return _try_out(command, setup, listings, context, start, output)


def run_and_discard(command: Command, context: Context, stage: Path, output: Callable[[bytes], None]) -> ProcessResult:
    """It sees what a rehearsal would. What it writes is left unread in the stage, for the caller to clear."""
    view = Kept(context.seat_folder, context.run, stage).attach(_set_up(command, context, stage)[0].view)
    return _run(command, view, context, output)[0]


def _set_up(command: Command, context: Context, stage: Path) -> tuple[GitSetup, Listings]:
    view = with_jvm_mirrors(_view(command, context, stage), context.redactor)
    setup = set_up_git(view, context.seat, context.data_folder, context.redactor)
    listings = folders.survey(context.workspace, folder_stamps(context.workspace, context.begun))
    return replace(setup, view=_masked(setup.view, listings, context)), listings


def _try_out(
    command: Command,
    setup: GitSetup,
    listings: Listings,
    context: Context,
    start: Start,
    output: Callable[[bytes], None],
) -> Rehearsal:
    view, stage = setup.view, setup.view.stage
    census, empty = Census(context.workspace, start.time, listings), ChangeSet(context.workspace)
    kept = Kept(context.seat_folder, context.run, stage, offline=not command.hosts)
    attached, home_before = kept.attach(view), kept.home_names()
    ending, refused_hosts, pushed = _run(command, attached, context, output)
    if ending.excess is ExceededLimit.WRITTEN:
        kept.make_room(command.limits)
        leftovers = Leftovers()
    else:
        leftovers = kept.collect(attached, command.line, home_before)
    readings = []
    if not (ending.excess or ending.cancelled):
        try:
            readings = [read_layer(stage / overlay.upper, overlay.folder, command.limits) for overlay in view.overlays]
        except TooLarge:
            ending = replace(ending, excess=ExceededLimit.WRITTEN)
    changes = [change for reading in readings for change in reading.changes]
    empty = with_cleared(empty, changes, Suspects(context.workspace, context.seat_folder), view, offline=kept.offline)
    changes, file_notes = without_reads(changes, start.time, lambda change: _is_hidden_file(change, empty, context))
    change_set = _change_set(changes, empty, view, context, start, census, offline=kept.offline) if changes else empty
    change_set = replace(change_set, records_push=upstreams.only_records(pushed, change_set))
    git_notes = list(notes_on_changes(setup, change_set))
    if leftovers.git_settings:
        git_notes.append(GLOBAL_FORGOTTEN)
    if change_set.changes:
        unlock_stage(stage)
        for name in (MASK, *(overlay.work for overlay in (*view.overlays, *attached.stores))):
            remove_tree(stage / name)
    elif not (ending.excess or ending.cancelled):
        kept.finish_removals()
    skipped = [path for reading in readings for path in reading.skipped]
    return Rehearsal(ending, change_set, skipped, refused_hosts, setup, git_notes, file_notes, leftovers)


def _view(command: Command, context: Context, stage: Path) -> View:
    workspace, reach, offline = context.workspace, context.reach, not command.hosts
    # A seat whose workspace lies around one of these could have put a link in its place.
    for folder in filter(None, (str(workspace), reach.git_folder)):
        if os.path.realpath(folder) != folder:
            raise Refused("workspace_moved", f"{folder} now leads through a link. Restore it, or make a new seat.")
    stage.mkdir(0o700, parents=True)
    overlays = [writable_overlay(stage, WORKSPACE_LAYER, workspace)]
    if reach.git_folder and os.path.isdir(reach.git_folder):
        overlays.append(writable_overlay(stage, GIT_LAYER, Path(reach.git_folder)))
    return seat_view(stage, tuple(overlays), reach, context.data_folder, None, command.line, offline=offline)


def _masked(view: View, listings: Listings, context: Context) -> View:
    overlays, suspects = view.overlays, Suspects(context.workspace, context.seat_folder)
    if lay_masks(view.stage / MASK, listings, suspects, Git.before(view), context.hidden):
        return replace(view, overlays=(replace(overlays[0], layers=(MASK,)), *overlays[1:]))
    return view


def _run(
    command: Command, view: View, context: Context, output: Callable[[bytes], None]
) -> tuple[ProcessResult, dict[str, str], list[tuple[str, str]]]:
    """How it ended, the hosts that were refused, and the refs that it pushed with their new ids."""
    pushed: list[tuple[str, str]] = []
    run = running.marked(context.seat_folder)(
        partial(process.run, seconds=command.seconds, limits=command.limits, cancelled=context.cancelled, output=output)
    )
    if not command.hosts:
        view = replace(view, entrance=command.loopback.entrance) if command.loopback else view
        return run(view, command.line), {}, pushed
    # Most commands are offline, and need not load an HTTP parser.
    from agents.tools.shell.networked import networked

    with networked(view, command.hosts, context, remotes=command.remotes, pushed=pushed) as (connected, channel, proxy):
        ending = run(connected, command.line, bridge=channel)
    return ending, proxy.refused, pushed


def _change_set(
    changes: list[Change],
    empty: ChangeSet,
    view: View,
    context: Context,
    start: Start,
    census: Census,
    *,
    offline: bool,
) -> ChangeSet:
    before, after = Git.before(view), Git.after(view)
    changes = [change for change in changes if change.before != change.after or _is_hidden_file(change, empty, context)]
    changes = without_caches(changes, context.workspace, before)
    meaning = interpret(changes, Projection())
    if refreshed := start.refreshed_indexes(meaning):
        meaning = interpret([each for each in changes if each.root / each.path not in refreshed], Projection())
    changes = without_lfs_scratch(meaning.changes, empty, offline=offline)
    changes.sort(key=lambda change: writing_order(empty.name(change)))
    # Noted before the check, so that no swap can fall between the two.
    inodes = inodes_on(changes, context.workspace)
    conflict = start.conflict(changes, meaning.updates) or census.swapped(changes)
    names = [empty.name(change) for change in changes]
    built = {name for name in names if tool_folders.skipped_folder(name) not in ("", ".git")}
    return replace(
        empty,
        changes=changes,
        tracked=maybe_tracked(built, context.workspace, before),
        history=describe_history(context.workspace, changes, meaning.updates, after),
        conflict=str(conflict or "").removeprefix(f"{context.workspace}/"),
        inodes=inodes,
        updates=meaning.updates,
        spared=meaning.spared,
    )


def _is_hidden_file(change: Change, among: ChangeSet, context: Context) -> bool:
    """Writing one counts even with its own bytes, or a command could tell a right guess from a wrong one."""
    return not is_folder(change.after) and bool(touch_of(change, among, context.hidden).never)

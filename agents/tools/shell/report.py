"""Builds the result that an agent gets from `shell.run`.

It reports whatever was truncated, skipped, refused or discarded, and what to do about it.
"""

import re
from collections.abc import Iterator

from agents.confine.paths import printable
from agents.confine.rehearsal.changeset import ChangeSet
from agents.confine.rehearsal.git_notes import notes_on_output
from agents.confine.rehearsal.touches import kind_of
from agents.confine.sandbox import toolchains, worktrees
from agents.confine.sandbox.watchdog import ExceededLimit
from agents.tools.base import Context, Json
from agents.tools.shell.grouping import group
from agents.tools.shell.hiding_notes import hiding_rules
from agents.tools.shell.output import Excerpt
from agents.tools.shell.rehearse import Rehearsal

CHANGES_LISTED = 240
SKIPPED_NAMED = 10
SOMETHING_MISSING = re.compile(r"No such file|not found|not a git repository|unknown repository extension")
NOT_RENAMED = re.compile(r"cross-device link|EXDEV")
NO_NETWORK = re.compile(r"Network is unreachable|Could not resolve|name resolution|EAI_AGAIN|ENETUNREACH")


def report(trial: Rehearsal, printed: Excerpt, context: Context, *, offline: bool) -> Json:
    output, changes = printed.text(), _listing(trial.change_set)
    notes = list(dict.fromkeys([*_notes(trial), *notes_on_output(trial.git_setup, output)]))
    if printed.left_out:
        notes.append(f"{printed.left_out:,} characters of output are left out. Narrow it with grep, head or tail.")
    if len(changes) > CHANGES_LISTED:
        notes.append(f"Only the first {CHANGES_LISTED} of {len(changes):,} changes are listed.")
    if trial.ending.exit_code:
        notes += _hints(output, context, offline=offline)
    return {
        "exit_code": trial.ending.exit_code,
        "output": output,
        "timed_out": trial.ending.excess is ExceededLimit.TIME,
        "changes": changes[:CHANGES_LISTED],
        "truncated": printed.left_out > 0,
        "notes": list(map(printable, notes)),
    }


def _listing(change_set: ChangeSet) -> list[Json]:
    single, folders = group(change_set)
    return [
        *({"path": printable(change_set.name(change)), "kind": kind_of(change)} for change in single),
        *({"path": printable(folder.path), "kind": folder.kind} for folder in folders),
    ]


def _notes(trial: Rehearsal) -> Iterator[str]:
    if excess := trial.ending.excess:
        advice = "Give it a longer `timeout`." if excess is ExceededLimit.TIME else "Do the work in smaller steps."
        yield f"The command {excess}, so it was stopped and its changes were discarded. {advice}"
    yield from trial.git_notes
    yield from trial.file_notes
    if trial.skipped:
        yield f"FIFOs and sockets are neither made nor removed. Skipped: {', '.join(trial.skipped[:SKIPPED_NAMED])}."
    if trial.change_set.spared:
        yield "Commands only add to git's objects, so pruning and repacking were left out. The operator can do it."
    for host, reason in trial.refused_hosts.items():
        yield f"A connection to {host} was refused. {reason}"


def _hints(output: str, context: Context, *, offline: bool) -> Iterator[str]:
    """Explain a failure that the sandbox may have caused."""
    if SOMETHING_MISSING.search(output):
        needed = [*toolchains.discover(context.workspace), worktrees.git_folder(context.workspace)]
        for folder in needed:
            if folder and folder not in (*context.reach.toolchains, context.reach.git_folder):
                yield f"Commands cannot see {folder}. If this one needs it, ask the operator to add it as a toolchain."
    yield from hiding_rules(output, context)
    if NOT_RENAMED.search(output):
        yield "A folder that already exists cannot be renamed in one step here. Move it with `mv`, which copes."
    if offline and NO_NETWORK.search(output):
        yield "The command had no network. Name the hosts that it needs in `network`."

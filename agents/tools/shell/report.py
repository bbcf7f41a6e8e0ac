"""Builds the result that an agent gets from `shell.run`.

It reports whatever was truncated, skipped, refused or discarded, and what to do about it.
"""

from collections.abc import Iterator, Mapping

from agents.confine.paths import printable
from agents.confine.rehearsal.changeset import ChangeSet
from agents.confine.rehearsal.git_notes import notes_on_output
from agents.confine.rehearsal.touches import kind_of
from agents.confine.sandbox.watchdog import ExceededLimit
from agents.tools.base import Context, Json
from agents.tools.shell.grouping import group
from agents.tools.shell.hints import hints
from agents.tools.shell.output import Excerpt
from agents.tools.shell.rehearse import Rehearsal

CHANGES_LISTED = 240
SKIPPED_NAMED = 10


def report(trial: Rehearsal, printed: Excerpt, context: Context, *, offline: bool) -> Json:
    output, changes = printed.text(), _listing(trial.change_set)
    notes = list(dict.fromkeys([*_notes(trial), *notes_on_output(trial.git_setup, output)]))
    notes += omissions(printed, trial.refused_hosts)
    if len(changes) > CHANGES_LISTED:
        notes.append(f"Only the first {CHANGES_LISTED} of {len(changes):,} changes are listed.")
    notes += hints(output, context, failed=bool(trial.ending.exit_code), offline=offline)
    return {
        "exit_code": trial.ending.exit_code,
        "output": output,
        "timed_out": trial.ending.excess is ExceededLimit.TIME,
        "changes": changes[:CHANGES_LISTED],
        "truncated": printed.left_out > 0,
        "notes": list(map(printable, notes)),
    }


def omissions(printed: Excerpt, refused_hosts: Mapping[str, str]) -> Iterator[str]:
    """The connections that a command was refused, and the output that its agent does not get."""
    for host, reason in refused_hosts.items():
        yield f"A connection to {host} was refused. {reason}"
    if printed.left_out:
        yield f"{printed.left_out:,} characters of output are left out. Narrow it with grep, head or tail."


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
    yield from _not_lasting(trial)
    if trial.skipped:
        yield f"FIFOs and sockets are neither made nor removed. Skipped: {', '.join(trial.skipped[:SKIPPED_NAMED])}."
    if trial.change_set.spared:
        yield "Commands only add to git's objects, so pruning and repacking were left out. The operator can do it."


def _not_lasting(trial: Rehearsal) -> Iterator[str]:
    if programs := trial.ending.left_running:
        yield (
            f"These were left in the background: {', '.join(programs[:SKIPPED_NAMED])}. They ended with the command. "
            "Use shell.start if you have it. Otherwise start a server and use it in one command."
        )
    if discarded := trial.leftovers.discarded:
        names = ", ".join(discarded[:SKIPPED_NAMED])
        yield f"Written outside the workspace, and so discarded: {names}. Use a path inside it."
    if private := trial.leftovers.private:
        names = ", ".join(private[:SKIPPED_NAMED])
        yield f"Written outside the workspace: {names}. Later commands see that; the operator and file tools do not."

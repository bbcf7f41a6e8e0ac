"""Builds a command's card: the command line and, after the rehearsal, its output and the changes that it made."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from agents.confine.egress.hosts import Host
from agents.confine.entries import is_folder
from agents.confine.journal import Change
from agents.confine.paths import printable
from agents.confine.rehearsal.changeset import ChangeSet, Saved
from agents.confine.rehearsal.touches import kind_of
from agents.policy.touches import Touch
from agents.tools.base import Context
from agents.tools.files.diffs import describe
from agents.tools.preview import FileChange, Passage, Preview
from agents.tools.shell.grouping import Folder, group
from vault.bindings import bound_to

MAX_FILE_BYTES = 1 << 20
ALL_FILES = 4 << 20
SUMMARY_LENGTH = 80


def command_card(command: str, hosts: Sequence[Host], risks: tuple[str, ...], context: Context) -> Preview:
    # Redacted before it is shortened, since half a secret would not be recognised.
    line = " ".join(context.redactor.text(command).split())
    return Preview(
        f"run {line if len(line) <= SUMMARY_LENGTH else line[:SUMMARY_LENGTH] + '…'}",
        warnings=risks,
        facts=_network_facts(hosts, context) if hosts else (),
        passages=(Passage("Command", command),),
    )


def _network_facts(hosts: Sequence[Host], context: Context) -> tuple[Passage, ...]:
    # A runner has no secrets to swap in.
    usable = context.secrets.usable() if context.gatekeeper else {}
    secrets = (
        Passage("Secret", f"{name}, for reading from {host}")
        for host in hosts
        for name in bound_to(usable, host.name, host.ports)
    )
    return Passage("Network", ", ".join(map(str, hosts))), *secrets


def with_changes(card: Preview, saved: Saved, touches: Sequence[Touch], context: Context) -> Preview:
    """`touches` has that of each change."""
    change_set, result = saved.change_set, saved.result
    single, folders = group(change_set)
    by_name = dict(zip(map(change_set.name, change_set.changes), touches, strict=True))
    passages = (Passage("Output", result["output"]), Passage("Git", printable(change_set.history)))
    failure = [f"The command failed with exit code {result['exit_code']}."] if result["exit_code"] else []
    return replace(
        card,
        warnings=(*card.warnings, *failure, *result["notes"]),
        passages=(*card.passages, *(passage for passage in passages if passage.text)),
        files=(*_diffs(single, change_set, by_name, context), *map(_summary, folders)),
    )


def _diffs(
    changes: Sequence[Change], change_set: ChangeSet, touches: Mapping[str, Touch], context: Context
) -> Iterator[FileChange]:
    room = ALL_FILES
    for change in changes:
        touch = touches[change_set.name(change)]
        if touch.never or change_set.name(change) in change_set.committed:
            yield FileChange(touch.target, kind_of(change), note="contents not shown")
            continue
        size = sum(entry.size for entry in (change.before, change.after) if entry)
        old = new = None
        # What always needs the operator's word cannot be crowded out by other files.
        if size <= (MAX_FILE_BYTES if touch.always_ask else min(MAX_FILE_BYTES, room)):
            room = max(0, room - size)
            old, new = b"".join(change.old_blocks()), b"".join(change.new_blocks())
        shown = describe(touch.target, change.before, change.after, old, new, context.redactor)
        yield shown if shown.note.isascii() else replace(shown, note=printable(shown.note))


def _summary(folder: Folder) -> FileChange:
    files = [change for change in folder.changes if not is_folder(change.after or change.before)]
    counts = Counter(map(kind_of, files))
    note = ", ".join(f"{count:,} {kind}" for kind, count in sorted(counts.items()))
    written = sum(change.after.size for change in files if change.after)
    return FileChange(
        printable(folder.path), "summary", note=f"files: {note}; {written:,} bytes" if files else "folders"
    )

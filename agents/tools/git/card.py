"""Builds the part of a push's card that comes from its objects: the commits, their diff, and what a diff would hide.

Every file version that is sent is in the diff, or is shown as added and then removed. Whatever is cut is counted.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from agents.confine.draft import base, findings, history
from agents.confine.draft.history import Blob, Edit
from agents.confine.draft.store import Store
from agents.confine.paths import printable
from agents.confine.push.contents import Contents, Update
from agents.confine.push.quarantine import Quarantine
from agents.tools.files import commit_diffs
from agents.tools.git.push import short_name
from agents.tools.preview import FileChange, Passage, Preview
from agents.wording import counted
from vault.redactor import Redactor

MAX_COMMITS = 100
MAX_FILES = 1000
MAX_EARLIER_VERSIONS = 200
MAX_NAMED = 20
MAX_MESSAGE_LENGTH = 4000
MAX_DIFF_LENGTH = 1 << 20
REMOVED = "added and then removed; it stays in the history"


def build(git: Quarantine, contents: Contents, draft: Store | None, redactor: Redactor) -> Preview:
    """With no summary."""
    edits = {edit: update for update in contents.updates for edit in update.edits}
    final = {edit.new.name for edit in edits if edit.new}
    earlier = {name: contents.paths[name] for name in contents.of_type("blob") if name not in final}
    # What is leaving comes first, so that files which the remote has already cannot crowd it out.
    shown = sorted(edits, key=lambda edit: not (edit.new and edit.new.name in contents.sent))[:MAX_FILES]
    passing = dict(sorted(earlier.items(), key=lambda item: item[::-1])[:MAX_EARLIER_VERSIONS])
    files = _diffs(git, shown, redactor)
    if len(set(map(id, edits.values()))) > 1:
        files = [_noted(file, f"in {short_name(edits[e].command.ref)}") for e, file in zip(shown, files, strict=True)]
    removed = list(_added_then_removed(git, passing, contents.updates, redactor))
    files = list(_within_room([*files, *removed]))

    warnings = []
    if draft and (unfinished := _unfinished(draft, edits, set(earlier.values()))):
        warnings.append(f"The commits hold your own uncommitted work in {_listed(unfinished)}.")
    if paths := list(dict.fromkeys(file.path for file in removed)):
        warnings.append(f"Content that was added and then removed is pushed too, in {_listed(paths)}.")
    if unseen := list(dict.fromkeys(file.path for file in files if "too large to show" in file.note)):
        warnings.append(f"The card has no room for the contents of {_listed(unseen)}.")
    if unlisted := len(edits) + len(earlier) - len(shown) - len(passing):
        warnings.append(f"The card has no room for {unlisted:,} more files or versions of files.")
    size = sum(stored.size for stored in contents.sent.values())
    sent = (
        f"{counted(len(contents.of_type('commit')), 'commit')}, {counted(len(contents.sent), 'object')}, {size:,} bytes"
    )
    passages = tuple(_passages(git, contents, redactor))
    return Preview("", tuple(warnings), (Passage("Sends", sent),) if contents.sent else (), passages, tuple(files))


def _passages(git: Quarantine, contents: Contents, redactor: Redactor) -> Iterator[Passage]:
    lists = [(f"Commits for {short_name(each.command.ref)}", each.gained) for each in contents.updates]
    lists += [(f"Commits that {short_name(each.command.ref)} loses", each.lost) for each in contents.updates]
    wanted = [name for _, names in lists for name in names[:MAX_COMMITS]][: 10 * MAX_COMMITS]
    tags = contents.of_type("tag")
    entries = {name: _entry(name, text, redactor) for name, text in git.contents([*wanted, *tags[:MAX_COMMITS]])}
    for label, names in (*lists, ("Tags", tags)):
        listed = [entries[name] for name in names[:MAX_COMMITS] if name in entries]
        rest = [f"and {len(names) - len(listed):,} more"] * (len(names) > len(listed))
        if names:
            yield Passage(label, "\n".join([*listed, *rest]))


def _entry(name: str, text: bytes, redactor: Redactor) -> str:
    """A commit or a tag. Its message is indented, so that it cannot pass for another entry."""
    commit = history.parse_commit(name, [], text, [])
    # Redacted before it is shortened, since half a secret would not be recognised.
    message = redactor.text(commit.message.decode(errors="replace")).strip()
    author = redactor.text(commit.author.partition(b" <")[0].decode(errors="replace"))[:200]
    if len(message) > MAX_MESSAGE_LENGTH:
        message = f"{message[:MAX_MESSAGE_LENGTH]}… and {len(message) - MAX_MESSAGE_LENGTH:,} more characters"
    subject, *body = message.split("\n")
    heading = f"{name[:12]} {subject}" + f"  ({author})" * bool(author)
    return "\n".join([heading, *(f"    {line}" for line in body if line.strip())])


def _diffs(git: Quarantine, edits: Sequence[Edit], redactor: Redactor) -> list[FileChange]:
    names = commit_diffs.blob_names(edits)
    git.borrow_small(names, commit_diffs.MAX_DIFF_BYTES)
    absent = names - git.sizes(names).keys() if names else set()
    # A lender could hide a change by withholding the old version, so the new one is then shown whole.
    readable = [e._replace(old=None) if e.old and e.new and e.old.name in absent else e for e in edits]
    files = commit_diffs.describe_edits(git, readable, redactor)
    for place, (edit, file) in enumerate(zip(edits, files, strict=True)):
        if (side := edit.new or edit.old) and side.name in absent:
            files[place] = replace(file, diff="", note="the remote has this file already")
        elif edit != readable[place]:
            files[place] = _noted(file, "shown whole, without the version that it replaces")
        if edit != readable[place]:
            files[place] = replace(files[place], kind="changed")
    return files


def _added_then_removed(
    git: Quarantine, versions: dict[str, str], updates: Iterable[Update], redactor: Redactor
) -> Iterator[FileChange]:
    """For file versions, by id, that are sent and that no diff shows: their lines that are nowhere else."""
    paths = set(versions.values())
    ends = [name for update in updates if update.is_compared for name in (update.base, update.tip) if name]
    kept = git.blobs_at(ends, paths)
    git.borrow_small({name for name, _ in kept}, commit_diffs.MAX_DIFF_BYTES)
    known: dict[str, set[str]] = {path: set() for path in paths}
    edits = [Edit(path, None, Blob("100644", name)) for name, path in (*kept, *versions.items())]
    for place, (edit, file) in enumerate(zip(edits, commit_diffs.describe_edits(git, edits, redactor), strict=True)):
        rows = [row for row in file.diff.split("\n") if row.startswith("+") and row not in known[edit.path]]
        known[edit.path].update(rows)
        if place >= len(kept) and (rows or not file.diff):
            diff = "".join(f"{row}\n" for row in (f"@@ -0,0 +1,{len(rows)} @@", *rows)) if rows else ""
            yield _noted(replace(file, diff=diff), REMOVED)


def _unfinished(draft: Store, pushed: Iterable[Edit], with_earlier_versions: set[str]) -> list[str]:
    """The pushed files in which the draft's base differs from the commit that it had checked out."""
    if not draft.origin.has_git:
        return []
    current = base.load(draft)
    committed = {edit.path: edit.new for edit in history.difference(draft.git, "", current.head)}
    # A file that leaves just as the operator committed it holds none of their later work.
    paths = {edit.path for edit in pushed if edit.new != committed.get(edit.path)} | with_earlier_versions
    edits = [Edit(path, committed.get(path), None) for path in paths - current.landed]
    return sorted(map(printable, findings.unfinished(draft, current, edits)))


def _within_room(files: Iterable[FileChange]) -> Iterator[FileChange]:
    room = MAX_DIFF_LENGTH
    for file in files:
        fits = len(file.diff) <= room
        room -= len(file.diff) * fits
        yield file if fits else _noted(replace(file, diff=""), "too large to show")


def _noted(file: FileChange, note: str) -> FileChange:
    return replace(file, note="; ".join(filter(None, (note, file.note))))


def _listed(paths: Sequence[str]) -> str:
    return ", ".join(paths[:MAX_NAMED]) + f" and {len(paths) - MAX_NAMED:,} more" * (len(paths) > MAX_NAMED)

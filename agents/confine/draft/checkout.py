"""Works out the changes to a git folder that add commits to it and move a branch, keeping what is staged there.

Git runs only in a scratch repository, on a copy of the index. The changes are applied by `agents.confine.changes`,
which takes git's locks and checks that the branch and the index are still as they were read.
"""

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from agents.confine import entries, git_layout
from agents.confine.draft import history
from agents.confine.draft.git_copy import GitFolder
from agents.confine.draft.history import Blob
from agents.confine.draft.plumbing import Plumbing, zero_ended
from agents.confine.draft.replay import Replayer
from agents.confine.git_updates import LogEdit, Move, Update
from agents.confine.gitdb import reftable
from agents.confine.gitdb.interpret import interpret, rewritten
from agents.confine.gitdb.ref_writing import missing_folders, ref_changes
from agents.confine.gitdb.repository import Fact
from agents.confine.journal import Change, Stored
from agents.confine.projection import Projection
from agents.errors import Conflict

Staging = Mapping[str, Blob | None]

_NAME, _ADDRESS = "Seatwarden", "seatwarden@localhost"


def is_busy(target: GitFolder) -> bool:
    """Whether a merge, rebase or bisection is under way, in the middle of which no branch may move."""
    return bool(target.repository.fact(Fact.OPERATION, f"{target.worktree}HEAD"))


def staging(replayer: Replayer, target: GitFolder, head: str) -> Staging:
    """The index entries to write if the target's HEAD moves to `head`. Conflicts are added to the replayer's."""
    git = replayer.git
    edits = history.difference(git, target.head, head)
    target.write_index(git.own)
    rows = (row.partition("\t") for row in os.fsdecode(git.run("ls-files", "--stage", "-z")).split("\0") if row)
    staged = {path: fields for fields, _, path in rows}
    writes = {}
    for edit in edits:
        mode, name, stage = staged.get(edit.path, "  0").split(" ")
        ours = Blob(mode, name) if mode else None
        if stage != "0":
            replayer.conflicts.add(edit.path)
        elif (merged := replayer.merge(edit, ours)) != ours:
            writes[edit.path] = merged
    return replayer.without_clashes(writes, staged) if any(path not in staged for path in writes) else writes


def move(
    git: Plumbing, target: GitFolder, ref: str, commit: str, staged: Staging, reason: str
) -> tuple[list[Change], list[Update]]:
    """The changes that put `ref` on the commit, and their meaning. `staged` is from `staging`, in the same `git`."""
    repository = target.repository
    blobs = [blob.name for blob in staged.values() if blob and blob.mode != history.SUBMODULE]
    # Nothing but its HEAD has been taken from a draft.
    branches = [value for name, value in target.refs.items() if name.startswith("refs/heads/") and not target.is_draft]
    known = [name for name in (target.head, *branches) if git_layout.is_object_id(name)]
    changes = [_added(target, file) for file in git.pack([commit, *blobs], known, git.own)]
    changes += [_index(git, target, staged)] if staged else []
    old = repository.refs.get(ref)
    line = f"{old or git.no_object} {commit} {_log_details(target, f'seatwarden: {reason}')}"
    logged = {ref, f"{target.worktree}HEAD"} if ref == target.branch else {ref}
    logs = {git_layout.log_of(name): LogEdit([], [line]) for name in logged}
    moves = {ref: Move(old, commit)}
    changes += ref_changes(
        Update(repository.root, repository.prefix, (), repository.has_reftable, moves, logs), repository
    )
    if target.is_draft:
        # Its objects are spread over layers, so its files are compared by their bytes alone.
        changes, updates = [*missing_folders(changes, Projection().after(changes)), *changes], []
    else:
        meaning = interpret(changes, Projection())
        changes, updates = meaning.changes, meaning.updates
    _require_unchanged(target, ref, has_staged=bool(staged))
    return changes, updates


def checked_out(target: GitFolder) -> str:
    """The ref that a commit would move."""
    if target.branch and not git_layout.is_ref(target.branch):
        raise Conflict("bad_head", "HEAD does not name a branch or a commit. Check one out, then try again.")
    return target.branch or f"{target.worktree}HEAD"


def _log_details(target: GitFolder, message: str) -> str:
    now = int(time.time())
    if target.repository.has_reftable:
        return reftable.log_details(_NAME, _ADDRESS, now, message)
    return f"{_NAME} <{_ADDRESS}> {now} +0000\t{message}"


def _added(target: GitFolder, file: Path) -> Change:
    entry, repository = entries.inspect(file.parent, file.name), target.repository
    assert entry
    path = f"{repository.prefix}objects/pack/{file.name}"
    before = repository.files.inspect(repository.root, path) if target.is_draft else None
    return Change(repository.root, path, before, replace(entry, mode=0o444), Stored(file.parent, file.name))


def _index(git: Plumbing, target: GitFolder, staged: Staging) -> Change:
    removed = [f"0 {git.no_object}\t{path}" for path, blob in staged.items() if not blob]
    written = [f"{blob.mode} {blob.name}\t{path}" for path, blob in staged.items() if blob]
    git.run("update-index", "--no-split-index", "-z", "--index-info", given=zero_ended([*removed, *written]))
    change = rewritten(target.repository, f"{target.worktree}index", (git.own / "index").read_bytes())
    assert change.after
    # Git knows by an index's time which of its entries were too fresh to be trusted.
    return replace(change, after=replace(change.after, mtime_ns=change.before.mtime_ns if change.before else None))


def _require_unchanged(target: GitFolder, ref: str, *, has_staged: bool) -> None:
    """The changes expect what git's files hold by now, which must still be what the merge was made with."""
    then, now = target.repository, replace(target.repository)
    names: Sequence[str] = (ref, f"{target.worktree}HEAD")
    index = f"{target.worktree}index"
    is_restaged = has_staged and then.entries(index, target.index_files.get("index")) != now.entries(index)
    if is_restaged or any(then.refs.get(name) != now.refs.get(name) for name in names):
        raise Conflict("changed", "Git changed the branch or the index meanwhile, so nothing was written. Try again.")

"""Works out the changes to a git folder that add commits to it and move a branch, keeping what is staged there.

Git runs only in a scratch repository, on a copy of the index. The changes are applied by `agents.confine.changes`,
which takes git's locks and checks that the branch and the index are still as they were read.
"""

import os
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from agents.confine import entries, git_layout
from agents.confine.draft import history
from agents.confine.draft.git_copy import GitFolder
from agents.confine.draft.history import Blob
from agents.confine.draft.lfs import Pointer
from agents.confine.draft.plumbing import Plumbing, zero_ended
from agents.confine.draft.replay import Replayer
from agents.confine.draft.walking import lies_in
from agents.confine.git_updates import LogEdit, Move, Update
from agents.confine.gitdb import reftable
from agents.confine.gitdb.interpret import interpret, rewritten
from agents.confine.gitdb.ref_writing import missing_folders, ref_changes
from agents.confine.journal import Change, Stored
from agents.confine.projection import Projection
from agents.errors import Conflict

Staging = Mapping[str, Blob | None]

_NAME, _ADDRESS = "Seatwarden", "seatwarden@localhost"


@dataclass(frozen=True)
class Advance:
    """Puts a ref of the target on a commit."""

    # A scratch repository with the objects of both sides.
    git: Plumbing
    target: GitFolder
    ref: str
    commit: str
    # From `staging`, in the same `git`.
    staged: Staging = field(default_factory=dict)
    # The Git LFS objects that the commits need.
    large_files: Mapping[Pointer, Stored] = field(default_factory=dict)

    @property
    def is_new_branch(self) -> bool:
        return self.ref not in (self.target.branch, f"{self.target.worktree}HEAD")


def staging(replayer: Replayer, target: GitFolder, head: str, yields: Callable[[Blob], bool]) -> Staging:
    """The index entries to write if the target's HEAD moves to `head`. Conflicts are added to the replayer's.

    A staged file that conflicts gives way to the new commit's if it `yields`, as it does in `git commit --all`.
    """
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
            continue
        trial = replace(replayer, conflicts=set())
        merged = trial.merge(edit, ours, is_first=False)
        if trial.conflicts:
            merged = edit.new if ours and yields(ours) else replayer.merge(edit, ours)
        if merged != ours:
            writes[edit.path] = merged
    return replayer.without_clashes(writes, staged) if any(path not in staged for path in writes) else writes


def move(advance: Advance, reason: str, unseen: Collection[str]) -> tuple[list[Change], list[Update]]:
    """The changes and their meaning. Git will take the tracked files that are `unseen` for unchanged."""
    git, target, ref, commit, staged = advance.git, advance.target, advance.ref, advance.commit, advance.staged
    repository = target.repository
    blobs = [blob.name for blob in staged.values() if blob and blob.mode != history.SUBMODULE]
    # Nothing but its HEAD has been taken from a draft.
    branches = [value for name, value in target.refs.items() if name.startswith("refs/heads/") and not target.is_draft]
    known = [name for name in (target.head, *branches) if git_layout.is_object_id(name)]
    changes = [
        _added(target, file) for file in git.pack([commit, *blobs], known, git.own, is_partial=target.is_partial)
    ]
    changes += _large_files(advance)
    changes += [_index(git, target, staged, unseen)] if staged or unseen else []
    old = repository.refs.get(ref)
    line = f"{(old and target.head) or git.no_object} {commit} {_log_details(target, f'seatwarden: {reason}')}"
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
    _require_unchanged(target, ref, has_staged=bool(staged or unseen))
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


def _large_files(advance: Advance) -> Iterator[Change]:
    repository = advance.target.repository
    for pointer, source in advance.large_files.items():
        if not os.path.lexists(advance.target.path / pointer.path):
            entry = entries.Entry(entries.Type.FILE, 0o644, pointer.oid, pointer.size)
            yield Change(repository.root, repository.prefix + pointer.path, None, entry, source)


def _index(git: Plumbing, target: GitFolder, staged: Staging, unseen: Collection[str]) -> Change:
    removed = [f"0 {git.no_object}\t{path}" for path, blob in staged.items() if not blob]
    written = [f"{blob.mode} {blob.name}\t{path}" for path, blob in staged.items() if blob]
    git.run("update-index", "--no-split-index", "-z", "--index-info", given=zero_ended([*removed, *written]))
    # A written entry loses its marks, and the next commit would then delete a file that is absent on purpose.
    present = [path for path, blob in staged.items() if blob]
    marks = {
        "--skip-worktree": [*unseen, *(path for path in present if lies_in(path, target.skipped))],
        "--assume-unchanged": [path for path in present if path in target.assumed],
    }
    for option, paths in marks.items():
        if paths:
            git.run("update-index", option, "-z", "--stdin", given=zero_ended(paths))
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

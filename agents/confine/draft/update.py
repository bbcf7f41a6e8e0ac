"""Merges into a draft what its workspace has since become, and writes conflicts into the draft's files with markers.

The draft's commits are put on top of the workspace's. The workspace is only read. After a crash the draft has all
of an update or none.
"""

import hashlib
import os
import stat
from dataclasses import dataclass, replace
from pathlib import Path

from agents.confine.draft import base, blobs, bounded, checkout, landing, revisions
from agents.confine.draft.base import Base
from agents.confine.draft.blobs import LINK, PackWriter, Pair, Version, mode_of, read_blocks, same, version_of
from agents.confine.draft.git_copy import GitFolder
from agents.confine.draft.landing import Target
from agents.confine.draft.merging import Merge, merge_files
from agents.confine.draft.plumbing import Plumbing
from agents.confine.draft.renames import renames
from agents.confine.draft.replay import Replayer
from agents.confine.draft.revisions import MAX_FILE_BYTES, Revision
from agents.confine.draft.snapshot import Item, Sight, Snapshot
from agents.confine.draft.store import Store
from agents.confine.draft.walking import lies_in, parents
from agents.confine.entries import is_folder
from agents.confine.journal import Change
from agents.confine.projection import Stale
from agents.errors import Conflict


@dataclass(frozen=True)
class Updated:
    # The paths that the workspace had changed.
    files: list[str]
    # Among them, those that now hold conflict markers, and those in conflict that stay as the draft had them.
    marked: list[str]
    kept: list[str]
    has_new_commits: bool


def update(draft: Target, source: Target, sight: Sight) -> Updated:
    """`draft.root` is where the draft's files can be written, and `source` is what it was copied from."""
    store = draft.draft
    assert store
    if not source.root.is_dir():
        raise landing.workspace_gone(store)
    with store.locked():
        frozen, current = revisions.freeze_under_lock(store), base.load(store)
        snapshot = Snapshot(source.root, sight, is_draft=bool(source.draft))
        pairs = _changed(store, snapshot, current)
        theirs = snapshot.repositories.get("") if store.origin.has_git else None
        theirs = theirs if theirs and theirs.head not in ("", current.head) else None
        with landing.scratch(store, theirs, source.draft) as git:
            readable = {path: pair for path, pair in pairs.items() if not lies_in(path, frozen.left)}
            merge = _merge(git, draft, readable, frozen.revision.files)
            steps = _rebased(git, draft, frozen.revision, current, theirs.head) if theirs else []
            if pairs or theirs:
                # A path that could not be merged keeps its base, so that the next update brings it.
                files = {path: pair.after for path, pair in readable.items()}
                steps.append(base.add_step(store, files, theirs.head if theirs else None, is_landing=False))
                landing.apply_in_draft(store, [*merge.changes, *steps])
        withheld = store.origin.withheld | snapshot.withheld
        secrets = sorted({*store.origin.committed_secrets, *snapshot.committed_secrets})
        store.save_origin(replace(store.origin, withheld=withheld, committed_secrets=secrets))
    written = {change.path for change in merge.changes}
    # An ignored file that both sides have written, such as a log, is no conflict.
    conflicts = [path for path in merge.conflicts if path not in frozen.ignored and not lies_in(path, frozen.folders)]
    marked = [path for path in conflicts if path in written]
    return Updated(sorted(pairs), marked, [path for path in conflicts if path not in written], bool(theirs))


def _merge(git: Plumbing, draft: Target, workspaces: dict[str, Pair], own: dict[str, Pair]) -> Merge:
    """An edit follows the file that the other side has renamed."""
    assert draft.draft
    packs, pairs = draft.draft.blobs, dict(workspaces)
    for path, target in renames(packs, own, workspaces).items():
        pairs[target] = pairs.pop(path)
    moves = {
        path: target
        for path, target in renames(packs, workspaces, own).items()
        if _is_free(draft.root, target) and version_of(bounded.inspect(draft.root, path))
    }
    for path, target in moves.items():
        pairs[path] = Pair(pairs[path].before, pairs.pop(target).after)
    return merge_files(git, packs, draft.root, pairs, marking=own, moves=moves)


def _is_free(root: Path, path: str) -> bool:
    """Whether a new file can be written there with nothing in its way."""
    above = (bounded.inspect(root, folder) for folder in parents(path))
    return bounded.inspect(root, path) is None and all(each is None or is_folder(each) for each in above)


def _changed(store: Store, snapshot: Snapshot, current: Base) -> dict[str, Pair]:
    now: dict[str, Version] = {}
    with PackWriter(store.blobs) as pack:
        for item in snapshot.items(with_builds=False):
            if item.is_source and not stat.S_ISDIR(item.status.st_mode):
                before = current.version(item.path)
                if version := _version(item, before, pack) or before:
                    now[item.path] = version
    unseen = {*snapshot.withheld, *store.origin.withheld, *snapshot.builds, *snapshot.dependencies}
    pairs = {path: Pair(current.version(path), now.get(path)) for path in current.paths() | now.keys()}
    return {path: pair for path, pair in sorted(pairs.items()) if not same(*pair) and not lies_in(path, unseen)}


def _version(item: Item, before: Version | None, pack: PackWriter) -> Version | None:
    """None if it is unchanged or too large to bring in."""
    content, mode, size = item.content, mode_of(item.status.st_mode), item.status.st_size
    if isinstance(content, str):
        return Version(LINK, content)
    if size > MAX_FILE_BYTES:
        return None
    digest = hashlib.sha256()
    for block in [content] if isinstance(content, bytes) else read_blocks(content, size):
        digest.update(block)
    if same(before, Version(mode, digest.hexdigest())):
        return None
    if isinstance(content, bytes):
        return pack.add(mode, content)
    os.lseek(content, 0, os.SEEK_SET)
    return pack.add_from(mode, content, size)


def _rebased(git: Plumbing, draft: Target, revision: Revision, current: Base, onto: str) -> list[Change]:
    """Where a commit conflicts it takes the workspace's side, and the draft's side stays in the file, uncommitted."""
    store, own = draft.draft, draft.git_folder()
    assert store
    # The revisions to come are measured from this commit, which the workspace may drop.
    git.pack([onto], [current.head], store.git.objects / "pack")
    if own is None:
        return []
    _require_at_rest(own, git, revision)
    replayer = Replayer(git, lambda path: blobs.read(store.blobs, current.version(path)))
    commit = replayer.rebase(revision.base_head, revision.head, onto)
    if commit == own.head:
        return []
    staged = checkout.staging(replayer, own, commit)
    try:
        return checkout.move(git, own, checkout.checked_out(own), commit, staged, "update from the workspace")[0]
    except Stale as error:
        raise Conflict("git_refused", f"{error.strerror} in the draft, so it was not updated.") from error


def _require_at_rest(own: GitFolder, git: Plumbing, revision: Revision) -> None:
    if checkout.is_busy(own):
        raise Conflict("git_busy", "A merge, rebase or bisection is under way in the draft. Update it after that.")
    if own.head != revision.head and not git.is_ancestor(own.head, revision.head):
        raise Conflict("changed", "The draft's commits changed meanwhile, or cannot be read. Review it and try again.")

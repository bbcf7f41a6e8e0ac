"""Merges into a draft what its workspace has since become, and writes conflicts into the draft's files with markers.

The draft's commits are put on top of the workspace's. The workspace is only read. After a crash the draft has all
of an update or none.
"""

import hashlib
import os
import stat
from collections.abc import Callable, Collection
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from agents.confine.draft import base, bounded, checkout, git_copy, landing, revisions
from agents.confine.draft.base import Base
from agents.confine.draft.blobs import LINK, PackWriter, Pair, Version, mode_of, read_blocks, same, version_of
from agents.confine.draft.checkout import Advance
from agents.confine.draft.commits import Heads
from agents.confine.draft.git_copy import GitFolder
from agents.confine.draft.landing import Target
from agents.confine.draft.merging import Merge, merge_files
from agents.confine.draft.plumbing import Plumbing, lines
from agents.confine.draft.renames import renames
from agents.confine.draft.replay import Replayer
from agents.confine.draft.repositories import replayer_for
from agents.confine.draft.revisions import MAX_FILE_BYTES
from agents.confine.draft.snapshot import Item, Sight, Snapshot
from agents.confine.draft.store import Store
from agents.confine.draft.walking import lies_in, parents
from agents.confine.entries import is_folder
from agents.confine.gitdb.interpret import rewritten
from agents.confine.journal import Change
from agents.confine.projection import Projection, Stale
from agents.errors import Conflict
from vault.disk import write_durably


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
        readable = {path: pair for path, pair in pairs.items() if not lies_in(path, frozen.left)}
        with landing.scratch(store, None) as git:
            merge = _merge(git, draft, readable, frozen.revision.files)
        withheld, later = store.origin.withheld | snapshot.withheld, Projection().after(merge.changes)
        steps, moved = list(merge.changes), {}
        with ExitStack() as scratches:
            for tree in sorted(current.heads.keys() & snapshot.repositories.keys()):
                theirs, own = snapshot.repositories[tree], draft.git_folder(tree)
                is_unseen, advance = _unseen(draft.root, tree, theirs, withheld, later), None
                if theirs.head not in ("", current.heads[tree]):
                    git = scratches.enter_context(landing.scratch(store, theirs, source.draft, tree))
                    moved[tree] = theirs.head
                    steps += _take_commits(store, git, theirs, own, current.heads[tree])
                    replayer = replayer_for(git, store, current, tree)
                    advance = _rebased(replayer, own, frozen.revision.heads_in(tree), theirs.head) if own else None
                steps += _git_changes(store, own, advance, is_unseen) if own else []
            if pairs or moved:
                # A path that could not be merged keeps its base, so that the next update brings it.
                files = {path: pair.after for path, pair in readable.items()}
                steps.append(base.add_step(store, files, moved, is_landing=False))
                landing.apply_in_draft(store, steps)
        secrets = sorted({*store.origin.committed_secrets, *snapshot.committed_secrets})
        store.save_origin(replace(store.origin, withheld=withheld, committed_secrets=secrets))
    written = {change.path for change in merge.changes}
    # An ignored file that both sides have written, such as a log, is no conflict.
    conflicts = [path for path in merge.conflicts if path not in frozen.ignored and not lies_in(path, frozen.folders)]
    marked = [path for path in conflicts if path in written]
    return Updated(sorted(pairs), marked, [path for path in conflicts if path not in written], bool(moved))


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


def _unseen(
    root: Path, tree: str, theirs: GitFolder, withheld: Collection[str], later: Projection
) -> Callable[[str], bool]:
    """Tells the tracked files that the draft lacks on purpose, and that its next commit must not delete or revert."""

    def is_unseen(path: str) -> bool:
        is_outside = bool(theirs.skipped) and lies_in(path, theirs.skipped) and not later.inspect(root, tree + path)
        return is_outside or (bool(withheld) and lies_in(tree + path, withheld))

    return is_unseen


def _take_commits(store: Store, git: Plumbing, theirs: GitFolder, own: GitFolder | None, known: str) -> list[Change]:
    """Keep the workspace's commit, which it may drop, since the revisions to come are measured from it.

    In a shallow clone its history may begin anew. The changes tell the draft's git where.
    """
    git.pack([theirs.head], [known], store.git.objects / "pack", is_partial=store.origin.is_partial)
    if theirs.is_draft or not (ends := theirs.repository.lines("shallow")):
        return []
    write_durably(store.git.own / "shallow", lines(sorted({*store.git.shallow.decode().split(), *ends})))
    if own is None or {*ends} <= (earlier := {*own.repository.lines("shallow")}):
        return []
    return [rewritten(own.repository, "shallow", lines(sorted({*earlier, *ends})))]


def _rebased(replayer: Replayer, own: GitFolder, heads: Heads, onto: str) -> Advance | None:
    """Where a commit conflicts it takes the workspace's side, and the draft's side stays in the file, uncommitted."""
    _require_at_rest(own, replayer.git, heads.head)
    if (commit := replayer.rebase(*heads, onto)) == own.head:
        return None
    # If what the agent has staged stayed as it is, its next commit would take back the workspace's change.
    staged = checkout.staging(replayer, own, commit, lambda _: True)
    return Advance(replayer.git, own, checkout.checked_out(own), commit, staged)


def _git_changes(
    store: Store, own: GitFolder, advance: Advance | None, is_unseen: Callable[[str], bool]
) -> list[Change]:
    tracked = {**own.tracked, **(advance.staged if advance else {})}
    unmarked = [
        path for path, blob in tracked.items() if blob and path.rstrip("/") not in own.skipped and is_unseen(path)
    ]
    try:
        if advance:
            return checkout.move(advance, "update from the workspace", unmarked)[0]
        index = git_copy.index_skipping(own, unmarked, store.folder) if unmarked else None
        return [rewritten(own.repository, "index", index)] if index else []
    except Stale as error:
        raise Conflict("git_refused", f"{error.strerror} in the draft, so it was not updated.") from error


def _require_at_rest(own: GitFolder, git: Plumbing, head: str) -> None:
    if own.is_busy:
        raise Conflict("git_busy", "A merge, rebase or bisection is under way in the draft. Update it after that.")
    if own.head != head and not git.is_ancestor(own.head, head):
        raise Conflict("changed", "The draft's commits changed meanwhile, or cannot be read. Review it and try again.")

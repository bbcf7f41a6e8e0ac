"""Decides which of a command's changes to files with a credential file's name the floor lets through.

Those are changes between contents that hold no secret, and moves between versions that git holds. No change passes
that would replace bytes which the command could not see.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

from agents.confine import floor, tracking
from agents.confine.entries import Entry, Type, is_folder
from agents.confine.journal import Change
from agents.confine.rehearsal.changeset import ChangeSet
from agents.confine.rehearsal.git import Git, GitFailed, is_blob
from agents.confine.rehearsal.staged import Index
from agents.confine.sandbox.view import View
from agents.confine.suspects import Suspects
from agents.policy.touches import Effect
from vault.envfile import MAX_BYTES
from vault.secretfiles import holds_no_secret

MAX_COMPARED_BYTES = 64 << 20


def with_cleared(
    change_set: ChangeSet, changes: Sequence[Change], suspects: Suspects, view: View, *, offline: bool
) -> ChangeSet:
    """The change set, knowing which of these changes are ordinary and which lead to a committed version."""
    workspace = change_set.workspace
    own = [change for change in changes if change.root == workspace]
    named = [change for change in own if floor.is_credential(change.path)]
    files = [change for change in named if not _only_folders(change) and _is_forbidden(change.path)]
    if not files:
        return change_set
    versions = _Versions(workspace, own, view, offline)
    ordinary = {change.path for change in files if _is_ordinary(change, suspects)}
    committed = {each.path for each in files if each.path not in ordinary and versions.is_move(each, suspects)}
    # A folder such as `.aws` comes and goes with the files in it, each of which is judged itself.
    above = {str(folder) for path in ordinary | committed for folder in PurePosixPath(path).parents}
    ordinary |= {change.path for change in named if _only_folders(change) and change.path in above}
    return replace(change_set, ordinary=frozenset(ordinary), committed=frozenset(committed))


def note_applied(change_set: ChangeSet, suspects: Suspects) -> None:
    for change in change_set.changes:
        if change.path in change_set.ordinary and change.after and change.after.type is Type.FILE:
            suspects.note_written(change.path, change.after.content)


def _only_folders(change: Change) -> bool:
    return all(is_folder(entry) for entry in (change.before, change.after) if entry)


def _is_forbidden(path: str) -> bool:
    return bool(floor.touch("files.edit", path, Effect.CHANGE, by_command=True).never)


def _is_ordinary(change: Change, suspects: Suspects) -> bool:
    # The file as it is now stands for `before`, because a change set is void once the two differ.
    known = suspects.is_ordinary(change.path) if change.before else suspects.may_create(change.path)
    after = change.after
    if not known or after is None:
        return known
    fits = after.type is Type.FILE and after.size <= MAX_BYTES
    return fits and holds_no_secret(change.path, b"".join(change.new_blocks()))


class _Versions:
    """What the repositories of a workspace hold, before and after one command."""

    def __init__(self, workspace: Path, changes: Sequence[Change], view: View, offline: bool) -> None:
        self._workspace = workspace
        self._before, self._after = Git.before(view), Git.after(view)
        # Only a command with a network can bring versions that the workspace did not have.
        self._may_fetch = not offline
        self._git_folders = {each.path: each.after is not None for each in changes if each.path.endswith(".git")}
        self._indexes: dict[Path, Index] = {}

    def is_move(self, change: Change, suspects: Suspects) -> bool:
        """Whether git could bring back what was there, and had what is there now."""
        with suppress(GitFailed, OSError):
            if change.before and not suspects.is_ordinary(change.path):
                staged = tracking.blob_of(self._workspace, change.path)
                if not _is_version(_content(change.before, change, old=True), staged):
                    return False
            return change.before == change.after or self._ends_committed(change)
        return False

    def _ends_committed(self, change: Change) -> bool:
        tree = self._working_tree(change.path)
        folder, name = self._workspace / tree / ".git", str(PurePosixPath(change.path).relative_to(tree))
        if folder not in self._indexes:
            self._indexes[folder] = self._after.index(folder)
        staged = self._indexes[folder].get(name)
        if change.after is None:
            # A sparse checkout keeps the entry, and marks it.
            return staged is None or staged.flag == "S"
        content = _content(change.after, change, old=False)
        if staged and _is_version(content, staged.blob):
            stores = dict.fromkeys((folder, self._workspace / ".git"))
            return self._may_fetch or any(self._before.blob(store, staged.blob) is not None for store in stores)
        return any(_is_version(content, blob) for blob in self._before.versions(folder, name))

    def _working_tree(self, path: str) -> PurePosixPath:
        for folder in PurePosixPath(path).parents:
            if self._git_folders.get(str(folder / ".git"), os.path.lexists(self._workspace / folder / ".git")):
                return folder
        raise GitFailed(self._workspace)


def _content(entry: Entry, change: Change, *, old: bool) -> bytes | None:
    """What git would store of it."""
    if entry.type is Type.LINK:
        return os.fsencode(entry.content)
    if entry.type is not Type.FILE or entry.size > MAX_COMPARED_BYTES:
        return None
    return b"".join(change.old_blocks() if old else change.new_blocks())


def _is_version(content: bytes | None, blob: str) -> bool:
    """Git may have changed the line ends when it checked the file out."""
    return content is not None and (is_blob(content, blob) or is_blob(content.replace(b"\r\n", b"\n"), blob))

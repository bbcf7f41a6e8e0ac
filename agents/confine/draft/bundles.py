"""Writes a revision's commits as git bundles, one for each repository, with the Git LFS objects that they point to.

It needs no workspace. Whatever it cannot write is named, and keeps nothing else from being written.
"""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from agents.confine.draft import base, branching, departures, lfs
from agents.confine.draft.branching import Authorship
from agents.confine.draft.lfs import Pointer
from agents.confine.draft.plumbing import GitRefused, Plumbing, lines
from agents.confine.draft.revisions import MAX_REVISION_BYTES, Revision
from agents.confine.draft.store import Store
from agents.confine.draft.walking import tree_of
from agents.confine.journal import Stored
from agents.confine.paths import printable
from agents.errors import Conflict

BRANCH = "refs/heads/draft"
WHOLE = "`seatwarden draft export --tar FILE` writes all of the work."

_LISTING = ("rev-list", "--objects", "--no-object-names", "--missing=allow-any", "--stdin")


@contextmanager
def single(store: Store, revision: Revision, by: Authorship) -> Iterator[Path]:
    """One file with the branch `draft`. It is refused if the work needs more than that."""
    if not store.origin.has_git:
        raise Conflict("no_repository", f"The workspace had no git repository. {WHOLE}")
    if inner := revision.changed_trees(store.origin.inner) - {""}:
        cause = f"{printable(min(inner)[:-1])} has changes and a repository of its own, which a bundle cannot hold."
        raise Conflict("uncommittable", f"{cause} {WHOLE}")
    given = base.load(store).given[""]
    with store.git.scratch() as git:
        rest = branching.Rest(store, revision)
        commit = rest.commit(git, by, None)
        if _new_large_files(git, rest, commit, given):
            raise Conflict("uncommittable", f"The draft has Git LFS objects, which a bundle cannot hold. {WHOLE}")
        yield _bundle(git, store, "", commit, given, whole_history=True)


@dataclass
class Bundles:
    """Writes `STEM.bundle` and `STEM.lfs`, and for a repository at PATH `STEM.inner/PATH.bundle` and `PATH.lfs`."""

    store: Store
    revision: Revision
    by: Authorship
    stem: Path
    # Without it they need what the workspace had, and only repositories with changes get one.
    whole_history: bool
    left_out: list[str] = field(default_factory=list)
    _links: dict[str, str] = field(default_factory=dict)
    _room: int = MAX_REVISION_BYTES

    def write(self) -> list[str]:
        """Returns what is left out. Inner repositories come first, since the one around a submodule records it."""
        origin, current = self.store.origin, base.load(self.store)
        changed = self.revision.changed_trees(origin.inner)
        waiting = set(origin.heads) if self.whole_history else changed & origin.heads.keys()
        gone = departures.find(self.store, current, self.revision)
        waiting = {tree for tree in waiting if not departures.holds(gone, tree)}
        while waiting:
            waiting.remove(tree := max(waiting))
            try:
                commit = self._write(tree, current.given[tree])
            except GitRefused as error:
                if error.lacks_room:
                    raise
                self.left_out.append(f"the commits in {tree[:-1] or 'its own repository'} ({error.complaint})")
                continue
            if commit and origin.is_submodule(tree) and tree in changed:
                self._links[tree[:-1]] = commit
                changed.add(outer := tree_of(tree[:-1], origin.inner))
                waiting |= {outer} & origin.heads.keys()
        return self.left_out

    def _write(self, tree: str, given: str) -> str:
        """Returns the bundle's commit, or "" if the repository has none."""
        stem = Path(f"{self.stem}.inner", tree) if tree else self.stem
        with self.store.git.scratch() as git:
            rest = branching.Rest(self.store, self.revision, tree, self._links)
            try:
                commit = rest.commit(git, self.by, None)
            except Conflict as problem:
                if problem.code != "uncommittable":
                    raise
                # The patch beside the bundles has the files that cannot be committed here.
                commit = self.revision.heads_in(tree).head
            if not commit:
                return ""
            stem.parent.mkdir(parents=True, exist_ok=True)
            bundle = _bundle(git, self.store, tree, commit, given, whole_history=self.whole_history)
            shutil.move(bundle, f"{stem}.bundle")
            for pointer, source in _new_large_files(git, rest, commit, given).items():
                # The agent chose these sizes, and a sparse file can have any.
                fits = pointer.size <= self._room
                self._room -= pointer.size * fits
                if not (fits and _copied(pointer, source, stem)):
                    cause = "it is damaged" if fits else f"there are over {MAX_REVISION_BYTES >> 20:,} MiB of them"
                    self.left_out.append(f"the Git LFS object {pointer.oid} ({cause})")
            if self.whole_history and (lent := self.store.shared_large_files_in(tree)):
                for pointer in lfs.pointers(git, git.text(*_LISTING, "--no-walk", given=lines([commit])).split()):
                    any(_copied(pointer, Stored(folder, pointer.path), stem) for folder in lent)
        return commit


def _bundle(git: Plumbing, store: Store, tree: str, commit: str, given: str, *, whole_history: bool) -> Path:
    """`given` is the last commit that the draft got from the workspace."""
    git.run("update-ref", BRANCH, commit)
    git.run("symbolic-ref", "HEAD", BRANCH)
    # A partial or shallow clone has no whole history to give.
    is_whole = whole_history and not (store.origin.is_partial or os.path.lexists(f"{store.git_folder(tree)}shallow"))
    # Git makes no empty bundle, which that of a submodule that has gone back in its history would be.
    known = [f"{commit}^!" if git.is_ancestor(commit, given) else f"^{given}"] if given and not is_whole else []
    git.run("-c", "pack.threads=1", "bundle", "create", "--quiet", str(git.own / "bundle"), "HEAD", BRANCH, *known)
    return git.own / "bundle"


def _new_large_files(git: Plumbing, rest: branching.Rest, commit: str, given: str) -> dict[Pointer, Stored]:
    """Those that were made in the draft. Commits that have landed count too, since the workspace may be gone."""
    store, tree = rest.store, rest.tree
    if not (commit and lfs.has_objects(store, tree)):
        return rest.large_files
    names = git.text(*_LISTING, given=lines([commit, *[f"^{given}"] * bool(given)])).split()
    return lfs.made_in_draft(store, lfs.pointers(git, names), tree) | rest.large_files


def _copied(pointer: Pointer, source: Stored, stem: Path) -> bool:
    """Whether the object is there now. An error in writing it is raised."""
    target = Path(f"{stem}.{pointer.path}")
    if target.exists():
        return True
    target.parent.mkdir(parents=True, exist_ok=True)
    digest = hashlib.sha256()
    with target.open("wb") as file:
        for block in _readable(source, pointer.size):
            digest.update(block)
            file.write(block)
    if digest.hexdigest() != pointer.oid:
        target.unlink()
    return target.exists()


def _readable(source: Stored, size: int) -> Iterator[bytes]:
    with suppress(OSError):
        yield from source.blocks(size)

"""What a reviewer should know of a revision that its diff does not show. Nothing here changes what lands."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from agents.confine.draft import blobs, commits, lfs, revisions
from agents.confine.draft.base import Base
from agents.confine.draft.blobs import Pair, Version
from agents.confine.draft.history import SUBMODULE, Commit, Edit
from agents.confine.draft.lfs import Pointer
from agents.confine.draft.revisions import Revision
from agents.confine.draft.store import Store
from agents.confine.rehearsal.git import is_blob
from agents.errors import Conflict

# Fewer of the operator's new lines may all be gone because the agent has edited them.
MIN_LINES_DROPPED = 3
_DEPENDENCY_LISTS = frozenset(
    {
        *("package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock", "bun.lockb"),
        *("uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock", "pylock.toml"),
        *("Cargo.lock", "go.sum", "Gemfile.lock", "composer.lock"),
    }
)
# These change for other reasons too, so they count only if the agent installed something.
_PROJECT_FILES = frozenset({"package.json", "pyproject.toml", "setup.py", "setup.cfg", "Pipfile"})


@dataclass(frozen=True)
class Committed:
    # Files that the operator had changed or added, and not committed, when the agent got them and committed them.
    unfinished: list[str]
    # Files in which commits hold something that the net change does not show.
    transient: list[str]


def committed(store: Store, current: Base, revision: Revision, listed: Sequence[Commit]) -> Committed:
    first: dict[str, Edit] = {}
    for commit in listed:
        first = {edit.path: edit for edit in commit.edits if edit.path not in current.landed} | first
    operators = unfinished(store, current, list(first.values()))
    # A merge can change files that none of the commits does against its first parent.
    total = commits.total(store, revision.heads)
    paths = first.keys() | {edit.path for edit in total if edit.path not in current.landed}
    paths -= {edit.path for edit in total if _is_submodule(edit)}
    unseen = (paths - operators - revision.files.keys()) | _with_unseen_lines(store, current, revision, total)
    return Committed(sorted(operators), sorted(unseen))


def submodules(store: Store, revision: Revision) -> Iterator[str]:
    """A sentence for each submodule that moves, since no file's diff shows that."""
    recorded = {edit.path: edit for edit in commits.total(store, revision.heads) if _is_submodule(edit)}
    for path, (_, old, new) in recorded.items():
        if not (new and new.mode == SUBMODULE):
            yield f"Its commits remove the submodule {path}."
        elif old:
            yield f"Its commits move the submodule {path} to {new.name[:12]}."
        else:
            yield f"Its commits add the submodule {path}, at {new.name[:12]}."
    for tree, heads in revision.heads.items():
        if store.origin.is_submodule(tree) and tree[:-1] not in recorded:
            yield f"The submodule {tree[:-1]} moves to {heads.head[:12]}, which its commits do not record."


def reverted(store: Store, current: Base, revision: Revision) -> list[str]:
    """The files in which the draft drops all that the operator had not committed, as `git stash` and `clean` do."""
    changed = (path for path, pair in revision.files.items() if pair.before and path not in current.landed)
    names = commits.stored_at(store, current.heads, changed)
    # Most files were as they were committed, and those need not be read.
    suspects = {
        path: name
        for path, name in names.items()
        if not is_blob(_bytes(store, revision.files[path].before) or b"", name)
    }
    stored = dict(store.git.contents(filter(None, suspects.values())))

    def is_reverted(path: str, name: str) -> bool:
        before, after = revision.files[path]
        if name not in stored:
            return not name and after is None
        if _holds(store, before, stored[name]):
            return False
        added = {*filter(bytes.strip, (_bytes(store, before) or b"").splitlines())} - {*stored[name].splitlines()}
        is_gone = len(added) >= MIN_LINES_DROPPED and added.isdisjoint((_bytes(store, after) or b"").splitlines())
        return after is None or is_gone or _holds(store, after, stored[name])

    return [path for path, name in suspects.items() if is_reverted(path, name)]


def _holds(store: Store, version: Version | None, blob: bytes) -> bool:
    """Whether git would store the file as this blob. One that is too large to compare counts as doing so."""
    if version and Pointer.parse(blob) == Pointer.to(version):
        return True
    data = _bytes(store, version)
    # Git may store other line ends than the working tree has.
    return data is None or data.replace(b"\r\n", b"\n") == blob.replace(b"\r\n", b"\n")


def _is_submodule(edit: Edit) -> bool:
    return any(side and side.mode == SUBMODULE for side in (edit.old, edit.new))


def _with_unseen_lines(store: Store, current: Base, revision: Revision, edits: Sequence[Edit]) -> set[str]:
    """The paths whose last committed version has lines that are on neither side of the net change."""
    suspects: dict[str, list[tuple[Edit, Pair]]] = {}
    for edit in edits:
        pair = revision.files.get(edit.path) or Pair(*[current.version(edit.path)] * 2)
        if edit.new and not _is_submodule(edit) and not is_blob(_bytes(store, pair.after) or b"", edit.new.name):
            suspects.setdefault(edit.new.name, []).append((edit, pair))
    return {
        edit.path
        for name, data in store.git.contents(suspects)
        for edit, pair in suspects[name]
        if not (pair.after and _holds(store, pair.after, data))
        and {*lfs.resolved(store, data).splitlines()}.difference(
            *((_bytes(store, each) or b"").splitlines() for each in pair)
        )
    }


def _bytes(store: Store, version: Version | None) -> bytes | None:
    """As git stores it, for which a link's target is its content."""
    return os.fsencode(version.content) if version and version.mode == blobs.LINK else blobs.read(store.blobs, version)


def unfinished(store: Store, current: Base, edits: Sequence[Edit]) -> set[str]:
    """The paths at which the base has something other than what each edit starts from."""
    found: set[str] = set()
    by_blob: dict[str, list[Edit]] = {}
    for edit in edits:
        if edit.old and edit.old.mode != SUBMODULE:
            by_blob.setdefault(edit.old.name, []).append(edit)
        elif current.version(edit.path):
            found.add(edit.path)
    for name, blob in store.git.contents(by_blob):
        for edit in by_blob[name]:
            # A file that was absent and is edited lay outside a sparse checkout.
            if not (_holds(store, version, blob) if (version := current.version(edit.path)) else edit.new):
                found.add(edit.path)
    return found


def install_due(changed: Iterable[str], *, has_installed: bool) -> list[str]:
    """The changed files that list dependencies. Dependency folders do not land."""
    names = {path: path.rpartition("/")[2] for path in changed}
    return [
        path
        for path, name in names.items()
        if name in _DEPENDENCY_LISTS
        or (has_installed and name in _PROJECT_FILES)
        or (name.endswith(".txt") and "requirements" in path)
    ]


def overlap(revision: Revision, other: Store) -> list[str]:
    """The revision's paths that another draft changes too. That draft is only scanned if one of them may be."""
    with suppress(Conflict):
        made = other.origin.made_ns
        for path, pair in revision.files.items():
            try:
                is_suspect = os.lstat(f"{other.upper}/{path}").st_ctime_ns > made
            except OSError:
                is_suspect = pair.before is not None
            if is_suspect:
                return sorted(revision.files.keys() & revisions.freeze(other).revision.files.keys())
    return []

"""What a reviewer should know of a revision that its diff does not show. Nothing here changes what lands."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from agents.confine.draft import blobs, commits, lfs, revisions
from agents.confine.draft.base import Base
from agents.confine.draft.blobs import Pair, Version
from agents.confine.draft.history import SUBMODULE, Blob, Commit, Edit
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
    # A merge can change files that none of the commits does against its first parent.
    total = commits.total(store, revision.heads)
    edits: dict[str, list[Edit]] = {}
    for edit in (*total, *(edit for commit in listed for edit in commit.edits)):
        if edit.path not in current.landed:
            edits.setdefault(edit.path, []).append(edit)
    # Each path's first edit is made to start from the operator's commit, which a rewritten one does not.
    for path, name in commits.stored_at(store, current.heads, edits.keys() - {edit.path for edit in total}).items():
        if all((edit.new.name if edit.new else "") == name for edit in edits[path]):
            del edits[path]
        elif not _is_submodule(first := edits[path][0]):
            edits[path][0] = first._replace(old=Blob(f"{blobs.FILE:o}", name) if name else None)
    suspects = unfinished(store, current, [each[0] for each in edits.values()])
    operators = suspects - _left_uncommitted(store, current, revision, [edits[path] for path in suspects])
    paths = edits.keys() - {edit.path for edit in total if _is_submodule(edit)}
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


@dataclass(frozen=True)
class Uncommitted:
    """Among the files that the draft changes, those that held work which the operator had not committed."""

    # The draft's version still has that work.
    built_on: list[str]
    # It has none of it, as after `git stash` or `git clean`.
    reverted: list[str]


def uncommitted(store: Store, current: Base, revision: Revision, moves: Mapping[str, str]) -> Uncommitted:
    """`moves` has the new path of each file that the draft has moved."""
    changed = (path for path, pair in revision.files.items() if pair.before and path not in current.landed)
    names = commits.stored_at(store, current.heads, changed)
    # Most files were as they were committed, and those need not be read.
    suspects = {
        path: name
        for path, name in names.items()
        if not is_blob(_bytes(store, revision.files[path].before) or b"", name)
    }
    stored = dict(store.git.contents(filter(None, suspects.values())))
    found = Uncommitted([], [])
    for path, name in suspects.items():
        before, after = revision.files[path].before, revision.files[moves.get(path, path)].after
        if name and (name not in stored or _holds(store, before, stored[name])):
            continue
        is_reverted = after is None
        if name and after:
            added = _lines(_bytes(store, before)) - _lines(stored[name])
            is_gone = len(added) >= MIN_LINES_DROPPED and added.isdisjoint(_lines(_bytes(store, after)))
            is_reverted = is_gone or _holds(store, after, stored[name])
        if is_reverted:
            found.reverted.append(path)
        else:
            found.built_on.append(moves.get(path, path))
    return found


def _left_uncommitted(store: Store, current: Base, revision: Revision, histories: list[list[Edit]]) -> set[str]:
    """The paths that the agent committed without the operator's work, as with `git stash` or `git add -p`.

    Each history has the edits of one path, and begins at the operator's commit.
    """
    histories = [edits for edits in histories if edits[0].old and not any(map(_is_submodule, edits))]
    texts = dict(store.git.contents({side.name for edits in histories for edit in edits for side in edit[1:] if side}))
    found = set()
    for edits in histories:
        path, old = edits[0][:2]
        versions = [texts.get(side.name) for side in (old, *(edit.new for edit in edits)) if side]
        if None in versions:
            continue
        started, *later = map(_lines, versions)
        given = _lines(_bytes(store, current.version(path)))
        final = _lines(_bytes(store, revision.files[path].after)) if path in revision.files else given
        added, removed = given - started, started - given
        # A few lines that are nowhere any more may be in the commits in an edited form.
        is_traceable = bool(added or removed) and (added <= final or len(added) >= MIN_LINES_DROPPED)
        if later and is_traceable and all(added.isdisjoint(lines) and removed <= lines for lines in later):
            found.add(path)
    return found


def _lines(data: bytes | None) -> set[bytes]:
    return {*filter(bytes.strip, (data or b"").splitlines())}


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
    """The paths whose last committed version has lines that are new, and on neither side of the net change."""
    suspects: dict[str, list[tuple[Edit, Pair]]] = {}
    for edit in edits:
        pair = revision.files.get(edit.path) or Pair(*[current.version(edit.path)] * 2)
        if edit.new and not _is_submodule(edit) and not is_blob(_bytes(store, pair.after) or b"", edit.new.name):
            suspects.setdefault(edit.new.name, []).append((edit, pair))
    unseen = {
        edit: lines
        for name, data in store.git.contents(suspects)
        for edit, pair in suspects[name]
        if not (pair.after and _holds(store, pair.after, data))
        and (lines := _lines(lfs.resolved(store, data)).difference(*(_lines(_bytes(store, each)) for each in pair)))
    }
    # A line that the operator has removed without committing that is still in the agent's commit.
    earlier = dict(store.git.contents({edit.old.name for edit in unseen if edit.old and not _is_submodule(edit)}))
    return {edit.path for edit, lines in unseen.items() if lines - _lines(edit.old and earlier.get(edit.old.name))}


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

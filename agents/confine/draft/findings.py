"""What a reviewer should know of a revision that its diff does not show. Nothing here changes what lands."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from agents.confine.draft import blobs, history, revisions
from agents.confine.draft.base import Base
from agents.confine.draft.blobs import Pair, Version
from agents.confine.draft.history import Commit, Edit
from agents.confine.draft.revisions import Revision
from agents.confine.draft.store import Store
from agents.confine.rehearsal.git import is_blob
from agents.errors import Conflict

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


def committed(store: Store, current: Base, revision: Revision, commits: Sequence[Commit]) -> Committed:
    first: dict[str, Edit] = {}
    for commit in commits:
        first = {edit.path: edit for edit in commit.edits if edit.path not in current.landed} | first
    operators = unfinished(store, current, list(first.values()))
    # A merge can change files that none of the commits does against its first parent.
    total = history.total(store.git, revision.base_head, revision.head)
    paths = first.keys() | {edit.path for edit in total if edit.path not in current.landed}
    unseen = (paths - operators - revision.files.keys()) | _with_unseen_lines(store, current, revision, total)
    return Committed(sorted(operators), sorted(unseen))


def _with_unseen_lines(store: Store, current: Base, revision: Revision, edits: Sequence[Edit]) -> set[str]:
    """The paths whose last committed version has lines that are on neither side of the net change."""
    suspects: dict[str, list[tuple[Edit, Pair]]] = {}
    for edit in edits:
        pair = revision.files.get(edit.path) or Pair(*[current.version(edit.path)] * 2)
        if edit.new and not is_blob(_bytes(store, pair.after) or b"", edit.new.name):
            suspects.setdefault(edit.new.name, []).append((edit, pair))
    return {
        edit.path
        for name, data in store.git.contents(suspects)
        for edit, pair in suspects[name]
        if set(data.splitlines()).difference(*((_bytes(store, side) or b"").splitlines() for side in pair))
    }


def _bytes(store: Store, version: Version | None) -> bytes | None:
    """As git stores it, for which a link's target is its content."""
    return os.fsencode(version.content) if version and version.mode == blobs.LINK else blobs.read(store.blobs, version)


def unfinished(store: Store, current: Base, edits: Sequence[Edit]) -> set[str]:
    """The paths at which the base has something other than what each edit starts from."""
    names = [edit.old.name for edit in edits if edit.old]
    # Git may store other line ends than the working tree has.
    stored = {name: hash(data.replace(b"\r\n", b"\n")) for name, data in store.git.contents(names)}

    def was_unfinished(edit: Edit) -> bool:
        version = current.version(edit.path)
        if not (version and edit.old):
            return bool(version) or bool(edit.old and edit.old.name in stored)
        data = _bytes(store, version)
        return data is not None and stored.get(edit.old.name) not in (None, hash(data.replace(b"\r\n", b"\n")))

    return {edit.path for edit in edits if was_unfinished(edit)}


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

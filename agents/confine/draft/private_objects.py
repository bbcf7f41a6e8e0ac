"""Finds the git objects that a draft must not get: those of stashes, and credential files that no commit holds.

`git stash --all` stores such files, even once the stash is dropped, and so does a `git add` or a commit that was taken
back. A pack that holds such an object is replaced by one without it.
"""

import hashlib
import os
import tempfile
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agents.confine import floor, git_layout
from agents.confine.draft.plumbing import GitRefused, Plumbing, lines
from agents.confine.draft.store import LAYERS, read_json, write_json
from agents.confine.gitdb.repository import STASH_LOG, Repository

MAX_SEARCHES_KEPT = 16

_REPLACED = "replaced.json"
_NAMED_LISTING = ("rev-list", "--objects", "--ignore-missing", "--missing=allow-any", "--stdin")
_LISTING = (*_NAMED_LISTING, "--no-object-names")


class LeftOut(NamedTuple):
    # The loose objects and the packs to leave out, as paths in a git folder without their endings.
    files: Collection[str] = ()
    # Its `objects` has what else those packs hold.
    replacement: Path | None = None


class _Search(NamedTuple):
    commits: set[str]
    shallow: bytes
    # The objects that were looked for in the commits' history, and those that are not in it.
    found: set[str]
    private: set[str]


# The latest for each repository.
_searches: dict[Path, _Search] = {}


def stashes_of(repository: Repository) -> list[str]:
    logged = [name for line in repository.log(STASH_LOG) for name in line.split(" ")[1:2]]
    return [name for name in (*logged, repository.refs.get("refs/stash", "")) if git_layout.is_object_id(name)]


def discarded_credentials(
    git: Plumbing, repository: Repository, object_folders: list[Path], kept: Collection[str], staged: set[str]
) -> set[str]:
    """The credential files of the commits that the `kept` ones do not lead to.

    Those are looked for among loose objects, in cruft packs and in HEAD's log, which spares reading the whole history.
    """
    names = {name for line in repository.log("logs/HEAD") for name in line.split(" ")[1:2]}
    for folder in object_folders:
        names.update(inner.name + name for inner in folder.glob("??/") for name in _listed(inner))
        names.update(name for cruft in folder.glob("pack/*.mtimes") for name in _packed(git, cruft.with_suffix(".idx")))
    commits = _of_type(git, "commit", filter(git_layout.is_object_id, names - staged))
    # Git may have pruned a discarded commit's parent, and then refuses to walk.
    with suppress(GitRefused):
        wanted = lines([*commits, *(f"^{name}" for name in kept)])
        commits = git.text("rev-list", "--ignore-missing", "--stdin", given=wanted).split()
    if not commits:
        return set()
    rows = (row.partition(" ") for row in git.text(*_NAMED_LISTING, "--no-walk", given=lines(commits)).split("\n"))
    found = {name for name, _, path in rows if path and floor.is_credential(path)} - staged
    return set(_of_type(git, "blob", found)) if found else found


def only_under(git: Plumbing, source: Path, tips: list[str], commits: Collection[str], staged: set[str]) -> set[str]:
    """The objects of the repository `source` that the tips lead to, and that neither the commits nor the index need."""
    found = _reached(git, tips, commits) - staged
    if not found:
        return found
    # Git only looks for an object in the nearest commits, so a stash that restores an old version seems to own it.
    # That takes the whole history to find out, and from then on only the commits that are added.
    last = _searches.pop(source, None)
    if last and found <= last.found and last.shallow == git.shallow and _leads_to(git, commits, last.commits):
        private = (found & last.private) - _reached(git, commits, last.commits)
    else:
        private = found - _reached(git, commits, ())
    if len(_searches) >= MAX_SEARCHES_KEPT:
        _searches.clear()
    _searches[source] = _Search(set(commits), git.shallow, found, private)
    return private


def _reached(git: Plumbing, tips: Iterable[str], known: Iterable[str]) -> set[str]:
    """What the tips lead to, less some of what the known commits do."""
    return set(git.text(*_LISTING, given=lines([*tips, *(f"^{name}" for name in known)])).split())


def _leads_to(git: Plumbing, commits: Collection[str], earlier: set[str]) -> bool:
    """Not if one of the earlier ones has been discarded."""
    with suppress(GitRefused):
        given = lines([*earlier.difference(commits), *(f"^{name}" for name in commits)])
        return earlier.issubset(commits) or not git.text("rev-list", "--objects", "-1", "--stdin", given=given)
    return False


def without(git: Plumbing, names: set[str], object_folders: list[Path], drafts: Path) -> LeftOut:
    """The replacement is kept among the layers for as long as the packs and the names stay the same."""
    indexes = sorted(index for folder in object_folders for index in folder.glob("pack/*.idx"))
    digest = hashlib.sha256(lines([*map(str, indexes), *sorted(names)])).hexdigest()
    kept = drafts / LAYERS / f"packs-{digest[:24]}"
    if not kept.exists():
        kept.parent.mkdir(0o700, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=kept.parent, prefix=".") as making:
            _repack(git, names, indexes, Path(making, "packs"))
            # Another draft of the same workspace may have been quicker.
            with suppress(OSError):
                Path(making, "packs").rename(kept)
    os.utime(kept)
    packs = read_json(kept / _REPLACED)
    return LeftOut({*packs, *(f"objects/{name[:2]}/{name[2:]}" for name in names)}, kept if packs else None)


def _of_type(git: Plumbing, kind: str, names: Iterable[str]) -> list[str]:
    printed = git.text("cat-file", "--buffer", "--batch-check=%(objecttype) %(objectname)", given=lines(names))
    return [row.removeprefix(f"{kind} ") for row in printed.split("\n") if row.startswith(f"{kind} ")]


def _listed(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except FileNotFoundError:
        return []  # Git has just packed what it held.


def _packed(git: Plumbing, index: Path) -> set[str]:
    with index.open("rb") as file:
        printed = git.run("show-index", f"--object-format={git.object_format}", given=file)
    return {row.split(" ")[1] for row in printed.decode().splitlines()}


def _repack(git: Plumbing, names: set[str], indexes: list[Path], folder: Path) -> None:
    (folder / "objects/pack").mkdir(parents=True)
    replaced, others = [], set()
    for index in indexes:
        packed = _packed(git, index)
        if not packed.isdisjoint(names):
            replaced.append(f"objects/pack/{index.stem}")
            others |= packed - names
    if others:
        # With no window, git copies the deltas that it has and looks for no new ones.
        options = ("--quiet", "--threads=1", "--window=0", "--delta-base-offset")
        git.run("pack-objects", *options, str(folder / "objects/pack/pack"), given=lines(sorted(others)))
    write_json(folder / _REPLACED, replaced)

"""Finds which of a draft's files may have changed, by comparing each one's inode and change time with the base's.

It reads no file's contents, follows no link, and does not look for source in the folders that tools fill.
"""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from agents.confine import large_caches
from agents.confine.draft.base import Base, Stamp, stamp_of
from agents.confine.draft.git_copy import GitFolder
from agents.confine.draft.store import Store, git_prefix
from agents.confine.draft.walking import Generated, Listing, folders_of, lies_in, tree_of, walk

MAX_COUNTED = 5000
MAX_PATH_LENGTH = 2048

UNREADABLE = "It cannot be read."
SPECIAL = "It is not a file, a folder or a link."
REPOSITORY = "It is a git folder. Commits there do not land, though the files beside it do."
NEW_SUBMODULE = (
    "The workspace has not checked out this submodule, so neither its files nor commits made in it land. "
    "`git submodule update --init` fetches it."
)
TOO_LONG = "Its path is too long."
# What a crash leaves of a write by `agents.confine.file_steps`.
_LEFTOVER = re.compile(r"\.seatwarden-[0-9a-f]{16}-\d+")


class Tracked(NamedTuple):
    """What one of the draft's indexes lists, by its paths in the workspace."""

    files: frozenset[str] = frozenset()
    folders: frozenset[str] = frozenset()
    # Files and folders that git takes for unchanged when they are absent, as those outside a sparse checkout are.
    skipped: frozenset[str] = frozenset()


@dataclass
class Scan:
    store: Store
    base: Base
    # The files and links that are not as they were copied.
    touched: dict[str, os.stat_result] = field(default_factory=dict)
    present: set[str] = field(default_factory=set)
    # Paths that cannot land, with the reason. Nothing below them counts as deleted.
    left: dict[str, str] = field(default_factory=dict)
    # How many files were written in each dependency or build folder.
    generated: dict[str, tuple[Generated, int]] = field(default_factory=dict)
    _indexes: dict[str, Tracked] = field(default_factory=dict)

    def is_tracked(self, path: str) -> bool:
        return path in self._index_for(path).files

    def is_skipped(self, path: str) -> bool:
        return lies_in(path, self._index_for(path).skipped)

    def _index_for(self, path: str) -> Tracked:
        if (tree := tree_of(path, self.store.origin.inner)) not in self._indexes:
            self._indexes[tree] = Tracked()
            with suppress(OSError):
                version = stamp_of(os.lstat(f"{self.store.git_folder(tree)}index"))
                large_caches.note_use(_tracked.cache_clear)
                self._indexes[tree] = _tracked(self.store.upper, tree, version)
        return self._indexes[tree]

    def run(self) -> "Scan":
        stamps = self.base.manifest.stamps
        source_folders = self.base.manifest.folders | folders_of(self.base.moved)
        for listing in walk(self.store.upper, unreadable=lambda path: self.left.setdefault(path, UNREADABLE)):
            if self._is_new_submodule(listing, source_folders):
                self.left[listing.prefix.rstrip("/")] = NEW_SUBMODULE
                listing.folders.clear()
                continue
            listing.folders[:] = [name for name in listing.folders if self._enters(listing, name, source_folders)]
            for entry in listing.others:
                path = listing.prefix + entry.name
                try:
                    status = entry.stat(follow_symlinks=False)
                except FileNotFoundError:
                    continue
                self.present.add(path)
                if stamps.get(path) != (status.st_ino, status.st_ctime_ns):
                    self._note(path, entry.name, status)
        return self

    def _note(self, path: str, name: str, status: os.stat_result) -> None:
        if stat.S_ISCHR(status.st_mode) or _LEFTOVER.fullmatch(name):
            # That is how an overlay marks a dependency folder as removed.
            self.present.remove(path)
        elif name.casefold() == ".git":
            tree = path.removesuffix(".git")
            if tree not in self.store.origin.inner or git_prefix(self.store.upper, tree) == f"{path}/":
                self.left[path] = REPOSITORY
        elif not (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
            self.left[path] = SPECIAL
        elif len(os.fsencode(path)) > MAX_PATH_LENGTH:
            self.left[path] = TOO_LONG
        else:
            self.touched[path] = status

    def _is_new_submodule(self, listing: Listing, source_folders: set[str]) -> bool:
        """As plain files in the workspace, its contents would keep git from checking it out there."""
        path = listing.prefix.rstrip("/")
        is_new = bool(path) and path not in source_folders
        return is_new and any(entry.name == ".git" for entry in listing.others) and self.is_tracked(path)

    def _enters(self, listing: Listing, name: str, source_folders: set[str]) -> bool:
        path = listing.prefix + name
        if name.casefold() == ".git":
            origin = self.store.origin
            is_known = name == ".git" and (listing.prefix in origin.inner if listing.prefix else origin.has_git)
            if not is_known and self._has_moved(listing.prefix):
                self.left[path] = REPOSITORY
            return False
        if path in source_folders or not (kind := listing.generated(name)) or self.tracks_within(path):
            return True
        if kind is not Generated.CACHE:
            made = self.store.origin.made_ns
            if count := sum(changed > made for changed in islice(_change_times(self.store.upper, path), MAX_COUNTED)):
                self.generated[path] = kind, count
        return False

    def tracks_within(self, folder: str) -> bool:
        return folder in self._index_for(folder).folders

    def _has_moved(self, tree: str) -> bool:
        """Whether a repository inside the draft has had a commit or a checkout, which its reflog records."""
        with suppress(OSError):
            return os.lstat(f"{self.store.upper}/{tree}.git/logs/HEAD").st_ctime_ns > self.store.origin.made_ns
        return False


def _change_times(root: Path, folder: str) -> Iterator[int]:
    with suppress(OSError):
        for listing in walk(root, folder):
            listing.folders[:] = [name for name in listing.folders if name != "__pycache__"]
            yield from (entry.stat(follow_symlinks=False).st_ctime_ns for entry in listing.others)


@lru_cache(maxsize=4)
def _tracked(upper: Path, tree: str, version: Stamp) -> Tracked:
    own = GitFolder.of(upper, tree, is_draft=True)
    if own is None:
        return Tracked()
    files = frozenset(tree + path for path in own.tracked)
    return Tracked(files, frozenset(folders_of(files)), frozenset(tree + path for path in own.skipped))

"""Finds which of a draft's files may have changed, by comparing each one's inode and change time with the base's.

It reads no file's contents, follows no link, and does not look for source in the folders that tools fill.
"""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path

from agents.confine.draft.base import Base, Stamp, stamp_of
from agents.confine.draft.git_copy import GitFolder
from agents.confine.draft.store import Store
from agents.confine.draft.walking import Generated, Listing, folders_of, walk

MAX_COUNTED = 5000
MAX_PATH_LENGTH = 2048

UNREADABLE = "It cannot be read."
SPECIAL = "It is not a file, a folder or a link."
REPOSITORY = "It is a git folder. Commits there do not land, though the files beside it do."
LARGE_FILES = "Git LFS objects do not land. Land the draft as it is, and `git add --renormalize .` makes them again."
LFS_OBJECTS = "lfs/objects"
TOO_LONG = "Its path is too long."
# What a crash leaves of a write by `agents.confine.file_steps`.
_LEFTOVER = re.compile(r"\.seatwarden-[0-9a-f]{16}-\d+")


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

    @cached_property
    def tracked(self) -> tuple[frozenset[str], frozenset[str]]:
        """The files that the draft's git tracks, and their folders."""
        with suppress(OSError):
            return _tracked(self.store.upper, stamp_of(os.lstat(self.store.upper / ".git/index")))
        return frozenset(), frozenset()

    def run(self) -> "Scan":
        stamps = self.base.manifest.stamps
        source_folders = self.base.manifest.folders | folders_of(self.base.moved)
        for listing in walk(self.store.upper, unreadable=lambda path: self.left.setdefault(path, UNREADABLE)):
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
            self.left[path] = REPOSITORY
        elif not (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
            self.left[path] = SPECIAL
        elif len(os.fsencode(path)) > MAX_PATH_LENGTH:
            self.left[path] = TOO_LONG
        else:
            self.touched[path] = status

    def _enters(self, listing: Listing, name: str, source_folders: set[str]) -> bool:
        path = listing.prefix + name
        if name.casefold() == ".git":
            if listing.prefix and self._has_moved(listing.prefix):
                self.left[path] = REPOSITORY
            elif name == ".git" and next(_change_times(self.store.upper, f"{path}/{LFS_OBJECTS}"), None):
                self.left[f"{path}/{LFS_OBJECTS}"] = LARGE_FILES
            return False
        if path in source_folders or not (kind := listing.generated(name)) or path in self.tracked[1]:
            return True
        if kind is not Generated.CACHE:
            made = self.store.origin.made_ns
            if count := sum(changed > made for changed in islice(_change_times(self.store.upper, path), MAX_COUNTED)):
                self.generated[path] = kind, count
        return False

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


@lru_cache(maxsize=2)
def _tracked(upper: Path, version: Stamp) -> tuple[frozenset[str], frozenset[str]]:
    own = GitFolder.of(upper, is_draft=True)
    files = frozenset(own.tracked if own else ())
    return files, frozenset(folders_of(files))

"""Checks that a change set's paths still lead to the very files and folders that the command saw.

An overlay is no snapshot, and a file keeps its times when a folder above it is moved. So the workspace's folders are
listed before the command starts, and the inodes on each changed path are recorded once it has ended.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

from agents.confine.journal import Change
from agents.confine.rehearsal.folders import Listings


@dataclass(frozen=True)
class Census:
    """A workspace's folders as they were before a command. The workspace itself has the path ""."""

    workspace: Path
    started: int
    listings: Listings

    def swapped(self, changes: Iterable[Change]) -> str:
        """A changed path that came, went, or had a folder above it exchanged while the command ran, or ""."""
        names_in, inode_of, moved = cache(self._names), cache(self._inode), cache(self._moved)
        for change in _outside_git(changes, self.workspace):
            steps = list(_steps(change.path))
            exists = change.before is not None
            for folder, path in pairwise(steps):
                if (exists or inode_of(folder) is not None) and moved(folder):
                    return change.path
                if (names := names_in(folder)) is not None:
                    existed = path.rpartition("/")[2] in names
                    if (exists and not existed) or (existed and not exists and path == change.path):
                        return change.path
        return ""

    def _names(self, folder: str) -> set[str] | None:
        listing = self.listings.get(folder and f"{folder}/")
        return set(listing.names) if listing and listing.joined_names is not None else None

    def _inode(self, folder: str) -> int | None:
        listing = self.listings.get(folder and f"{folder}/")
        return listing.inode if listing else None

    def _moved(self, folder: str) -> bool:
        try:
            status, parent = os.lstat(self.workspace / folder), os.lstat((self.workspace / folder).parent)
        except OSError:
            return self._inode(folder) is not None
        if self._inode(folder) not in (None, status.st_ino):
            return True
        # This finds an unlisted folder, and one that was moved away and back. A rename changes the folder's status and
        # its parent's entries, whereas a change of its own entries sets both of its times alike.
        return min(status.st_ctime_ns, parent.st_mtime_ns) > self.started and status.st_ctime_ns != status.st_mtime_ns


def inodes_on(changes: Iterable[Change], workspace: Path) -> dict[str, int]:
    """The inode of each changed path that exists, and of each folder above one."""
    passed = {path for change in _outside_git(changes, workspace) for path in _steps(change.path)}
    return {path: inode for path in sorted(passed) if (inode := _inode(workspace, path)) is not None}


def replaced(inodes: Mapping[str, int], workspace: Path) -> str:
    """A path that now leads to another inode, or ""."""
    return next((path or "." for path, inode in inodes.items() if _inode(workspace, path) != inode), "")


def _outside_git(changes: Iterable[Change], workspace: Path) -> Iterator[Change]:
    """Git replaces its own files and folders all the time, without any change of meaning."""
    return (change for change in changes if change.root == workspace and "/.git/" not in f"/{change.path}")


def _steps(path: str) -> Iterator[str]:
    """The workspace, each folder on the way, and the path itself."""
    names = path.split("/")
    return ("/".join(names[:length]) for length in range(len(names) + 1))


def _inode(workspace: Path, path: str) -> int | None:
    try:
        return os.lstat(f"{workspace}/{path}").st_ino
    except OSError:
        return None

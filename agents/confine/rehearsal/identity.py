"""Checks that a change set's paths still lead to the very files and folders that the command saw.

An overlay is no snapshot, and a file keeps its times when a folder above it is moved. So the workspace's folders are
listed before the command starts, and the inodes on each changed path are recorded once it has ended.
"""

import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from agents.confine.journal import Change
from agents.policy import tool_folders

UNLISTED = tool_folders.DEPENDENCY_FOLDERS | {".git"}
MAX_FOLDERS_REMEMBERED = 50_000
# A second change within one tick of the file system's clock leaves a folder's time as it was.
SETTLED_SECONDS = 3


class Listing(NamedTuple):
    # Joined by slashes, which takes far less memory than a set.
    names: str
    folders: tuple[str, ...]


@dataclass(frozen=True)
class Census:
    """A workspace's folders as they were before a command. The workspace itself has the path ""."""

    workspace: Path
    started: int
    inodes: Mapping[str, int]
    listings: Mapping[str, Listing]

    @classmethod
    def take(cls, workspace: Path, started: int) -> "Census":
        inodes, listings, unvisited = {}, {}, [""]
        settled = time.time() - SETTLED_SECONDS
        while unvisited:
            path = unvisited.pop()
            folder = f"{workspace}/{path}"
            with suppress(OSError):
                status = os.lstat(folder)
                inodes[path] = status.st_ino
                if path.rpartition("/")[2].casefold() not in UNLISTED:
                    version = status.st_ino, status.st_ctime_ns
                    listings[path] = _remembered(folder, version) if status.st_ctime < settled else _list(folder)
                    unvisited += (f"{path}/{name}" if path else name for name in listings[path].folders)
        return cls(workspace, started, inodes, listings)

    def swapped(self, changes: Iterable[Change]) -> str:
        """A changed path that came, went, or had a folder above it exchanged while the command ran, or ""."""
        names_in = cache(lambda folder: set(self.listings[folder].names.split("/")))
        moved = cache(self._moved)
        for change in _outside_git(changes, self.workspace):
            steps = list(_steps(change.path))
            exists = change.before is not None
            for folder, path in pairwise(steps):
                if (exists or folder in self.inodes) and moved(folder):
                    return change.path
                if folder in self.listings:
                    existed = path.rpartition("/")[2] in names_in(folder)
                    if (exists and not existed) or (existed and not exists and path == change.path):
                        return change.path
        return ""

    def _moved(self, folder: str) -> bool:
        try:
            status, parent = os.lstat(self.workspace / folder), os.lstat((self.workspace / folder).parent)
        except OSError:
            return folder in self.inodes
        if status.st_ino != self.inodes.get(folder, status.st_ino):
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


def _list(folder: str) -> Listing:
    with os.scandir(folder) as listing:
        entries = {entry.name: entry.is_dir(follow_symlinks=False) for entry in listing}
    return Listing("/".join(entries), tuple(name for name, is_folder in entries.items() if is_folder))


@lru_cache(MAX_FOLDERS_REMEMBERED)
def _remembered(folder: str, version: object) -> Listing:
    return _list(folder)

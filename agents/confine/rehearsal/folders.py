"""What is in each folder of a workspace just before a command, leaving out dependency folders and `.git`.

Every folder's status is read each time, so nothing that has appeared is missed. Only a changed folder is listed again.
"""

import os
import threading
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from agents.confine.credentials.stamps import changed, stamp_of
from agents.policy import tool_folders

UNLISTED = tool_folders.DEPENDENCY_FOLDERS | {".git"}
MAX_WORKSPACES = 32
# Far longer than a tick of any file system's clock, since a name that is missed here would not be hidden.
SETTLED_SECONDS = 3


@dataclass(frozen=True, slots=True, eq=False)
class Listing:
    stamp: object
    inode: int | None
    # Joined by slashes, which takes far less memory than a set. None if the folder was not listed.
    joined_names: str | None = None
    folders: tuple[str, ...] = ()
    # Why it could not be listed.
    errno: int | None = None
    # What readers have worked out from it, which is so forgotten along with it.
    findings: dict[Any, Any] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        return self.joined_names.split("/") if self.joined_names else []


# By the path from the workspace, which ends in a slash. The workspace's own is empty.
Listings = Mapping[str, Listing]


def survey(workspace: Path, just_read: Mapping[str, object] | None = None) -> Listings:
    """The folders as they are now. Later changes do not alter the result.

    `just_read` has the stamps, by full path, of folders whose status need not be read a second time.
    """
    return _tree(workspace).refresh(just_read or {})


def list_folder(place: str, *, names: bool = True) -> Listing:
    inode = None
    try:
        status = os.lstat(place)
        inode, version = status.st_ino, stamp_of(status, SETTLED_SECONDS * 10**9)
        if not names:
            return Listing(version, inode)
        with os.scandir(place) as listing:
            entries = {entry.name: entry.is_dir(follow_symlinks=False) for entry in listing}
    except OSError as error:
        return Listing(object(), inode, errno=error.errno)
    return Listing(version, inode, "/".join(entries), tuple(name for name, is_folder in entries.items() if is_folder))


class _Tree:
    def __init__(self, workspace: Path) -> None:
        self._root = f"{workspace}/"
        self._lock = threading.Lock()
        self._listings = {"": Listing(object(), None)}
        self._stamps = {str(workspace): object()}

    def refresh(self, just_read: Mapping[str, object]) -> Listings:
        with self._lock:
            doubtful = {place: known for place, known in self._stamps.items() if just_read.get(place) != known}
            stale = deque(f"{place}/".removeprefix(self._root) for place in changed(doubtful))
            if stale:
                listings, stamps = dict(self._listings), dict(self._stamps)
                while stale:
                    stale += self._relist(stale.popleft(), listings, stamps)
                self._listings, self._stamps = listings, stamps
            return self._listings

    def _relist(self, prefix: str, listings: dict[str, Listing], stamps: dict[str, object]) -> Iterator[str]:
        """Yields the folders that are new in it. A folder always comes before those within it."""
        if (before := listings.get(prefix)) is None:
            return
        place = self._place(prefix)
        now = list_folder(place, names=not prefix or place.rpartition("/")[2].casefold() not in UNLISTED)
        listings[prefix], stamps[place] = now, now.stamp
        gone = [f"{prefix}{name}/" for name in set(before.folders).difference(now.folders)]
        while gone:
            folder = gone.pop()
            gone += (f"{folder}{name}/" for name in listings.pop(folder).folders)
            stamps.pop(self._place(folder), None)
        for inner in (f"{prefix}{name}/" for name in now.folders):
            if inner not in listings:
                listings[inner] = Listing(object(), None)
                yield inner

    def _place(self, prefix: str) -> str:
        return (self._root + prefix).removesuffix("/")


_tree = lru_cache(MAX_WORKSPACES)(_Tree)

"""Where a workspace's suspect files and repositories are. A folder is listed once, and again only when it changes."""

import os
import time
from collections import deque
from collections.abc import Iterable
from itertools import islice
from math import inf
from pathlib import Path
from typing import NamedTuple

from agents.confine.credentials.names import suspects_among
from agents.confine.credentials.stamps import changed, stamp
from agents.policy import tool_folders
from vault.settings_formats import GIT_CONFIG

UNSEARCHED = tool_folders.DEPENDENCY_FOLDERS | {".git"}
# How many of the shallowest folders are checked on every action.
MAX_WATCHED = 32
FRESH_SECONDS = 0.1


class Listing(NamedTuple):
    stamp: object
    # Paths from the workspace's root. A folder's ends in a slash, and the root's is empty.
    suspects: tuple[str, ...]
    folders: tuple[str, ...]
    is_repository: bool


class Survey:
    def __init__(self, workspace: Path) -> None:
        self._root = str(workspace)
        self._listings = {"": Listing(object(), (), (), is_repository=False)}
        self._watched = [""]
        # The listings' stamps again, by full path, in the form that is quickest to check.
        self._stamps = {self._root: object()}
        # When the last check of all folders began and ended.
        self._checked = -inf, -inf
        self.suspects: list[str] = []
        self.repositories: list[str] = []

    def check_all(self) -> None:
        began = time.monotonic()
        self._check(f"{place}/".removeprefix(f"{self._root}/") for place in changed(self._stamps))
        self._checked = began, time.monotonic()

    def stamps_since(self, moment: float) -> dict[str, object]:
        """The folders' stamps by full path, if all were read after that moment and only just now. Otherwise none."""
        began, ended = self._checked
        return dict(self._stamps) if began > moment and time.monotonic() - ended < FRESH_SECONDS else {}

    def check_near(self, path: str) -> None:
        """Check the shallowest folders, those that hold suspect files, and those on the way to a path."""
        above = [path[: at + 1] for at, character in enumerate(path) if character == "/"]
        self._check([*self._watched, *above])

    def _check(self, folders: Iterable[str]) -> None:
        stale = deque(each for each in dict.fromkeys(folders) if each in self._listings and self._is_stale(each))
        differs = False
        while stale:
            folder = stale.popleft()
            before, now = self._listings.get(folder), self._list(folder)
            self._listings[folder], self._stamps[self._place(folder)] = now, now.stamp
            differs = differs or before is None or before[1:] != now[1:]
            stale.extend(inner for inner in now.folders if inner not in self._listings or self._is_stale(inner))
        if differs:
            self._take_stock()

    def _is_stale(self, folder: str) -> bool:
        return self._listings[folder].stamp != stamp(self._place(folder))

    def _place(self, folder: str) -> str:
        return f"{self._root}/{folder}".removesuffix("/")

    def _list(self, folder: str) -> Listing:
        version = stamp(self._place(folder))
        try:
            with os.scandir(self._place(folder)) as listing:
                entries = {entry.name: entry.is_dir(follow_symlinks=False) for entry in listing}
        except OSError:
            entries = {}
        files = [name for name, is_folder in entries.items() if not is_folder]
        suspects = sorted(folder + name for name in suspects_among(folder, files))
        inner = (name for name, is_folder in entries.items() if is_folder and name.casefold() not in UNSEARCHED)
        return Listing(
            version,
            (*suspects, *([folder + GIT_CONFIG] if entries.get(".git") else ())),
            tuple(f"{folder}{name}/" for name in sorted(inner)),
            ".git" in entries,
        )

    def _take_stock(self) -> None:
        """Keep the folders that the root still leads to, the shallowest first."""
        reached, waiting = {}, deque([""])
        while waiting:
            folder = waiting.popleft()
            reached[folder] = self._listings[folder]
            waiting.extend(reached[folder].folders)
        self._listings = reached
        self._stamps = {self._place(folder): listing.stamp for folder, listing in reached.items()}
        self.suspects = [path for listing in reached.values() for path in listing.suspects]
        self.repositories = [folder for folder, listing in reached.items() if listing.is_repository]
        with_suspects = (folder for folder, listing in reached.items() if listing.suspects)
        self._watched = [*islice(reached, MAX_WATCHED), *islice(with_suspects, MAX_WATCHED)]

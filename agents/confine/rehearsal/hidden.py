"""Finds what a command must not see: credential files, and paths that a rule denies to `files.read`.

Credentials are not sought in dependency folders, where most files are. A rule holds there too, so each folder there is
read once and then only again when it has changed.
"""

import os
import re
import time
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from agents.confine import floor
from agents.policy import tool_folders

UNSEARCHED = tool_folders.DEPENDENCY_FOLDERS | {".git"}
FOLDERS_REMEMBERED = 50_000
# A second change within one tick of the file system's clock leaves a folder's time as it was.
SETTLED_SECONDS = 3

# The folder that a package manager fills, and the path within it. An npm package's name may have a scope.
_INSTALLED = re.compile(r"((?:.*?/)??(site-packages|node_modules))/((@[^/]+/[^/]+|[^/]+).*)", re.DOTALL)

Denied = Callable[[str], bool]


class Hidden(NamedTuple):
    path: str
    is_folder: bool
    by_rule: bool
    # The nearest working tree that holds it, as a prefix of its path.
    repository: str


class Place(NamedTuple):
    """A folder to look into."""

    prefix: str
    repository: str
    seeking_credentials: bool


@lru_cache(maxsize=256)
def for_commands(workspace: Path, denied: Denied | None) -> Denied | None:
    """The rules as they hold for commands. One for a name anywhere, such as `**/*token*`, spares installed packages.

    Their files are public, and no program runs without them. A rule that names their folder does hide them.
    """
    if denied is None:
        return None

    def is_denied(path: str) -> bool:
        if not denied(path):
            return False
        if not (installed := _INSTALLED.fullmatch(path)):
            return True
        store, kind, inside, package = installed.groups()
        is_package = (
            kind == "site-packages"
            or package in (".bin", ".pnpm")
            or package.startswith("@")
            or os.path.isfile(workspace / store / package / "package.json")
        )
        return not (is_package and denied(f"_/{inside}") and not denied(f"{store}/_"))

    return is_denied


def find_hidden(workspace: Path, denied: Denied | None) -> Iterator[Hidden]:
    root, unvisited = str(workspace), [Place("", "", seeking_credentials=True)]
    while unvisited:
        place = unvisited.pop()
        try:
            hidden, inner = (_sift if place.seeking_credentials else _sift_if_changed)(root, place, denied)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except PermissionError:
            # What is in it is unknown, and the command might open it by changing its mode.
            hidden, inner = [Hidden(place.prefix.rstrip("/"), True, True, place.repository)], []
        yield from hidden
        unvisited += inner


def _sift(root: str, place: Place, denied: Denied | None) -> tuple[list[Hidden], list[Place]]:
    prefix, repository, seeking = place
    with os.scandir(f"{root}/{prefix}") as listing:
        entries = {entry.name: entry.is_dir(follow_symlinks=False) for entry in listing}
    if ".git" in entries:
        repository = prefix
    hidden, inner = [], []
    for name, is_folder in entries.items():
        if denied and denied(prefix + name):
            hidden.append(Hidden(prefix + name, is_folder, True, repository))
        elif seeking and floor.is_credential_in(prefix, name, is_folder=is_folder):
            hidden.append(Hidden(prefix + name, is_folder, False, repository))
        elif is_folder:
            seeking_inside = seeking and name.casefold() not in UNSEARCHED
            if seeking_inside or denied:
                inner.append(Place(f"{prefix}{name}/", repository, seeking_inside))
    return hidden, inner


def _sift_if_changed(root: str, place: Place, denied: Denied | None) -> tuple[list[Hidden], list[Place]]:
    status = os.stat(f"{root}/{place.prefix}")
    if time.time() - status.st_ctime < SETTLED_SECONDS:
        return _sift(root, place, denied)
    return _sifted(root, place, denied, (status.st_ino, status.st_ctime_ns))


@lru_cache(FOLDERS_REMEMBERED)
def _sifted(root: str, place: Place, denied: Denied | None, version: object) -> tuple[list[Hidden], list[Place]]:
    return _sift(root, place, denied)

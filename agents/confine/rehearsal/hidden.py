"""Finds what a command must not see: credential files, and paths that a rule denies to `files.read`.

Credentials are not sought in dependency folders, where most files are. A rule holds there too. A folder's names are
judged once, and then only again when it has changed.
"""

import errno
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from agents.confine import floor
from agents.confine.credentials.stamps import Latest, stamp_of
from agents.confine.rehearsal import folders
from agents.confine.rehearsal.folders import UNLISTED, Listing, Listings

FOLDERS_REMEMBERED = 50_000
# One folder may be judged under the rules of several seats.
MAX_FINDINGS = 8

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


# What to hide in a folder, and the folders in it to look into.
Findings = tuple[tuple[Hidden, ...], tuple[Place, ...]]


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


_credentials: Latest[list[Hidden]] = Latest(folders.MAX_WORKSPACES)


def find_hidden(workspace: Path, listings: Listings, denied: Denied | None) -> Iterable[Hidden]:
    if denied:
        # A rule also leads into dependency folders, which the listings leave out.
        return _walk(workspace, listings, denied)
    return _credentials.get(workspace, listings, lambda: list(_walk(workspace, listings, None)))


def _walk(workspace: Path, listings: Listings, denied: Denied | None) -> Iterator[Hidden]:
    root, unvisited = str(workspace), [Place("", "", seeking_credentials=True)]
    while unvisited:
        place = unvisited.pop()
        if place.seeking_credentials:
            listing = listings[place.prefix]
            if (found := listing.findings.get((place, denied))) is None:
                if len(listing.findings) >= MAX_FINDINGS:
                    listing.findings.clear()
                found = listing.findings[place, denied] = _sift(listing, place, denied)
        else:
            found = _sift_dependencies(f"{root}/{place.prefix}", place, denied)
        if found[0]:
            yield from found[0]
        unvisited += found[1]


def _sift(listing: Listing, place: Place, denied: Denied | None) -> Findings:
    prefix, repository, seeking = place
    if listing.errno in (errno.EACCES, errno.EPERM):
        # What is in it is unknown, and the command might open it by changing its mode.
        return (Hidden(prefix.rstrip("/"), True, True, repository),), ()
    if listing.errno and listing.errno not in (errno.ENOENT, errno.ENOTDIR):
        raise OSError(listing.errno, os.strerror(listing.errno))
    names, inner_folders = listing.names, set(listing.folders)
    if ".git" in names:
        repository = prefix
    hidden, inner = [], []
    for name in names:
        is_folder = name in inner_folders
        if denied and denied(prefix + name):
            hidden.append(Hidden(prefix + name, is_folder, True, repository))
        elif seeking and floor.is_credential_in(prefix, name, is_folder=is_folder):
            hidden.append(Hidden(prefix + name, is_folder, False, repository))
        elif is_folder:
            seeking_inside = seeking and name.casefold() not in UNLISTED
            if seeking_inside or denied:
                inner.append(Place(f"{prefix}{name}/", repository, seeking_inside))
    return tuple(hidden), tuple(inner)


def _sift_dependencies(folder: str, place: Place, denied: Denied | None) -> Findings:
    with suppress(OSError):
        if isinstance(version := stamp_of(os.stat(folder), folders.SETTLED_SECONDS * 10**9), tuple):
            return _sifted(folder, place, denied, version)
    return _sift(folders.list_folder(folder), place, denied)


@lru_cache(FOLDERS_REMEMBERED)
def _sifted(folder: str, place: Place, denied: Denied | None, version: object) -> Findings:
    return _sift(folders.list_folder(folder), place, denied)

"""Walks a folder tree that someone else may be changing, and tells source from the folders that tools fill.

Each folder is opened relative to its parent and never through a link, so the walk cannot leave the tree.
"""

import os
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from agents.confine import paths
from agents.policy import tool_folders

MAX_DEPTH = 100

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_CACHES = frozenset({"__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache"})
# A folder called `build` or `coverage` is output beside one of these. Anywhere else it may well be source.
_PROJECT_FILES = frozenset(
    {
        *("package.json", "pyproject.toml", "setup.py", "Cargo.toml", "go.mod", "pom.xml", "build.gradle"),
        *("build.gradle.kts", "composer.json", "Gemfile", "Makefile", "CMakeLists.txt"),
    }
)


class Generated(StrEnum):
    DEPENDENCIES = "dependencies"
    BUILD = "build"
    CACHE = "cache"


@dataclass
class Listing:
    """One open folder. The walk goes on into those that are still in `folders` when it resumes."""

    # Its path with a slash at the end, or "" for the root.
    prefix: str
    descriptor: int
    folders: list[str]
    others: list[os.DirEntry[str]]

    def holds(self, name: str) -> bool:
        return name in self.folders or any(entry.name == name for entry in self.others)

    def generated(self, name: str) -> Generated | None:
        """What fills the folder of this name, unless git tracks something in it."""
        folded = name.casefold()
        if folded in _CACHES:
            return Generated.CACHE
        if folded in tool_folders.DEPENDENCY_FOLDERS or self._is_virtual_environment(name):
            return Generated.DEPENDENCIES
        if folded not in tool_folders.SKIPPED_FOLDERS:
            return None
        is_output = not self.prefix or name[0] == "." or any(entry.name in _PROJECT_FILES for entry in self.others)
        return Generated.BUILD if is_output else None

    def _is_virtual_environment(self, name: str) -> bool:
        return "env" in name.casefold() and os.access(
            f"{name}/pyvenv.cfg", os.F_OK, dir_fd=self.descriptor, follow_symlinks=False
        )


def walk(root: Path, top: str = ".", unreadable: Callable[[str], object] = id) -> Generator[Listing, None, None]:
    """Each folder from `top` down, outer ones first. `unreadable` is told of those that cannot be listed."""
    yield from _walk(paths.open_folder(root, top), "" if top == "." else f"{top}/", unreadable)


def _walk(descriptor: int, prefix: str, unreadable: Callable[[str], object]) -> Iterator[Listing]:
    try:
        listing = Listing(prefix, descriptor, [], [])
        with os.scandir(descriptor) as found:
            for entry in found:
                if entry.is_dir(follow_symlinks=False):
                    listing.folders.append(entry.name)
                else:
                    listing.others.append(entry)
        yield listing
        for name in listing.folders:
            if prefix.count("/") >= MAX_DEPTH or not os.access(name, os.R_OK | os.X_OK, dir_fd=descriptor):
                unreadable(prefix + name)
                continue
            try:
                inner = os.open(name, _FOLDER, dir_fd=descriptor)
            except (FileNotFoundError, NotADirectoryError):
                continue
            yield from _walk(inner, f"{prefix}{name}/", unreadable)
    finally:
        os.close(descriptor)


def named(root: Path, prefix: str, names: Collection[str]) -> Iterator[tuple[Listing, os.DirEntry[str]]]:
    """Those entries of one folder that are still there and are no folders. It may be gone, or closed to reading."""
    with ExitStack() as held:
        try:
            listing = next(held.enter_context(closing(walk(root, prefix.rstrip("/") or "."))))
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return
        yield from ((listing, entry) for entry in listing.others if entry.name in names)


def parents(path: str) -> Iterator[str]:
    """The folders above a path, the nearest first."""
    while path := path.rpartition("/")[0]:
        yield path


def folders_of(files: Iterable[str]) -> set[str]:
    nearest = {path.rpartition("/")[0] for path in files} - {""}
    return nearest.union(*map(parents, nearest))


def tree_of(path: str, trees: Collection[str]) -> str:
    """The innermost of these prefixes that the path has, or ""."""
    return next((f"{folder}/" for folder in parents(path) if f"{folder}/" in trees), "") if trees else ""


def lies_in(path: str, places: Collection[str]) -> bool:
    return path in places or any(folder in places for folder in parents(path))

"""Inspects and reads a draft's files within limits, since a file of any size costs the agent nothing to make."""

import os
from contextlib import suppress
from pathlib import Path

from agents.confine import entries
from agents.confine.entries import Entry, Type
from agents.confine.projection import Blocked, Projection

MAX_HASHED_BYTES = 4 << 30
MAX_GIT_FILES_BYTES = 256 << 20


def inspect(root: Path, path: str) -> Entry | None:
    """A file that is too large to hash counts as a special one, which no change replaces."""
    return Entry(Type.SPECIAL) if _size(root, path) > MAX_HASHED_BYTES else entries.inspect(root, path)


class BoundedFiles(Projection):
    """For reading the files of a draft's git folder. All reads share one allowance."""

    def __init__(self) -> None:
        super().__init__()
        self._room = MAX_GIT_FILES_BYTES

    def inspect(self, root: Path, path: str) -> Entry | None:
        self._charge(root, path)
        return super().inspect(root, path)

    def read(self, root: Path, path: str) -> bytes | None:
        self._charge(root, path)
        return super().read(root, path)

    def _charge(self, root: Path, path: str) -> None:
        self._room -= _size(root, path)
        if self._room < 0:
            raise Blocked(path, "is too large to be one of git's own files")


def _size(root: Path, path: str) -> int:
    with suppress(OSError):
        return os.lstat(f"{root}/{path}").st_size
    return 0

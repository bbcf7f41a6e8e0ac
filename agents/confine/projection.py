"""The files as they would be after some changes that have not been made yet.

Several change sets can so be checked, each against what the one before it leaves, before any of them touches the disk.
"""

import errno
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from agents.confine import entries, paths
from agents.confine.entries import Entry
from agents.confine.journal import Change, Stored

MAX_READ_BYTES = 1 << 29


class Stale(OSError):
    """Something is not as a change expects."""

    def __init__(self, subject: str, fault: str = "has changed") -> None:
        super().__init__(errno.ESTALE, f"{paths.printable(subject)} {fault}")
        self.subject = subject


class StaleRepository(Stale):
    """A ref, the index or the state of a repository is not as a change expects."""


class Blocked(Stale):
    """A change would do damage, or cannot be checked, though its own paths may be as it expects."""

    def __init__(self, subject: str, fault: str, advice: str = "") -> None:
        super().__init__(subject, fault)
        self.advice = advice


class Projection:
    """With no changes added it shows the disk as it is."""

    def __init__(self, base: "Projection | None" = None) -> None:
        self._base = base
        # By absolute path, since one file can be reached from two roots.
        self._changes: dict[str, Change] = {}
        self._names: defaultdict[str, set[str]] = defaultdict(set)

    def add(self, changes: Iterable[Change]) -> None:
        for change in changes:
            key = _key(change.root, change.path)
            folder, _, name = key.rpartition("/")
            self._changes[key] = change
            self._names[folder].add(name)

    def after(self, changes: Iterable[Change]) -> "Projection":
        later = Projection(self)
        later.add(changes)
        return later

    def inspect(self, root: Path, path: str) -> Entry | None:
        change = self._change(_key(root, path))
        return change.after if change else entries.inspect(root, path)

    def names(self, root: Path, folder: str) -> set[str]:
        """What is in the folder, which is nothing if there is no such folder."""
        found: set[str] = set()
        if self._base:
            found = self._base.names(root, folder)
        else:
            with suppress(FileNotFoundError, NotADirectoryError):
                found = {child.rpartition("/")[2] for child in entries.children(root, folder)}
        key = _key(root, folder)
        changed = self._names.get(key, set())
        return (found - changed) | {name for name in changed if self._changes[f"{key}/{name}"].after}

    def read(self, root: Path, path: str) -> bytes | None:
        """A file's bytes, or None if no regular file is there."""
        if change := self._change(_key(root, path)):
            if not change.after or change.after.type is not entries.Type.FILE:
                return None
            blocks = change.new_blocks()
        else:
            blocks = Stored(root, path).blocks(MAX_READ_BYTES + 1)
        content = bytearray()
        try:
            for block in blocks:
                content += block
                if len(content) > MAX_READ_BYTES:
                    raise Blocked(path, "is too large to be one of git's own files")
        except OSError as error:
            if not change and error.errno in (errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.EINVAL):
                return None
            raise
        return bytes(content)

    def _change(self, key: str) -> Change | None:
        return self._changes.get(key) or (self._base._change(key) if self._base else None)


def _key(root: Path, path: str) -> str:
    return str(root) if path == "." else f"{root}/{path}"

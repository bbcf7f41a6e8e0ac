"""Reads an overlay file system's upper layer as a list of changes, one for each path.

All of the command's processes must have exited before this runs.
"""

import errno
import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from agents.confine import entries
from agents.confine.entries import Entry, Type, is_folder
from agents.confine.journal import Change, Stored
from agents.confine.sandbox.stage import OPAQUE
from agents.confine.sandbox.watchdog import Limits

DEEPEST = 200


@dataclass(frozen=True)
class LayerChanges:
    # Paths that were only copied up are here too, with `before` equal to `after`.
    changes: list[Change]
    # FIFOs and sockets, which are neither made nor removed.
    skipped: list[str]


class TooLarge(Exception):
    """The layer holds more than a command may write."""


def read_layer(upper: Path, root: Path, limits: Limits) -> LayerChanges:
    """Also opens all of the layer to its owner, so that it can be applied and removed."""
    changes = []
    skipped = []
    size = files = 0
    upper.chmod(0o700)
    unvisited = [("", False, True)]
    while unvisited:
        # A folder is `replaced` when nothing of the real one shows through it.
        prefix, replaced, is_real = unvisited.pop()
        if prefix.count("/") > DEEPEST:
            raise OSError(errno.ENAMETOOLONG, f"folders nest more than {DEEPEST} deep")
        with entries.opened(upper, prefix.removesuffix("/") or ".") as folder:
            for name in os.listdir(folder):
                path = prefix + name
                # By its whole path, so that one too long for the later steps fails here.
                status = os.lstat(f"{upper}/{path}")
                size, files = size + status.st_size, files + 1
                if not limits.holds(size, files):
                    raise TooLarge
                before, after = entries.inspect(root, path) if is_real else None, _entry(folder, name, status)
                if stat.S_ISFIFO(status.st_mode) or stat.S_ISSOCK(status.st_mode):
                    skipped.append(path)
                if before or after:
                    changes.append(Change(root, path, before, after, Stored(upper, path)))
                replaces = replaced or not is_folder(after) or OPAQUE in os.listxattr(upper / path)
                if is_folder(after):
                    unvisited.append((f"{path}/", replaces, is_folder(before)))
                if is_folder(before) and replaces:
                    kept = {f"{path}/{child}" for child in os.listdir(upper / path)} if is_folder(after) else set()
                    changes += _removals(root, set(entries.children(root, path)) - kept)
    staying = [change.path for change in changes if change.before and change.before.type is Type.SPECIAL]
    return LayerChanges(_sparing(changes, staying), sorted({*skipped, *staying}))


def _entry(folder: int, name: str, status: os.stat_result) -> Entry | None:
    if stat.S_ISDIR(status.st_mode):
        os.chmod(name, 0o700, dir_fd=folder)
    elif stat.S_ISREG(status.st_mode) and not status.st_mode & stat.S_IRUSR:
        os.chmod(name, status.st_mode & entries.PERMISSIONS | stat.S_IRUSR, dir_fd=folder)
    entry = entries.inspect_in(folder, name, status)
    return None if entry.type is Type.SPECIAL else entry


def _removals(root: Path, tops: set[str]) -> Iterator[Change]:
    unvisited = list(tops)
    while unvisited:
        path = unvisited.pop()
        if before := entries.inspect(root, path):
            yield Change(root, path, before, None)
        if is_folder(before):
            unvisited += entries.children(root, path)


def _sparing(changes: list[Change], staying: list[str]) -> list[Change]:
    """The changes that leave these paths, and so the folders around them, where they are."""
    if not staying:
        return changes
    around = {str(parent) for path in staying for parent in PurePosixPath(path).parents}
    within = tuple(f"{path}/" for path in staying)
    return [
        change
        for change in changes
        if not f"{change.path}/".startswith(within) and (change.path not in around or is_folder(change.after))
    ]

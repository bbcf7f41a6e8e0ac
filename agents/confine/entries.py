"""Inspects the file, folder or link at one path, and provides the atomic operations that change it.

No operation follows a symbolic link.
"""

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from agents.confine import paths
from vault import disk

# Setuid, setgid and sticky bits are never carried over.
PERMISSIONS = 0o777
BLOCK = 1 << 16


class Type(StrEnum):
    FILE = "file"
    FOLDER = "folder"
    LINK = "link"
    SPECIAL = "special"  # a FIFO, socket or device, which no change may make or remove


@dataclass(frozen=True)
class Entry:
    type: Type
    mode: int = 0
    content: str = ""  # a file's SHA-256, or a link's target
    size: int = field(default=0, compare=False)
    # A file is written with this modification time, or with the present if there is none.
    mtime_ns: int | None = field(default=None, compare=False)


def file(data: bytes, mode: int) -> Entry:
    return Entry(Type.FILE, mode, hashlib.sha256(data).hexdigest(), len(data))


def is_folder(entry: Entry | None) -> bool:
    return entry is not None and entry.type is Type.FOLDER


def audit_row(path: str, kind: str, entry: Entry | None) -> dict[str, Any]:
    """What the audit keeps of a change to one path: a file's size and hash, and never its contents."""
    row: dict[str, Any] = {"path": path, "kind": kind}
    return row | {"size": entry.size, "sha256": entry.content} if entry and entry.type is Type.FILE else row


def inspect(root: Path, path: str) -> Entry | None:
    """What is at the path now. Nothing is at a path that leads through a file or a link."""
    parent, name = paths.split(path)
    if _is_absent(f"{root}/{path}"):
        return None
    try:
        with opened(root, parent) as folder:
            return inspect_in(folder, name, os.stat(name, dir_fd=folder, follow_symlinks=False))
    except (FileNotFoundError, NotADirectoryError):
        return None


def inspect_in(folder: int, name: str, status: os.stat_result) -> Entry:
    """`inspect`, for a name in an open folder whose status has just been read."""
    if stat.S_ISLNK(status.st_mode):
        return Entry(Type.LINK, content=os.readlink(name, dir_fd=folder))
    mode = status.st_mode & PERMISSIONS
    if stat.S_ISDIR(status.st_mode):
        return Entry(Type.FOLDER, mode)
    if not stat.S_ISREG(status.st_mode):
        return Entry(Type.SPECIAL)
    descriptor = paths.open_in(folder, name)
    try:
        return Entry(Type.FILE, mode, digest(descriptor), status.st_size, status.st_mtime_ns)
    finally:
        os.close(descriptor)


def _is_absent(path: str) -> bool:
    """Where nothing is found by following links, nothing is found without. This spares a new file the careful walk."""
    try:
        os.lstat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False


def digest(descriptor: int) -> str:
    # `hashlib.file_digest` clears a large buffer for each file, which takes longer than hashing a small one.
    found = hashlib.sha256()
    while block := os.read(descriptor, BLOCK):
        found.update(block)
    return found.hexdigest()


def children(root: Path, path: str) -> list[str]:
    with opened(root, path) as folder:
        return [f"{path}/{name}" for name in os.listdir(folder)]


def write_file(root: Path, path: str, entry: Entry, blocks: Iterable[bytes]) -> bool:
    """Write a new file, and say whether its bytes were those that the entry promises.

    If so it gets the entry's mode and time, but stays readable for `sync_file`. Otherwise it stays private.
    """
    digest = hashlib.sha256()
    with _parent(root, path) as (folder, name):
        descriptor = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)
    try:
        for block in blocks:
            digest.update(block)
            while block:
                block = block[os.write(descriptor, block) :]
        if is_promised := digest.hexdigest() == entry.content:
            os.fchmod(descriptor, entry.mode & PERMISSIONS | stat.S_IRUSR)
            if entry.mtime_ns is not None:
                os.utime(descriptor, ns=(entry.mtime_ns, entry.mtime_ns))
    finally:
        os.close(descriptor)
    return is_promised


def sync_file(root: Path, path: str, mode: int | None = None) -> None:
    """With a mode, the file gets that first."""
    descriptor = paths.open_file(root, path)
    try:
        if mode is not None:
            os.fchmod(descriptor, mode & PERMISSIONS)
        disk.sync(descriptor)
    finally:
        os.close(descriptor)


def write_link(root: Path, path: str, target: str) -> None:
    with _parent(root, path) as (folder, name):
        os.symlink(target, name, dir_fd=folder)


def replace(root: Path, path: str, sibling: str) -> None:
    """Put the entry named `sibling` in the place of the path, with the owner of what it replaces if that is allowed."""
    with _parent(root, path) as (folder, name):
        with suppress(FileNotFoundError, PermissionError):
            old = os.stat(name, dir_fd=folder, follow_symlinks=False)
            os.chown(sibling, old.st_uid, old.st_gid, dir_fd=folder, follow_symlinks=False)
        os.replace(sibling, name, src_dir_fd=folder, dst_dir_fd=folder)


def make_folder(root: Path, path: str) -> None:
    with _parent(root, path) as (folder, name):
        os.mkdir(name, 0o700, dir_fd=folder)


def set_folder_mode(root: Path, path: str, mode: int) -> None:
    with opened(root, path) as folder:
        # A shared project folder hands its group down through the setgid bit, so an inherited one stays.
        os.fchmod(folder, mode & PERMISSIONS | os.fstat(folder).st_mode & stat.S_ISGID)


def remove(root: Path, path: str) -> None:
    """Remove a file, a link or an empty folder, if it is there."""
    with suppress(FileNotFoundError, NotADirectoryError), _parent(root, path) as (folder, name):
        if stat.S_ISDIR(os.stat(name, dir_fd=folder, follow_symlinks=False).st_mode):
            os.rmdir(name, dir_fd=folder)
        else:
            os.unlink(name, dir_fd=folder)


def sync_folder(root: Path, path: str) -> None:
    with suppress(FileNotFoundError, NotADirectoryError), opened(root, path) as folder:
        disk.sync(folder)


@contextmanager
def opened(root: Path, path: str) -> Iterator[int]:
    folder = paths.open_folder(root, path)
    try:
        yield folder
    finally:
        os.close(folder)


@contextmanager
def _parent(root: Path, path: str) -> Iterator[tuple[int, str]]:
    parent, name = paths.split(path)
    with opened(root, parent) as folder:
        yield folder, name

"""Keeps the contents of files, end to end in pack files, so that keeping many costs one write each and no new inode.

A pack is never changed once it is closed, so the drafts of one workspace share packs by hard link.
"""

import hashlib
import os
import secrets
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from agents.confine.entries import Entry, Type
from agents.confine.journal import BLOCK, Stored
from vault import disk

# Larger files are neither merged nor shown line by line, so their earlier versions are known only by their hash.
MAX_TEXT_BYTES = 8 << 20
FILE, EXECUTABLE, LINK = 0o100644, 0o100755, 0o120000
_HOLE = bytes(BLOCK)


class Version(NamedTuple):
    """What a file or a link was at one moment. As in git, all that counts of a file's mode is whether it executes."""

    mode: int
    # A file's SHA-256, or a link's target.
    content: str
    size: int = 0
    # Where a file's bytes are kept, if they are.
    pack: str = ""
    start: int = 0

    def entry(self, replacing: Entry | None = None) -> Entry:
        """The entry to write. A file keeps the permissions of the one that it replaces."""
        if self.mode == LINK:
            return Entry(Type.LINK, content=self.content)
        mode = replacing.mode if replacing and replacing.type is Type.FILE else 0o644
        if mode_of(mode) != self.mode:
            mode = mode | 0o100 | (mode & 0o044) >> 2 if self.mode == EXECUTABLE else mode & ~0o111
        return Entry(Type.FILE, mode, self.content, self.size)


class Pair(NamedTuple):
    """One path's change, where None is absence."""

    before: Version | None
    after: Version | None


def mode_of(permissions: int) -> int:
    return EXECUTABLE if permissions & 0o100 else FILE


def version_of(entry: Entry | None) -> Version | None:
    """None for anything but a file or a link."""
    if entry and entry.type is Type.FILE:
        return Version(mode_of(entry.mode), entry.content, entry.size)
    return Version(LINK, entry.content) if entry and entry.type is Type.LINK else None


def same(one: Version | None, other: Version | None) -> bool:
    return (one and one[:2]) == (other and other[:2])


def source_of(blobs: Path, version: Version) -> bytes | Stored:
    return Stored(blobs, version.pack, version.start) if version.pack else b""


def blocks(blobs: Path, version: Version) -> Iterator[bytes]:
    if version.pack:
        yield from Stored(blobs, version.pack, version.start).blocks(version.size)


def read(blobs: Path, version: Version | None) -> bytes | None:
    """A file's bytes: empty for a link or for no file, and None for one that is too large."""
    if version is None or version.mode == LINK:
        return b""
    if not version.pack or version.size > MAX_TEXT_BYTES:
        return None
    # No agent can reach the packs, so they need none of the care against links with which `Stored` opens a file.
    with open(f"{blobs}/{version.pack}", "rb") as pack:
        pack.seek(version.start)
        return pack.read(version.size)


def read_blocks(descriptor: int, size: int) -> Iterator[bytes]:
    """At most `size` bytes, so that a file that keeps growing comes to an end."""
    while size and (block := os.read(descriptor, min(size, BLOCK))):
        size -= len(block)
        yield block


def copy_blocks(source: int, target: int, size: int, seen: Callable[[bytes], object] = id) -> None:
    """A file with holes keeps them. `seen` is given each block."""
    with open(target, "wb", closefd=False) as file:
        for block in read_blocks(source, size):
            seen(block)
            if block == _HOLE:
                file.seek(len(block), os.SEEK_CUR)
            else:
                file.write(block)
        file.truncate()


class PackWriter:
    """A new pack, which exists only if something is added to it. Contents that are `known` are not added again."""

    def __init__(self, blobs: Path, known: Iterable[Version] = (), *, durable: bool = True) -> None:
        self._path, self._durable = blobs / secrets.token_hex(8), durable
        self._known = {version.content: version for version in known if version.pack}
        self._file: BinaryIO | None = None

    def __enter__(self) -> "PackWriter":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if self._file:
            with self._file as file:
                if failure:
                    self._path.unlink()
                elif self._durable:
                    file.flush()
                    disk.sync(file.fileno())

    def add(self, mode: int, data: bytes, earlier: Version | None = None) -> Version:
        """An `earlier` version is known too."""
        content = hashlib.sha256(data).hexdigest()
        if known := earlier if earlier and earlier.content == content else self._known.get(content):
            return known if known.mode == mode else known._replace(mode=mode)
        file = self._opened()
        self._known[content] = version = Version(mode, content, len(data), self._path.name, file.tell())
        file.write(data)
        return version

    def add_from(self, mode: int, descriptor: int, size: int) -> Version:
        if size <= MAX_TEXT_BYTES:
            return self.add(mode, b"".join(read_blocks(descriptor, size)))
        file, digest = self._opened(), hashlib.sha256()
        start = file.tell()
        for block in read_blocks(descriptor, size):
            digest.update(block)
            file.write(block)
        return Version(mode, digest.hexdigest(), file.tell() - start, self._path.name, start)

    def _opened(self) -> BinaryIO:
        self._file = self._file or self._path.open("xb", buffering=BLOCK)
        return self._file

"""Reads git's index, in versions 2 to 4 and also when it is split.

Two indexes with the same entries have the same digest, whatever file times and caches they hold. Rows are kept packed,
in blocks whose ends depend only on the paths. Versions of an index therefore share most blocks, and reading or
comparing them takes time for those that differ.
"""

import hashlib
import os
import re
import struct
import zlib
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from agents.confine import large_caches
from agents.confine.gitdb.reftable import varint

ASSUME_VALID, EXTENDED, STAGE = 0x8000, 0x4000, 0x3000
SKIP_WORKTREE, INTENT_TO_ADD = 0x4000, 0x2000
SUBMODULE = 0o160000
MAX_NAME_BYTES = 1 << 16
# In version 4 a few bytes can repeat a long name.
MAX_ALL_NAMES_BYTES = 1 << 28
USUAL_BLOCK_ROWS = 64
MAX_VERSIONS_KEPT = 4
# Searching a block for more than this takes longer than unpacking it.
MAX_SOUGHT = 32
# Journals hold digests of rows in this form.
_PACKED = b"%b\0%d %d %o %b"
_FLAGS = re.compile(rb"\0(?!0 0 )\d+ \d+ ")
_CACHED_TREE = re.compile(rb"[^\0]*\0(-?)\d+ \d+\n")
_RESOLVED = re.compile(rb"[^\0]*\0([0-7]+)\0([0-7]+)\0([0-7]+)\0")


class Row(NamedTuple):
    path: bytes
    flags: int
    extended: int
    mode: int
    blob: bytes


class Block(NamedTuple):
    packed: bytes
    last_path: bytes
    id_bytes: int

    def rows(self) -> list[Row]:
        found = re.findall(rb"(?s)([^\0]*)\0(\d+) (\d+) (\d+) (.{%d})" % self.id_bytes, self.packed)
        return [Row(path, int(flags), int(extended), int(mode, 8), blob) for path, flags, extended, mode, blob in found]


@dataclass(frozen=True)
class Index:
    blocks: tuple[Block, ...] = ()
    # Its extensions that name objects. Git's fsck requires those too.
    trees: bytes = b""
    resolved: bytes = b""
    id_bytes: int = 20

    def rows(self) -> Iterator[Row]:
        """Unpacked anew each time."""
        return _rows(self.blocks)

    def flagged(self) -> list[Row]:
        """The rows that have any flag, or belong to a conflict."""
        near = _rows(block for block in self.blocks if _FLAGS.search(block.packed))
        return [row for row in near if row.flags or row.extended]

    def digest(self) -> str:
        digest = hashlib.sha256()
        for block in self.blocks:
            digest.update(block.packed)
        return digest.hexdigest()

    def first_from(self, path: bytes) -> Row | None:
        """The row of this path, or else the next in git's order, which is that of the bytes."""
        at = bisect_left(self.blocks, path, key=lambda block: block.last_path)
        return next((row for row in _rows(self.blocks[at : at + 1]) if row.path >= path), None)

    def tracks(self, path: str) -> bool:
        wanted = os.fsencode(path)
        return any(row.path == wanted for row in self._rows_near([wanted]))

    def submodules(self) -> list[Row]:
        return [row for row in self._rows_near([b" %o " % SUBMODULE]) if row.mode == SUBMODULE]

    def rows_apart_from(self, other: "Index") -> set[Row]:
        """Every row that the other lacks, with its neighbours."""
        return set(_rows(set(self.blocks).difference(other.blocks)))

    def objects_beyond(self, other: "Index") -> set[str]:
        """The objects that it needs, and the other does not."""
        own = self._objects(self.rows_apart_from(other)) - other._objects(other.rows_apart_from(self))
        return {name.hex() for name in own.difference(_blobs(other._rows_near(own)))}

    def _objects(self, rows: Iterable[Row]) -> set[bytes]:
        return {*_blobs(rows), *_cached(self.trees, self.resolved, self.id_bytes)}

    def _rows_near(self, sought: Collection[bytes]) -> Iterator[Row]:
        """At least the rows that hold any of these bytes."""
        if len(sought) > MAX_SOUGHT:
            return _rows(self.blocks)
        return _rows(block for block in self.blocks if any(each in block.packed for each in sought))


def _rows(blocks: Iterable[Block]) -> Iterator[Row]:
    return (row for block in blocks for row in block.rows())


def _blobs(rows: Iterable[Row]) -> Iterator[bytes]:
    return (row.blob for row in rows if row.mode != SUBMODULE and not row.extended)


class _Stretch(NamedTuple):
    """A block, and the bytes of the file that it was read from."""

    stored: bytes
    length: int
    is_whole: bool
    block: Block


# All that the meaning of a stretch's bytes depends on: the version, the length of an id, and the path before it.
_Start = tuple[int, int, bytes]
_recent: deque[dict[_Start, _Stretch]] = deque(maxlen=MAX_VERSIONS_KEPT)


def parse(data: bytes, id_bytes: int, shared: Callable[[str], bytes | None]) -> Index | None:
    """None if it is no index. `shared` reads the file of a given name that lies beside it."""
    try:
        blocks, extensions = _read(data, id_bytes)
        link = extensions.get(b"link", b"")
        if any(link[:id_bytes]):
            base, _ = _read(shared(f"sharedindex.{link[:id_bytes].hex()}") or b"", id_bytes)
            large_caches.note_use(_merged.cache_clear)
            blocks = _merged(base, blocks, link[id_bytes:], id_bytes)
        return Index(blocks, extensions.get(b"TREE", b""), extensions.get(b"REUC", b""), id_bytes)
    except (ValueError, IndexError, struct.error):
        return None


def _read(data: bytes, id_bytes: int) -> tuple[tuple[Block, ...], dict[bytes, bytes]]:
    signature, version, count = struct.unpack_from(">4sII", data)
    if signature != b"DIRC" or version not in (2, 3, 4):
        raise ValueError("not an index")
    large_caches.note_use(_recent.clear)
    recent, stretches, blocks = list(_recent), {}, []
    at, path, room, has_news = 12, b"", MAX_ALL_NAMES_BYTES, False
    while count:
        start = version, id_bytes, path
        known = [each[start] for each in recent if start in each]
        fitting = (each for each in known if count == each.length or (each.is_whole and count > each.length))
        if not (stretch := next((each for each in fitting if data.startswith(each.stored, at)), None)):
            stretch, has_news = _read_stretch(data, at, start, count, room), True
            # Often only the files' times differ, and one copy of the rows is enough.
            stretch = next(
                (stretch._replace(block=each.block) for each in known if each.block == stretch.block), stretch
            )
        stretches[start] = stretch
        blocks.append(stretch.block)
        at, count, path = at + len(stretch.stored), count - stretch.length, stretch.block.last_path
        if (room := room - len(stretch.block.packed)) < 0:
            raise ValueError("the names are too long")
    if has_news:
        _recent.appendleft(stretches)
    extensions = {}
    while at < len(data) - id_bytes:
        name, size = struct.unpack_from(">4sI", data, at)
        extensions[name], at = data[at + 8 : at + 8 + size], at + 8 + size
    return tuple(blocks), extensions


def _read_stretch(data: bytes, first: int, start: _Start, most: int, room: int) -> _Stretch:
    version, id_bytes, path = start
    fixed = struct.Struct(f">24xI12x{id_bytes}sH")
    packed: list[bytes] = []
    at, is_whole = first, False
    while len(packed) < most and not is_whole:
        begun, extended, prefix = at, 0, b""
        mode, blob, flags = fixed.unpack_from(data, at)
        at += fixed.size
        if flags & EXTENDED:
            extended, at = int.from_bytes(data[at : at + 2]) & (SKIP_WORKTREE | INTENT_TO_ADD), at + 2
        if version == 4:
            dropped, at = varint(data, at)
            prefix = path[: max(0, len(path) - dropped)]
        end = data.index(b"\0", at)
        if len(path := prefix + data[at:end]) > MAX_NAME_BYTES or (room := room - len(path)) < 0:
            raise ValueError("a name is too long")
        at = end + 1 if version == 4 else begun + (end - begun + 8) // 8 * 8
        packed.append(_PACKED % (path, flags & (ASSUME_VALID | STAGE), extended, mode, blob))
        is_whole = _ends_block(path, flags)
    # The padding is part of what a later version is compared with, so it has to be there.
    if at > len(data):
        raise ValueError("it is cut short")
    return _Stretch(data[first:at], len(packed), is_whole, Block(b"".join(packed), path, id_bytes))


def _ends_block(path: bytes, flags: int) -> bool:
    """The stages of a path in conflict stay together. A split index has empty paths, whose checksum is 0."""
    return zlib.crc32(path) % USUAL_BLOCK_ROWS == 1 and not flags & STAGE


# A commit is looked at several times, before and after.
@lru_cache(maxsize=2)
def _merged(shared: tuple[Block, ...], split: tuple[Block, ...], bitmaps: bytes, id_bytes: int) -> tuple[Block, ...]:
    """A split index lists the shared rows that it deletes, those that it replaces, and then its new rows."""
    base, own = list(_rows(shared)), list(_rows(split))
    deleted, rest = _bitmap(bitmaps, len(base))
    replaced, _ = _bitmap(rest, len(base))
    for position, row in zip(sorted(replaced), own, strict=False):
        base[position] = row._replace(path=base[position].path)
    kept = [row for position, row in enumerate(base) if position not in deleted]
    rows = sorted([*kept, *own[len(replaced) :]], key=lambda row: (row.path, row.flags & STAGE))
    ends = [end for end, row in enumerate(rows, 1) if end == len(rows) or _ends_block(row.path, row.flags)]
    return tuple(
        Block(b"".join(_PACKED % row for row in rows[start:end]), rows[end - 1].path, id_bytes)
        for start, end in pairwise([0, *ends])
    )


def _bitmap(data: bytes, limit: int) -> tuple[set[int], bytes]:
    """The bits that are set in an EWAH bitmap, and what follows it."""
    if not data:
        return set(), b""
    (count,) = struct.unpack_from(">4xI", data)
    words = struct.unpack_from(f">{count}Q", data, 8)
    bits: set[int] = set()
    at = position = 0
    while at < count:
        run, literals = 64 * (words[at] >> 1 & 0xFFFFFFFF), words[at] >> 33
        if words[at] & 1:
            bits.update(range(position, min(position + run, limit)))
        position += run
        for word in words[at + 1 : at + 1 + literals]:
            bits.update(position + bit for bit in range(64) if word >> bit & 1)
            position += 64
        at += 1 + literals
    return bits, data[12 + 8 * count :]


def _cached(trees: bytes, resolved: bytes, id_bytes: int) -> Iterator[bytes]:
    at = 0
    while found := _CACHED_TREE.match(trees, at):
        at = found.end()
        if not found[1]:
            yield trees[at : (at := at + id_bytes)]
    at = 0
    while found := _RESOLVED.match(resolved, at):
        at = found.end()
        for mode in filter(None, (int(mode, 8) for mode in found.groups())):
            if mode != SUBMODULE:
                yield resolved[at : at + id_bytes]
            at += id_bytes

"""Reads git's index, in versions 2 to 4 and also when it is split.

Two indexes with the same entries have the same digest, whatever file times and caches they hold.
"""

import hashlib
import os
import re
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from agents.confine.gitdb.reftable import varint

ASSUME_VALID, EXTENDED, STAGE = 0x8000, 0x4000, 0x3000
SKIP_WORKTREE, INTENT_TO_ADD = 0x4000, 0x2000
SUBMODULE = 0o160000
MAX_NAME_BYTES = 1 << 16
# In version 4 a few bytes can repeat a long name.
MAX_ALL_NAMES_BYTES = 1 << 28
_CACHED_TREE = re.compile(rb"[^\0]*\0(-?)\d+ \d+\n")
_RESOLVED = re.compile(rb"[^\0]*\0([0-7]+)\0([0-7]+)\0([0-7]+)\0")


class Row(NamedTuple):
    path: bytes
    flags: int
    extended: int
    mode: int
    blob: bytes


@dataclass(frozen=True)
class Index:
    rows: list[Row]
    # The objects that its extensions name. Git's fsck requires these too.
    cached: list[bytes]

    def digest(self) -> str:
        digest = hashlib.sha256()
        for row in self.rows:
            digest.update(b"%b\0%d %d %o %b" % row)
        return digest.hexdigest()

    def objects(self) -> set[str]:
        stored = (row.blob for row in self.rows if row.mode != SUBMODULE and not row.extended)
        return {name.hex() for name in (*stored, *self.cached)}

    def tracks(self, path: str) -> bool:
        wanted = os.fsencode(path)
        return any(row.path == wanted for row in self.rows)


def parse(data: bytes, id_bytes: int, shared: Callable[[str], bytes | None]) -> Index | None:
    """None if it is no index. `shared` reads the file of a given name that lies beside it."""
    try:
        rows, extensions = _read(data, id_bytes)
        link = extensions.get(b"link", b"")
        if any(link[:id_bytes]):
            base, _ = _read(shared(f"sharedindex.{link[:id_bytes].hex()}") or b"", id_bytes)
            rows = _merged(list(base), rows, link[id_bytes:])
        return Index(rows, list(_cached(extensions, id_bytes)))
    except (ValueError, IndexError, struct.error):
        return None


# A commit is looked at several times, before and after. Callers leave the result as it is.
@lru_cache(maxsize=2)
def _read(data: bytes, id_bytes: int) -> tuple[list[Row], dict[bytes, bytes]]:
    signature, version, count = struct.unpack_from(">4sII", data)
    if signature != b"DIRC" or version not in (2, 3, 4):
        raise ValueError("not an index")
    fixed = struct.Struct(f">24xI12x{id_bytes}sH")
    rows, at, path, room = [], 12, b"", MAX_ALL_NAMES_BYTES
    for _ in range(count):
        start, extended, prefix = at, 0, b""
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
        at = end + 1 if version == 4 else start + (end - start + 8) // 8 * 8
        rows.append(Row(path, flags & (ASSUME_VALID | STAGE), extended, mode, blob))
    extensions = {}
    while at < len(data) - id_bytes:
        name, size = struct.unpack_from(">4sI", data, at)
        extensions[name], at = data[at + 8 : at + 8 + size], at + 8 + size
    return rows, extensions


def _merged(base: list[Row], own: list[Row], bitmaps: bytes) -> list[Row]:
    """A split index lists the shared rows that it deletes, those that it replaces, and then its new rows."""
    deleted, rest = _bitmap(bitmaps, len(base))
    replaced, _ = _bitmap(rest, len(base))
    for position, row in zip(sorted(replaced), own, strict=False):
        base[position] = row._replace(path=base[position].path)
    kept = [row for position, row in enumerate(base) if position not in deleted]
    return sorted([*kept, *own[len(replaced) :]], key=lambda row: (row.path, row.flags & STAGE))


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


def _cached(extensions: dict[bytes, bytes], id_bytes: int) -> Iterator[bytes]:
    trees, at = extensions.get(b"TREE", b""), 0
    while found := _CACHED_TREE.match(trees, at):
        at = found.end()
        if not found[1]:
            yield trees[at : (at := at + id_bytes)]
    resolved, at = extensions.get(b"REUC", b""), 0
    while found := _RESOLVED.match(resolved, at):
        at = found.end()
        for mode in filter(None, (int(mode, 8) for mode in found.groups())):
            if mode != SUBMODULE:
                yield resolved[at : at + id_bytes]
            at += id_bytes

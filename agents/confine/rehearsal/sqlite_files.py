"""Reads a SQLite database and its write-ahead log as pages, to compare contents without opening the database.

The layout is that of https://www.sqlite.org/fileformat.html. A command may have written any bytes, so SQLite itself is
never given them, and whatever does not parse compares as different.
"""

import hashlib
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

MAGIC = b"SQLite format 3\0"
LOG_HEADER = struct.Struct(">8xI4x8s8x")  # page size, salts
FRAME_HEADER = struct.Struct(">II8s8x")  # page number, pages in the database if this frame commits, salts
PAGE_SIZES = {1 << power for power in range(9, 17)}


@dataclass(frozen=True)
class Commit:
    # A digest of each page that it writes, by number.
    pages: dict[int, bytes]
    # How many pages the database has afterwards.
    length: int


def commits(database: BinaryIO, log: BinaryIO) -> Iterator[Commit]:
    """The main file as one commit, then those of the log. Nothing, if the file is not a database."""
    header = database.read(18)
    # The largest size does not fit the field, and is written as 1.
    size = 1 << 16 if header[16:] == b"\0\1" else int.from_bytes(header[16:])
    if not header.startswith(MAGIC) or size not in PAGE_SIZES:
        return
    database.seek(0)
    pages = {number: _digest(page) for number, page in enumerate(iter(lambda: database.read(size), b""), start=1)}
    yield Commit(pages, len(pages))

    header = log.read(LOG_HEADER.size)
    if len(header) < LOG_HEADER.size or LOG_HEADER.unpack(header)[0] != size:
        return
    pages, salts = {}, LOG_HEADER.unpack(header)[1]
    while len(frame := log.read(FRAME_HEADER.size + size)) == FRAME_HEADER.size + size:
        number, length, frame_salts = FRAME_HEADER.unpack_from(frame)
        # The log is reused without being cut, so frames of an earlier round may follow.
        if frame_salts != salts:
            return
        pages[number] = _digest(frame[FRAME_HEADER.size :])
        if length:
            yield Commit(pages, length)
            pages = {}


def contents(history: Iterator[Commit]) -> dict[int, bytes]:
    """The pages after the last commit."""
    pages: dict[int, bytes] = {}
    length = 0
    for commit in history:
        pages |= commit.pages
        length = commit.length
    return {number: page for number, page in pages.items() if number <= length}


def matches(wanted: dict[int, bytes], history: Iterator[Commit]) -> Iterator[bool]:
    """For each commit, whether the database then holds just the wanted pages."""
    differing = set(wanted)
    for commit in history:
        for number in commit.pages.keys() & wanted.keys():
            (differing.discard if commit.pages[number] == wanted[number] else differing.add)(number)
        yield not differing and commit.length == len(wanted)


def _digest(page: bytes) -> bytes:
    return hashlib.sha256(page).digest()

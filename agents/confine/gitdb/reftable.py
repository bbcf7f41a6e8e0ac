"""Reads the refs in a table of git's reftable format."""

import os
from collections.abc import Iterator

DELETED, DIRECT, PEELED, SYMBOLIC = range(4)
MAX_VARINT_BYTES = 10
MAX_NAME_BYTES = 4096


def records(table: bytes) -> Iterator[tuple[str, str | None]]:
    """Each ref's name and value, which is None for a deletion. A damaged table raises ValueError or IndexError."""
    if table[:4] != b"REFT":
        raise ValueError("not a reftable")
    header = 24 if table[4] == 1 else 28
    id_bytes = 32 if table[24:header] == b"s256" else 20
    # The first block's length counts the file's header too.
    start, at = 0, header
    while table[at : at + 1] == b"r":
        end = start + int.from_bytes(table[at + 1 : at + 4])
        if end <= at:
            raise ValueError("an empty block")
        restarts = int.from_bytes(table[end - 2 : end])
        yield from _block(table[at + 4 : end - 2 - 3 * restarts], id_bytes)
        while not table[end]:
            end += 1
        start = at = end


def varint(data: bytes, at: int) -> tuple[int, int]:
    """A number in git's variable-length encoding, and where it ends."""
    value = -1
    for end, byte in enumerate(data[at : at + MAX_VARINT_BYTES], at + 1):
        value = (value + 1) << 7 | byte & 0x7F
        if byte < 0x80:
            return value, end
    raise ValueError("a number has no end")


def _block(block: bytes, id_bytes: int) -> Iterator[tuple[str, str | None]]:
    at, name = 0, b""
    while at < len(block):
        shared, at = varint(block, at)
        packed, at = varint(block, at)
        length, kind = divmod(packed, 8)
        if len(name := name[:shared] + block[at : at + length]) > MAX_NAME_BYTES:
            raise ValueError("a name is too long")
        _, at = varint(block, at + length)
        value = None
        if kind == SYMBOLIC:
            length, at = varint(block, at)
            value, at = f"ref: {os.fsdecode(block[at : at + length])}", at + length
        elif kind != DELETED:
            value, at = block[at : at + id_bytes].hex(), at + id_bytes * (2 if kind == PEELED else 1)
        yield os.fsdecode(name), value

"""Reads and writes the tables of git's reftable format, in which a stack of tables holds the refs and their logs.

A damaged table raises ValueError or IndexError. Git needs no index or padding, so a written table has neither.
"""

import os
import struct
import zlib
from collections.abc import Iterator, Mapping
from typing import NamedTuple

DELETED, DIRECT, PEELED, SYMBOLIC = range(4)
MAX_VARINT_BYTES = 10
MAX_NAME_BYTES = 4096
MAX_BLOCK_BYTES = (1 << 24) - 1
MAX_UPDATE = (1 << 64) - 1
# After its copy of the header, the footer has five positions and a checksum.
FOOTER = struct.Struct(">5Q")
CHECKSUM_BYTES = 4


class Ref(NamedTuple):
    # As a loose file would have it, or None for a deletion.
    value: str | None
    # What an annotated tag leads to.
    peeled: str = ""


# By a ref's name and the number of an update: the old id, the new id and the rest, all in hex. None is a deletion.
Logs = Mapping[tuple[str, int], str | None]


def refs(table: bytes) -> Iterator[tuple[str, Ref]]:
    header, id_bytes = _sizes(table)
    # The first block's length counts the file's header too.
    start, at = 0, header
    while table[at : at + 1] == b"r":
        end = start + int.from_bytes(table[at + 1 : at + 4])
        if end <= at:
            raise ValueError("an empty block")
        block = _Block(table[at + 4 : end])
        for name, kind in block.records():
            block.number()
            if kind == SYMBOLIC:
                ref = Ref(f"ref: {os.fsdecode(block.take(block.number()))}")
            else:
                ref = Ref(block.take(id_bytes).hex() if kind else None, block.take(id_bytes * (kind == PEELED)).hex())
            yield os.fsdecode(name), ref
        while not table[end]:
            end += 1
        start = at = end


def logs(table: bytes) -> Iterator[tuple[tuple[str, int], str | None]]:
    header, id_bytes = _sizes(table)
    at = FOOTER.unpack(table[-CHECKSUM_BYTES - FOOTER.size : -CHECKSUM_BYTES])[3] or header
    while table[at : at + 1] == b"g":
        inflated, at = _inflate(table, at + 4)
        block = _Block(inflated)
        for key, kind in block.records():
            entry = None
            if kind != DELETED:
                old, new, start = block.take(id_bytes), block.take(id_bytes), block.at
                # The author's name and address, the time and its zone, and the message.
                block.take(block.number())
                block.take(block.number())
                block.number()
                block.take(2)
                block.take(block.number())
                entry = f"{old.hex()} {new.hex()} {inflated[start : block.at].hex()}"
            yield (os.fsdecode(key[:-9]), MAX_UPDATE - int.from_bytes(key[-8:])), entry


def log_details(name: str, address: str, seconds: int, message: str) -> str:
    """What follows the two ids in an entry of `logs`, for a time in UTC."""
    sized = [_encoded(len(text)) + text for text in map(os.fsencode, (name, address, f"{message}\n"))]
    return b"".join([*sized[:2], _encoded(seconds), bytes(2), sized[2]]).hex()


def last_update(table: bytes) -> int:
    return int.from_bytes(table[16:24])


def write(updates: range, id_bytes: int, new_refs: Mapping[str, Ref], new_logs: Logs) -> bytes:
    version, hash_name = (1, b"") if id_bytes == 20 else (2, b"s256")
    header = struct.pack(">4sB3xQQ", b"REFT", version, updates[0], updates[-1]) + hash_name
    table, logs_at = header, 0
    if new_refs:
        table += b"".join(_block(b"r", {os.fsencode(name): _ref(ref) for name, ref in new_refs.items()}, len(header)))
    if new_logs:
        logs_at = len(table) if new_refs else 0
        records = {
            b"%b\0%b" % (os.fsencode(name), (MAX_UPDATE - update).to_bytes(8)): (
                bool(entry),
                bytes.fromhex(entry or ""),
            )
            for (name, update), entry in new_logs.items()
        }
        start, body = _block(b"g", records, 0 if new_refs else len(header))
        table += start + zlib.compress(body)
    footer = header + FOOTER.pack(0, 0, 0, logs_at, 0)
    return table + footer + zlib.crc32(footer).to_bytes(CHECKSUM_BYTES)


def varint(data: bytes, at: int) -> tuple[int, int]:
    """A number in git's variable-length encoding, and where it ends."""
    value = -1
    for end, byte in enumerate(data[at : at + MAX_VARINT_BYTES], at + 1):
        value = (value + 1) << 7 | byte & 0x7F
        if byte < 0x80:
            return value, end
    raise ValueError("a number has no end")


class _Block:
    """Reads records in order. Whoever is given a key reads its value before asking for the next."""

    def __init__(self, data: bytes) -> None:
        self._data, self.at = data, 0
        self._end = len(data) - 2 - 3 * int.from_bytes(data[-2:])

    def records(self) -> Iterator[tuple[bytes, int]]:
        key = b""
        while self.at < self._end:
            shared = self.number()
            length, kind = divmod(self.number(), 8)
            if len(key := key[:shared] + self.take(length)) > MAX_NAME_BYTES:
                raise ValueError("a name is too long")
            yield key, kind

    def number(self) -> int:
        value, self.at = varint(self._data, self.at)
        return value

    def take(self, size: int) -> bytes:
        self.at += size
        return self._data[self.at - size : self.at]


def _sizes(table: bytes) -> tuple[int, int]:
    """Of the header, and of an object's id."""
    if table[:4] != b"REFT" or len(table) < 2 * 24 + FOOTER.size + CHECKSUM_BYTES:
        raise ValueError("not a reftable")
    return (24, 20) if table[4] == 1 else (28, 32 if table[24:28] == b"s256" else 20)


def _inflate(table: bytes, at: int) -> tuple[bytes, int]:
    stream, inflated = zlib.decompressobj(), b""
    while not stream.eof:
        piece, at = table[at : at + 4096], min(at + 4096, len(table))
        try:
            inflated += stream.decompress(piece)
        except zlib.error as error:
            raise ValueError("a log cannot be inflated") from error
        if not piece or len(inflated) > MAX_BLOCK_BYTES:
            raise ValueError("a log has no end")
    return inflated, at - len(stream.unused_data)


def _ref(ref: Ref) -> tuple[int, bytes]:
    """Its kind, and its value after the number of its update within the table."""
    if ref.value is None:
        return DELETED, b"\0"
    if ref.value.startswith("ref: "):
        target = os.fsencode(ref.value.removeprefix("ref: "))
        return SYMBOLIC, b"\0" + _encoded(len(target)) + target
    return PEELED if ref.peeled else DIRECT, b"\0" + bytes.fromhex(ref.value + ref.peeled)


def _block(letter: bytes, records: Mapping[bytes, tuple[int, bytes]], offset: int) -> tuple[bytes, bytes]:
    """A block's own header and its body, in which the first record is the only restart point."""
    rows = (b"\0" + _encoded(len(key) * 8 + kind) + key + value for key, (kind, value) in sorted(records.items()))
    body = b"".join(rows) + (offset + 4).to_bytes(3) + (1).to_bytes(2)
    if (length := offset + 4 + len(body)) > MAX_BLOCK_BYTES:
        raise ValueError("too many records for one block")
    return letter + length.to_bytes(3), body


def _encoded(value: int) -> bytes:
    encoded = [value & 0x7F]
    while value := value >> 7:
        value -= 1
        encoded.append(0x80 | value & 0x7F)
    return bytes(reversed(encoded))

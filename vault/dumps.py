"""Reads the bytes back out of a dump, as `xxd`, `hexdump` and `od` print one, so that a value in it can be masked.

Only the cells that show a value's own bytes are given, so a line that imitates a row can hide nothing else.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

_OFFSET = r"00[0-9a-f]{5,6}+:?"
_ROW = re.compile(
    (
        rf"(?m)^{_OFFSET}(?:"
        r"(?P<characters>(?:   .|  \\.| [0-7]{3}){1,32}+) *+$"
        r"|(?P<hex>(?: {1,2}(?:[0-9a-f]{2}){1,2}\b){1,32}+ *+$|(?: (?:[0-9a-f]{2}){1,2}\b){1,32}+(?=  )"
        r"|  (?:[0-9a-f]{2} {1,2}+){1,16}+)"
        r")"
    ).encode()
)
_PAIR = re.compile(rb"[0-9a-f]{2}")
_LAST_ROW = re.compile(rf"(?m)^{_OFFSET} .*\n\Z")
_AS_SHOWN = bytes(byte if 32 <= byte < 127 else ord(".") for byte in range(256))
CELL = 4
MAX_ROW = 200


class _Row(NamedTuple):
    match: re.Match[bytes]
    content: bytes
    # With no options, `hexdump` prints words of two bytes, the second byte first.
    swapped: bool = False

    def cells(self, first: int, end: int) -> Iterator[tuple[int, int]]:
        text = self.match.string
        if self.match["characters"]:
            start = self.match.start("characters")
            yield start + CELL * (first + 1) - 1, start + CELL * end
            return
        pairs = [pair.span() for pair in _PAIR.finditer(text, *self.match.span("hex"))]
        shown = [pairs[min(at ^ self.swapped, len(pairs) - 1)] for at in range(first, end)]
        yield min(shown)[0], max(shown)[1]
        beside = text[self.match.end() : self.match.end() + MAX_ROW].partition(b"\n")[0]
        if (column := beside.rfind(self.content.translate(_AS_SHOWN))) >= 0:
            yield self.match.end() + column + first, self.match.end() + column + end


class Dump:
    def __init__(self, text: bytes) -> None:
        self._rows = [_read(match) for match in _ROW.finditer(text)]
        self._starts = [0, *accumulate(len(row.content) for row in self._rows)]
        self.content = b"".join(row.content for row in self._rows)

    def extents(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        """Where the text shows this stretch of the content."""
        for number in range(bisect_right(self._starts, start) - 1, bisect_right(self._starts, end - 1)):
            row, offset = self._rows[number], self._starts[number]
            yield from row.cells(max(start - offset, 0), min(end - offset, len(row.content)))


def may_hold_rows(text: bytes) -> bool:
    return text.startswith(b"00") or b"\n00" in text


def unfinished(lines: str) -> int:
    """Where the last line begins if it is a row, since a value may go on in the next. Otherwise the text's length."""
    row = _LAST_ROW.search(lines, max(0, len(lines) - MAX_ROW))
    return row.start() if row else len(lines)


def _read(match: re.Match[bytes]) -> _Row:
    if match["characters"]:
        return _Row(match, match["characters"][CELL - 1 :: CELL])
    content = bytes.fromhex(match["hex"].decode())
    if b":" in match[0] or len(match["hex"].split()[0]) == 2:
        return _Row(match, content)
    return _Row(match, bytes(content[min(at ^ 1, len(content) - 1)] for at in range(len(content))), swapped=True)

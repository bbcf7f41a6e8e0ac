"""An index as `git ls-files --stage -v -z` prints it.

Paths are looked up in the printed bytes, which git sorts. A large repository so costs no parsing and little memory.
"""

import os
import re
from bisect import bisect_left, bisect_right
from typing import NamedTuple

UNSAFE_NAME = re.compile(r"(\A|/)\.{0,2}(/|\Z)")


class Staged(NamedTuple):
    flag: str
    mode: str
    blob: str
    stage: str


class Index:
    """A command can write any index, so only a name that stays within the working tree is believed."""

    def __init__(self, listing: bytes = b"") -> None:
        self._listing = listing
        self._offsets = range(len(listing))

    def get(self, path: str) -> Staged | None:
        """Of a path in conflict, its last stage."""
        name = os.fsencode(path)
        end = bisect_right(self._offsets, name, key=self._name_at)
        facts, _, found = self._row_at(end - 1).partition(b"\t") if end else (b"", b"", None)
        return Staged(*facts.decode().split(" ")) if found == name and not UNSAFE_NAME.search(path) else None

    def below(self, folder: str) -> dict[str, Staged]:
        # "0" is the character that follows "/".
        start, end = (bisect_left(self._offsets, os.fsencode(folder + last), key=self._name_at) for last in "/0")
        rows = (row.partition("\t") for row in os.fsdecode(self._listing[start:end]).split("\0"))
        return {
            path: Staged(*facts.split(" "))
            for facts, _, path in rows
            if path.startswith(f"{folder}/") and not UNSAFE_NAME.search(path)
        }

    def _row_at(self, offset: int) -> bytes:
        return self._listing[self._listing.rfind(b"\0", 0, offset) + 1 : self._listing.find(b"\0", offset)]

    def _name_at(self, offset: int) -> bytes:
        return self._row_at(offset).partition(b"\t")[2]

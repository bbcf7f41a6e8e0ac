"""Finds a part of a secret value in a text, as `cut`, `head -c` or `fold` leave one.

A value is cut into blocks that do not overlap, and a part is known by a whole block. What lies beside the block is
masked without being compared. So whether a guess is masked never tells an agent the next character of a value.
"""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ahocorasick_rs import BytesAhoCorasick, Implementation

from vault.public_half import is_public, public_spellings

BLOCK = 8

# In a document, an address or a connection string, only the random runs are secret. The rest also stands elsewhere.
_STRUCTURED = re.compile(r'\n.|://|":|;[\w ]+=|\A\w+=\S+ \w+=')
_RUN = re.compile(r"[\w+=%~-]{8,}", re.ASCII)
_TURN = re.compile(r"[a-z][A-Z]|[A-Za-z]\d|\d[A-Za-z]")
_BASE64_LINE = re.compile(r"^[A-Za-z0-9+/]{20,}=*\r?$", re.MULTILINE)
_URL_PASSWORD = re.compile(r"://[^\s:/@]*:(\S+)@")
_PUBLIC_PREFIX = "django-insecure-"
# A stretch of words, names or numbers. It may begin and end in the middle of one.
_ORDINARY = re.compile(
    rb"(?:(?:[a-z]*+(?:[A-Z][a-z]{2,}+)*+|[A-Z][a-z]++|[A-Z]++)\d*+(?:[\s_./:@-]++|[A-Z]?[a-z]?\Z))++"
)
# No space, quote or shell operator, so that a mask cannot grow over a command.
_BEFORE = re.compile(rb"[\w!#%*+./@^~-]*\Z")
_AFTER = re.compile(rb"[\w!#%*+./=@^~-]*")


class Block(NamedTuple):
    name: str
    # How many bytes on either side of it may belong to the value.
    before: int
    after: int

    def widened(self, data: bytes, start: int, end: int) -> tuple[int, int]:
        before = _BEFORE.search(data, max(0, start - self.before), start)
        after = _AFTER.match(data, end, end + self.after)
        assert before and after
        return before.start(), after.end()


class Parts:
    def __init__(self, values: Mapping[str, str]) -> None:
        blocks: dict[bytes, Block] = {}
        for name, value in values.items():
            public = public_spellings(value)
            for secret in _secret_stretches(value):
                for pattern, block in _blocks(name, secret.encode()):
                    if not is_public(pattern, public):
                        blocks.setdefault(pattern, block)
        self.patterns = list(blocks)
        self._blocks = list(blocks.values())
        self._finder = BytesAhoCorasick(blocks, implementation=Implementation.ContiguousNFA) if blocks else None

    def find(self, data: bytes) -> list[tuple[Block, int, int]]:
        found = self._finder.find_matches_as_indexes(data, True) if self._finder else ()
        return [(self._blocks[index], start, end) for index, start, end in found]


def looks_random(text: str) -> bool:
    """Words, numbers, paths and addresses have no long run in which letters and digits, or the cases, alternate."""
    return any(len(_TURN.findall(run)) * 6 >= len(run) + 6 for run in re.findall("[A-Za-z0-9]{8,}", text))


def _secret_stretches(value: str) -> list[str]:
    value = value.strip()
    if not _STRUCTURED.search(value):
        return [value.removeprefix(_PUBLIC_PREFIX)]
    runs = filter(looks_random, _RUN.findall(_BASE64_LINE.sub("", value)))
    return [*map(str.strip, _BASE64_LINE.findall(value)), *_URL_PASSWORD.findall(value), *runs]


def _blocks(name: str, secret: bytes) -> Iterator[tuple[bytes, Block]]:
    """A block that could be ordinary text counts only together with a neighbour."""
    last = len(secret) - BLOCK
    for start in (*range(0, last, BLOCK), last) if last >= 0 else ():
        extents = [(start, start + BLOCK)]
        if _ORDINARY.fullmatch(secret, start, start + BLOCK):
            extents = [(start, start + 2 * BLOCK), (start - BLOCK, start + BLOCK)]
        for first, end in extents:
            pattern = secret[first:end]
            # Padding, or two or three letters of another script, would be found in ordinary text.
            if first >= 0 and end <= len(secret) and len(set(pattern)) > 3 and pattern.isascii():
                yield pattern, Block(name, min(first, 2 * BLOCK), min(len(secret) - end, 2 * BLOCK))

"""A set of secret values, and where they stand in a text: in any spelling, broken over lines, dumped, or in part."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from functools import cached_property

from ahocorasick_rs import BytesAhoCorasick, Implementation, MatchKind

from vault import dumps
from vault.encoded_forms import spellings
from vault.parts import Parts

# Terminal escapes: colours and other control sequences, hyperlinks, and the choice of a character set.
_ESCAPE = rb"\x1b(?:\[[0-?]{0,64}[ -/]?[@-~]|\]8;[^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\)|\(B)"
# A pattern that begins with a fixed byte is searched for many times faster than one that begins with a group.
COLOUR = re.compile(rb"%s(?:%s)*" % (_ESCAPE, _ESCAPE))

HINT_BYTES = 16

_LINE_BREAK = re.compile(rb"[\r\n]+")
_FIRST_LINE = re.compile(r"[^\r\n]*+[\r\n]")
_FIRST_WORD = re.compile(r"[!-~]*+[^!-~]")

# Where a value starts and ends, in bytes, and its name.
Finding = tuple[int, int, str]


class Without:
    """A text with all matches of a pattern taken out, and the way back to positions in the original."""

    def __init__(self, original: bytes, pattern: re.Pattern[bytes]) -> None:
        self._original, self._pattern = original, pattern

    def extent(self, start: int, end: int) -> tuple[int, int]:
        places, removed = self._gaps
        return start + removed[bisect_right(places, start)], end + removed[bisect_right(places, end - 1)]

    @cached_property
    def _gaps(self) -> tuple[list[int], list[int]]:
        places, removed = [], [0]
        for match in self._pattern.finditer(self._original):
            places.append(match.start() - removed[-1])
            removed.append(removed[-1] + len(match[0]))
        return places, removed


class Known:
    def __init__(self, values: Mapping[str, str]) -> None:
        names = {form: name for name, value in reversed(list(values.items())) for form in spellings(value)}
        self.labels = tuple(values)
        self.longest = max(map(len, names), default=0)
        # Each spelling of several lines, with its first line.
        self.multiline = [(form, line[0]) for form in names if (line := _FIRST_LINE.match(form))]
        # Each spelling that holds a space, or any other character after which a stream of words is cut.
        self.multiword = [(form, word[0]) for form in names if (word := _FIRST_WORD.match(form))]
        self._names = list(names.values())
        self._whole = BytesAhoCorasick(map(encode, names), MatchKind.LeftmostLongest, Implementation.ContiguousNFA)
        self._parts = Parts(values)
        self.longest_multiword_part = max(
            (len(part) for part in self._parts.patterns if _FIRST_WORD.match(part.decode())), default=0
        )
        # Nearly every text holds nothing, which one pass for these shows in place of three.
        endings = {_joined(encode(form))[-HINT_BYTES:] or b"\0" for form in names}
        self._hints = BytesAhoCorasick([*endings, *self._parts.patterns], implementation=Implementation.ContiguousNFA)

    def whole(self, data: bytes) -> list[Finding]:
        return [(start, end, self._names[index]) for index, start, end in self._whole.find_matches_as_indexes(data)]

    def may_be_in(self, line: bytes) -> bool:
        """A quick test for a text with no line break and no escape."""
        return bool(self._hints.find_matches_as_indexes(line))

    def find(self, data: bytes) -> Iterator[Finding]:
        """The whole values come first. Findings may overlap."""
        yield from self._in_text(data)
        if dumps.may_hold_rows(data):
            dump = dumps.Dump(data)
            for start, end, name in self._in_text(dump.content):
                yield from ((*extent, name) for extent in dump.extents(start, end))

    def _in_text(self, data: bytes) -> Iterator[Finding]:
        joined, breaks = _joined(data), Without(data, _LINE_BREAK)
        if not self.may_be_in(joined):
            return
        whole = self.whole(data)
        yield from whole
        if len(joined) < len(data):
            for start, end, name in self.whole(joined):
                yield *breaks.extent(start, end), name
        starts = [start for start, _, _ in whole]
        for block, first, last in self._parts.find(joined):
            start, end = breaks.extent(first, last)
            within = bisect_right(starts, start)
            if not within or whole[within - 1][1] < end:
                yield *block.widened(data, start, end), block.name


def _joined(data: bytes) -> bytes:
    return data.replace(b"\n", b"").replace(b"\r", b"")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")

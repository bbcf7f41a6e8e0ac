"""Builds the unified diffs that cards show.

Every changed line is shown, secrets are masked, and the running time is never quadratic.
"""

import io
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from difflib import Match, SequenceMatcher
from itertools import takewhile
from operator import eq

from agents.confine import paths
from agents.confine.entries import Entry, Type
from agents.confine.line_ends import CRLF, LF, line_end
from agents.tools.files import text
from agents.tools.preview import FileChange
from vault.redactor import Redactor

CONTEXT_LINES = 3
NO_NEWLINE = "\n\\ No newline at end of file\n"


def describe(
    path: str, before: Entry | None, after: Entry | None, old: bytes | None, new: bytes | None, redactor: Redactor
) -> FileChange:
    """`old` and `new` are the bytes of the files: empty where there is no file, and None for one too large to load."""
    path = paths.printable(path)
    sides = [entry for entry in (before, after) if entry]
    kind = "changed" if before and after else "created" if after else "deleted"
    notes = []
    if any(entry.type is not Type.FILE for entry in sides):
        notes.append(" becomes ".join(dict.fromkeys(map(_noun, sides))))
        kind = "link" if after and after.type is Type.LINK else kind
    if before and after and before.type is after.type and before.mode != after.mode:
        notes.append(f"{before.mode:o} to {after.mode:o}")
        if before.content == after.content:
            return FileChange(path, "mode", note=notes[-1])
    elif after and not before and after.type is Type.FILE and after.mode & 0o111:
        notes.append("executable")

    sizes = " to ".join(f"{entry.size:,} bytes" for entry in sides if entry.type is Type.FILE)
    diff = ""
    if old is None or new is None:
        notes.append(f"too large to show, {sizes}")
    elif (old_codec := text.encoding(old)) and (new_codec := text.encoding(new)):
        old_text, new_text = old.decode(old_codec, "backslashreplace"), new.decode(new_codec, "backslashreplace")
        is_converted = old_text.replace("\r\n", "\n") == new_text.replace("\r\n", "\n")
        line_ends = "" if is_converted else _line_ends(old_text, new_text)
        diff = unified(old_text, new_text, redactor, ignoring_crlf=bool(line_ends))
        if line_ends:
            notes.append(line_ends)
        if old and new and old_codec != new_codec:
            notes.append(f"{old_codec} to {new_codec}")
        if diff and is_converted:
            notes.append("only line ends change")
    else:
        notes.append(f"binary, {sizes}")
    return FileChange(path, kind, diff, "; ".join(notes))


def _line_ends(old: str, new: str) -> str:
    """What is said once, in place of a mark on every line, or "" if the marks are needed.

    A file that did not have CRLF throughout keeps them, since a carriage return can change what a script does.
    """
    if "\r" not in old or line_end(old.encode()) != CRLF or "\r" in (old[-1:], new[-1:]):
        return ""
    return {CRLF: "CRLF line ends", LF: "CRLF to LF line ends", None: ""}[line_end(new.encode()) if new else CRLF]


def unified(old: str, new: str, redactor: Redactor, *, ignoring_crlf: bool = False) -> str:
    """The real lines are compared and the masked ones shown, so a change from one secret to another is not lost."""

    def plain(text: str) -> str:
        return text.replace("\r\n", "\n") if ignoring_crlf else text

    if bool(old) != bool(new):
        return plain(_one_sided(old or new, "-" if old else "+", redactor))
    old_lines, new_lines = _lines(plain(old)), _lines(plain(new))
    # A secret of several lines is recognised with the line ends that it has.
    old_shown, new_shown = (list(map(plain, _masked_lines(side, redactor))) for side in (old, new))
    rows = []
    for hunk in PatienceMatcher(old_lines, new_lines).get_grouped_opcodes(CONTEXT_LINES):
        rows.append(f"@@ -{_extent(hunk[0][1], hunk[-1][2])} +{_extent(hunk[0][3], hunk[-1][4])} @@\n")
        for operation, old_start, old_end, new_start, new_end in hunk:
            removed, added = old_shown[old_start:old_end], new_shown[new_start:new_end]
            if operation == "equal":
                # A line may be recognisable as part of a secret on one side only.
                for real, was, now in zip(old_lines[old_start:old_end], removed, added, strict=True):
                    rows.append(" " + (now if was == real else was))
            else:
                rows += [*(f"-{line}" for line in removed), *(f"+{line}" for line in added)]
    return "".join(row if row.endswith("\n") else row + NO_NEWLINE for row in rows)


def _one_sided(content: str, sign: str, redactor: Redactor) -> str:
    """A file that comes or goes has nothing to align."""
    shown = text.masked_by_line(content, redactor.spans(content))
    body = shown.removesuffix("\n")
    whole, none = _extent(0, body.count("\n") + 1), _extent(0, 0)
    header = f"@@ -{whole} +{none} @@" if sign == "-" else f"@@ -{none} +{whole} @@"
    return header + f"\n{body}".replace("\n", f"\n{sign}") + ("\n" if shown != body else NO_NEWLINE)


def common_ends(old: Sequence[object], new: Sequence[object]) -> tuple[int, int]:
    """How many items the two share at their start, and how many more at their end."""
    head = sum(takewhile(bool, map(eq, old, new)))
    return head, sum(takewhile(bool, map(eq, reversed(old[head:]), reversed(new[head:]))))


class PatienceMatcher(SequenceMatcher[str]):
    """Aligns the lines that occur once on each side, then the equal lines next to those."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        self.old, self.new = old, new

    def get_matching_blocks(self) -> list[Match]:
        old, new = self.old, self.new
        blocks: list[Match] = []
        old_start = new_start = 0
        for old_end, new_end in [*_anchors(old, new), (len(old), len(new))]:
            head, tail = common_ends(old[old_start:old_end], new[new_start:new_end])
            anchor = int(old_end < len(old))
            _extend(blocks, Match(old_start, new_start, head))
            _extend(blocks, Match(old_end - tail, new_end - tail, tail + anchor))
            old_start, new_start = old_end + 1, new_end + 1
        return [*blocks, Match(len(old), len(new), 0)]


def _anchors(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """The longest run of unique lines that keep their order, as pairs of line numbers."""
    # Most changes are a few lines of a long file, whose ends need no anchor.
    head, tail = common_ends(old, new)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    old_counts, new_counts = Counter(old), Counter(new)
    places = {line: place for place, line in enumerate(new, head)}
    # For each length, the run of that length that ends earliest in the new text.
    ends: list[tuple[int, int]] = []
    previous = {}
    for old_place, line in enumerate(old, head):
        if old_counts[line] == new_counts[line] == 1:
            pair = (old_place, places[line])
            length = bisect_left(ends, pair[1], key=lambda end: end[1])
            if length:
                previous[pair] = ends[length - 1]
            ends[length : length + 1] = [pair]
    run = ends[-1:]
    while run and run[-1] in previous:
        run.append(previous[run[-1]])
    return run[::-1]


def _extend(blocks: list[Match], block: Match) -> None:
    if blocks and (last := blocks[-1]) and (last.a + last.size, last.b + last.size) == (block.a, block.b):
        blocks[-1] = last._replace(size=last.size + block.size)
    elif block.size:
        blocks.append(block)


def _lines(content: str) -> list[str]:
    """Lines with their ends. Only a line feed ends one, so that a carriage return shows as part of its line."""
    return io.StringIO(content).readlines()


def _masked_lines(content: str, redactor: Redactor) -> list[str]:
    return _lines(text.masked_by_line(content, redactor.spans(content)))


def _extent(start: int, end: int) -> str:
    return f"{start + 1 if end > start else start},{end - start}"


def _noun(entry: Entry) -> str:
    return f"link to {paths.printable(entry.content)}" if entry.type is Type.LINK else entry.type

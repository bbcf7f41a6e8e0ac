"""Parses a unified diff into numbered rows for display. No character is dropped, and the time is linear."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise

from agents.tools.files.diffs import common_ends

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_KINDS = {"+": "added", "-": "removed", " ": "same"}


@dataclass
class Row:
    kind: str  # added, removed, same, or note for a hunk's header and the like
    text: str
    old: int | None = None
    new: int | None = None
    # The part of the text that differs from the line it replaces, or that replaces it.
    stress: tuple[int, int] = (0, 0)


def rows(diff: str) -> list[Row]:
    found = list(_numbered(diff))
    blocks = [list(block) for _, block in groupby(found, lambda row: row.kind)]
    for before, after in pairwise(blocks):
        if (before[0].kind, after[0].kind) == ("removed", "added") and len(before) == len(after):
            for removed, added in zip(before, after, strict=True):
                _stress(removed, added)
    return found


def counts(diff: str) -> tuple[int, int]:
    """Lines added and removed."""
    return f"\n{diff}".count("\n+"), f"\n{diff}".count("\n-")


def _numbered(diff: str) -> Iterator[Row]:
    old = new = 1
    # Only a line feed ends a line here: any other break is the agent's text, and shows as a mark.
    for line in diff.removesuffix("\n").split("\n"):
        kind = _KINDS.get(line[:1])
        if kind is None:
            if hunk := _HUNK.match(line):
                old, new = int(hunk[1]), int(hunk[2])
            yield Row("note", line)
            continue
        yield Row(kind, line[1:], None if kind == "added" else old, None if kind == "removed" else new)
        old += kind != "added"
        new += kind != "removed"


def _stress(removed: Row, added: Row) -> None:
    start, end = common_ends(removed.text, added.text)
    if (removed.text[:start] + removed.text[len(removed.text) - end :]).strip():
        removed.stress, added.stress = (start, len(removed.text) - end), (start, len(added.text) - end)

"""Parses Codex's patch format, and applies its hunks in memory.

Every path that a patch names is found, even where its hunks cannot be applied.
"""

import re
from dataclasses import dataclass, field

from agents.advice import paths

_HEADER = re.compile(r"\*\*\* (Add File|Update File|Delete File|Move to):(.*)")
_END_OF_FILE = "*** End of File"


@dataclass
class Section:
    verb: str  # "Add File", "Update File" or "Delete File"
    path: str
    moved_to: str = ""
    lines: list[str] = field(default_factory=list)


@dataclass
class _Hunk:
    anchor: str = ""
    old: list[str] = field(default_factory=list)
    new: list[str] = field(default_factory=list)
    at_end: bool = False


def parse(patch: str) -> list[Section]:
    sections: list[Section] = []
    for line in patch.strip().replace("\r\n", "\n").split("\n"):
        # Codex takes an indented header too, so one that could be either counts as a header.
        header = _HEADER.fullmatch(line.strip())
        if header and header[1] == "Move to" and sections and not sections[-1].moved_to:
            sections[-1].moved_to = paths.by_text(header[2].strip())
        elif header:
            sections.append(Section(header[1], paths.by_text(header[2].strip())))
        elif sections and line.rstrip() != "*** End Patch":
            sections[-1].lines.append(line)
    return sections


def applied(section: Section, content: str) -> str | None:
    """The text that an added or updated file would have, or None where the hunks do not fit."""
    if section.verb == "Add File":
        return "".join(f"{line[1:]}\n" for line in section.lines if line.startswith("+"))
    lines = content.removesuffix("\n").split("\n") if content else []
    result: list[str] = []
    appended: list[str] = []
    done = position = 0
    for hunk in _hunks(section.lines):
        if hunk.anchor and (position := _find(lines, [hunk.anchor], position) + 1) == 0:
            return None
        if not hunk.old:
            appended += hunk.new
            continue
        start = _find(lines, hunk.old, max(position, len(lines) - len(hunk.old)) if hunk.at_end else position)
        if start < 0:
            return None
        result += lines[done:start] + hunk.new
        done = position = start + len(hunk.old)
    return "".join(f"{line}\n" for line in [*result, *lines[done:], *appended])


def _hunks(lines: list[str]) -> list[_Hunk]:
    hunks = [_Hunk()]
    for line in lines:
        if line.startswith("@@"):
            hunks.append(_Hunk(anchor=line[2:].strip()))
        elif line.strip() == _END_OF_FILE:
            hunks[-1].at_end = True
        else:
            hunks[-1].old += [] if line.startswith("+") else [line[1:]]
            hunks[-1].new += [] if line.startswith("-") else [line[1:]]
    return hunks


def _find(lines: list[str], wanted: list[str], start: int) -> int:
    """Where the wanted lines first occur: exactly or, failing that, with ever less regard for spaces."""
    for tidy in (str, str.rstrip, str.strip):
        text, sought = ("\n".join(["", *map(tidy, part), ""]) for part in (lines[start:], wanted))
        if (offset := text.find(sought)) >= 0:
            return start + text.count("\n", 0, offset)
    return -1

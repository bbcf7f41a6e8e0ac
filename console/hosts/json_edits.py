"""Rewrites a user's JSON settings with minimal changes, preserving their order, layout and comments."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from agents.json_comments import without_comments

_SPACE = re.compile(r"[ \t\r\n]*")
_DECODER = json.JSONDecoder()


def rewritten(text: str, wanted: dict[str, Any]) -> str:
    """The text of one JSON object, changed so that it reads as `wanted`."""
    indent = re.search(r'\n([ \t]+)"', text)
    document = _Document(text, without_comments(text), indent[1] if indent else "  ")
    start = document.skip(0)
    old, end = _DECODER.raw_decode(document.bare, start)
    return text[:start] + document.changed(start, end, old, wanted, 0) + text[end:]


@dataclass(frozen=True)
class _Member:
    key: str | int
    value: Any
    # Where the space before it begins, where it and its value begin, where it ends, and where the space after it does.
    lead: int
    start: int
    value_start: int
    end: int
    trail: int


@dataclass(frozen=True)
class _Document:
    text: str
    bare: str
    indent: str

    def skip(self, at: int) -> int:
        return at + len(_SPACE.match(self.bare, at)[0])  # type: ignore[index]

    def changed(self, start: int, end: int, old: Any, new: Any, depth: int) -> str:
        if old == new:
            return self.text[start:end]
        if type(old) is not type(new) or not isinstance(old, dict | list):
            return self._fresh(new, depth)
        wanted: dict[Any, Any] = _by_old_position(old, new) if isinstance(old, list) else new
        members = list(self._members(start, isinstance(old, dict)))
        # `loose` is what stands between members: spaces and comments, which outlast a member that goes.
        pieces, loose = [], "" if members else self.text[start + 1 : end - 1]
        for member in members:
            loose = _joined(loose, self.text[member.lead : member.start])
            if member.key in wanted:
                value = self.changed(member.value_start, member.end, member.value, wanted[member.key], depth + 1)
                pieces.append(loose + self.text[member.start : member.value_start] + value)
                loose = ""
            loose = _joined(loose, self.text[member.end : member.trail])
        present = {member.key for member in members}
        for key in (key for key in wanted if key not in present):
            label = f"{json.dumps(key)}: " if isinstance(new, dict) else ""
            if depth and members and "\n" not in self.text[start:end]:
                pieces.append(f" {label}{json.dumps(wanted[key], ensure_ascii=False)}")
            else:
                lead = f"{loose.rstrip()}\n{self.indent * (depth + 1)}"
                pieces.append(lead + label + self._fresh(wanted[key], depth + 1))
                loose = "\n" + self.indent * depth
        inside = ",".join(pieces) + loose
        return self.text[start] + (inside if inside.strip() else "") + self.text[end - 1]

    def _members(self, start: int, keyed: bool) -> Iterator[_Member]:
        lead, index = start + 1, 0
        while self.bare[lead - 1] not in "]}" and self.bare[first := self.skip(lead)] not in "]}":
            key, after_key = _DECODER.raw_decode(self.bare, first) if keyed else (index, first)
            value_start = self.skip(self.skip(after_key) + 1) if keyed else first
            value, end = _DECODER.raw_decode(self.bare, value_start)
            yield _Member(key, value, lead, first, value_start, end, self.skip(end))
            lead, index = self.skip(end) + 1, index + 1

    def _fresh(self, value: Any, depth: int) -> str:
        return json.dumps(value, indent=self.indent, ensure_ascii=False).replace("\n", "\n" + self.indent * depth)


def _joined(first: str, second: str) -> str:
    """Two stretches between members as one, in which a line comment still ends its line."""
    if not first.strip():
        return second
    return first.rstrip() + second if second.startswith("\n") else first + second


def _by_old_position(old: list[Any], new: list[Any]) -> dict[int, Any]:
    """The new items by the place that each keeps. Where the list has shrunk, an item keeps its own."""
    if len(new) >= len(old):
        return dict(enumerate(new))
    places = iter(range(len(old)))
    kept = {next((at for at in places if old[at] == item), -1): item for item in new}
    return dict(enumerate(new)) if -1 in kept else kept

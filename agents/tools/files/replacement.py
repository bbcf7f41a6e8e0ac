"""Makes the exact text replacement of `files.edit`, preserving line ends.

A replacement cannot match, remove or unmask a secret.
"""

import re
from bisect import bisect_left, bisect_right
from collections import Counter

from agents.errors import Failed, Refused
from agents.personal.kinds import PLACEHOLDER
from agents.tools.files.diffs import common_ends
from agents.tools.files.text import BYTE_ORDER_MARK
from vault.redactor import Redactor, Span, masks

# A lone surrogate, which no argument can hold.
_UNMATCHABLE = "\ud800"
_UNDECODED = re.compile("[\udc80-\udcff]")
_LINE_END = re.compile("\r?\n")


def replaced(path: str, content: str, old: str, new: str, redactor: Redactor) -> str:
    """The content with its one occurrence of `old` made `new`. It is decoded with escapes for bytes outside UTF-8."""
    spans = redactor.spans(content)
    hiding = {span.mask for span in spans}
    if spans and (copied := [mask for mask in masks(old + new) if mask in hiding or mask not in content]):
        raise Refused(
            "mask", f"{copied[0]} only stands for a value in {path}. Edit the text around it, and leave it out."
        )
    start, end, text = _edit(path, _searchable(content, spans), old, new)
    if not text.isascii() and _UNDECODED.search(content):
        raise Failed("encoding", f"{path} is not UTF-8, so only ASCII can be written to it. Convert it with a command.")
    result = content[:start] + text + content[end:]
    if spans and not _still_masked(spans, redactor.spans(result), end, len(result) - len(content)):
        raise Refused("unmask", f"This edit would uncover a masked value in {path}. Keep the text that introduces it.")
    return result


def require_values_kept(path: str, old: bytes, new: bytes, redactor: Redactor) -> None:
    """Refuse a rewrite of a whole file that gains a mask and loses a secret value, or gains a personal placeholder."""
    if b"[redacted:" not in new:
        return
    before, after = old.decode(errors="replace"), new.decode(errors="replace")
    gained = Counter(masks(after)) - Counter(masks(before))
    values = {before[start:end] for start, end, _ in redactor.spans(before)} if gained else set()
    if any(map(PLACEHOLDER.search, gained)) or any(after.count(value) < before.count(value) for value in values):
        raise Refused(
            "mask",
            f"This would write {next(iter(gained))} over a real value in {path}, so nothing was changed. "
            "Edit the text around the value, and leave it out.",
        )


def _searchable(content: str, spans: list[Span]) -> str:
    """The text as an agent reads it, at its true length, with nothing to match where it sees a mask."""
    pieces = []
    position = 0
    for start, end, _ in spans:
        pieces += [content[position:start], _UNMATCHABLE * (end - start)]
        position = end
    view = _UNDECODED.sub("\ufffd", "".join([*pieces, content[position:]]))
    return _UNMATCHABLE + view[1:] if view.startswith(BYTE_ORDER_MARK) else view


def _edit(path: str, view: str, old: str, new: str) -> tuple[int, int, str]:
    """The shortest stretch to replace, and its new text."""
    # An agent that spells out carriage returns means them. For any other, a line end is a line end.
    literal = "\r" in old
    plain = view if literal else view.replace("\r\n", "\n")
    removed = [] if literal else [match.start() - count for count, match in enumerate(re.finditer("\r\n", view))]

    def in_view(position: int) -> int:
        return position + bisect_left(removed, position)

    start = _only_match(path, plain, old)
    line_end = "\n" if literal else _line_end_near(view, in_view(start))
    new = new.replace(line_end, "\n")
    head, tail = common_ends(old, new)
    text = new[head : len(new) - tail].replace("\n", line_end)
    return in_view(start + head), in_view(start + len(old) - tail), text


def _only_match(path: str, text: str, old: str) -> int:
    first = text.find(old)
    if first < 0:
        raise Failed("no_match", f"`old` does not occur in {path}. Read the file, and copy the text exactly.")
    if not old and text:
        raise Failed("many_matches", f"`old` may be empty only for an empty file. Give some text of {path}.")
    if text.find(old, first + 1) >= 0:
        raise Failed("many_matches", f"`old` occurs more than once in {path}. Include more of the text around it.")
    return first


def _line_end_near(view: str, position: int) -> str:
    """The end of the line at this position, or for an unended last line that of the line before."""
    match = _LINE_END.search(view, position) or _LINE_END.search(view, max(0, view.rfind("\n") - 1))
    return match[0] if match else "\n"


def _still_masked(before: list[Span], after: list[Span], edit_end: int, growth: int) -> bool:
    for start, end, _ in before:
        shift = growth if start >= edit_end else 0
        index = bisect_right(after, start + shift, key=lambda span: span.start)
        if index == 0 or after[index - 1].end < end + shift:
            return False
    return True

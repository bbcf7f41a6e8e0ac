"""Escapes text from agents for display: invisible, direction and control characters become visible marks."""

import re
from collections.abc import Iterator

# Blank or unseen although Python counts them printable: fillers, the grapheme joiner, variation selectors, braille.
_BLANK = "\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef"
_IS_BLANK = re.compile(f"[{_BLANK}]")
_UNUSUAL = re.compile(r"[^\n\t -~]")


def pieces(text: str) -> Iterator[tuple[str, bool]]:
    """The text in order, as (plain text, False) and (mark, True). Line feeds and tabs are plain."""
    start = 0
    for match in _UNUSUAL.finditer(text):
        character = match[0]
        if not character.isprintable() or _IS_BLANK.match(character):
            yield text[start : match.start()], False
            yield f"⟨U+{ord(character):04X}⟩", True
            start = match.end()
    yield text[start:], False


def visible(text: str) -> str:
    return "".join(piece for piece, _ in pieces(text))


def one_line(text: str) -> str:
    """For a table's cell or a heading, where a line break would let the text pass for something else."""
    return visible(text).replace("\n", "⟨U+000A⟩").replace("\t", "⟨U+0009⟩")

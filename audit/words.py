"""How text becomes the words of the index. Events and searches are split alike, so what was typed is what is found.

A word is a run of letters and digits. Each punctuation mark is a word by itself, and so is each character of a script
that is written without spaces; a search asks for its words in a row. Case and Unicode spelling make no difference.
"""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from audit import items
from audit.chain import Row

FIELDS = ("seat", "tool", "event", "verdict", "run", "action", "actor")
# The marks below hold a colon with more beside it, which no word of text does.
EVERY_EVENT = "::"

_UNSPACED = (
    "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Tibetan, Myanmar, Khmer
    "\u2e80-\ua4cf\uac00-\ud7ff\uf900-\ufaff\U00020000-\U0003ffff"  # Chinese, Japanese, Korean
)
_WORD = re.compile(rf"[^\W_{_UNSPACED}]+|[^\s\x00-\x1f\x7f\ud800-\udfff]")


def split(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def mark(field: str, value: str) -> str:
    """The one word that stands for a field having this value."""
    return f"{field}:{''.join(split(value))}"


def of_event(row: Row) -> str:
    labels = {field: str(value) for field in FIELDS if (value := getattr(row, field))}
    marks = [mark(field, value) for field, value in labels.items()]
    marks += [mark(field, family) for field in ("event", "tool") for family in _families(labels.get(field, ""))]
    text = " ".join([*labels.values(), *_values(items.payload(row))])
    return " ".join([EVERY_EVENT, *marks, *split(text)])


def _families(name: str) -> list[str]:
    """`mcp` and `mcp.github` for `mcp.github.search`."""
    parts = name.split(".", 2)
    return [".".join(parts[:length]) for length in range(1, len(parts))]


def _values(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _values(inner)
    elif value is not None:
        yield str(value)

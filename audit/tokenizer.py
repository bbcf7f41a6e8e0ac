"""The tokeniser for the audit's full-text index. Events and searches are split in the same way.

A word is a run of letters and digits. Each punctuation mark is a word by itself, and so is each character of a script
that is written without spaces; a search matches its words in sequence. Letter case and Unicode normal form are ignored.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise, product
from typing import Any

from audit import items
from audit.chain import Row

FIELDS = ("seat", "tool", "event", "verdict", "run", "action", "actor")
# Marks begin with a colon and pairs with an underscore. No word of text begins with either and goes on.
EVERY_EVENT = "::"
# A shorter word is never taken as the start of another.
MIN_PREFIX = 3
SHORT = 200

_UNSPACED = (
    "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Tibetan, Myanmar, Khmer
    "\u2e80-\ua4cf\uac00-\ud7ff\uf900-\ufaff\U00020000-\U0003ffff"  # Chinese, Japanese, Korean
)
# Longer runs are cut into several words here, since the index would cut them in the middle of a character.
_WORD = re.compile(rf"[^\W_{_UNSPACED}]{{1,64}}|[^\s\x00-\x1f\x7f\ud800-\udfff]")


def split(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def mark(field: str, value: str) -> str:
    """The one word that stands for a field having this value."""
    return f":{field}:{''.join(split(value))}"


def joined(verdict_marks: Iterable[str], tool_marks: Iterable[str]) -> list[str]:
    """A word for each verdict on each tool.

    Denials are many and so are file actions, but denied file actions are few, and the index would compare both lists.
    """
    return [verdict + tool for verdict, tool in product(verdict_marks, tool_marks)]


def pairs(found: Sequence[str]) -> list[str]:
    """Each two neighbouring words as one, with the punctuation between them.

    `src`, `/` and `py` may each be in most events, while `app.py` is in few, so pairs find a path much sooner.
    """
    places = [place for place, word in enumerate(found) if word.isalnum()]
    return ["_" + "_".join(found[start : end + 1]) for start, end in pairwise(places)]


def of_event(row: Row) -> str:
    labels = [_of_label(field, value) for field in FIELDS if (value := getattr(row, field))]
    texts = [_of_short_text(text) if len(text) <= SHORT else _of_text(text) for text in _values(items.payload(row))]
    return " ".join([EVERY_EVENT, *_of_verdict_on(row.tool, row.verdict), *labels, *texts])


@lru_cache(maxsize=1024)
def _of_label(field: str, value: str) -> str:
    families = _families(value) if field in ("event", "tool") else []
    return " ".join([*(mark(field, name) for name in (value, *families)), _of_text(value)])


@lru_cache(maxsize=1024)
def _of_verdict_on(tool: str, verdict: str) -> list[str]:
    return joined(
        [mark("verdict", verdict)] if verdict else [], (mark("tool", name) for name in (tool, *_families(tool)))
    )


def _of_text(text: str) -> str:
    found = split(text)
    # A pair, or the mark, also keeps a phrase from running on into the next value.
    return " ".join(found + (pairs(found) or [EVERY_EVENT]))


# The names of rules, their reasons and most summaries recur from one event to the next.
_of_short_text = lru_cache(maxsize=1024)(_of_text)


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

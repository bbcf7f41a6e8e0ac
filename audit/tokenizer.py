"""The tokeniser for the audit's full-text index. Events and searches are split in the same way.

A word is a run of letters and digits. Each punctuation mark is a word by itself, and so is each character of a script
that is written without spaces; a search matches its words in sequence. Letter case and Unicode normal form are ignored.
"""

import hashlib
import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

from audit import items, paths
from audit.chain import Row
from audit.events import EventName

FIELDS = ("seat", "tool", "event", "verdict", "run", "action", "actor")
# Marks begin with a colon and pairs with an underscore. No word of text begins with either and goes on.
EVERY_EVENT = "::"
# A shorter word is never taken as the start of another.
MIN_PREFIX = 3
SHORT = 200
# An event's own verdict is policy's. These events also count as the verdict that the action got in the end.
_FINAL_VERDICTS: dict[str, str] = {
    EventName.APPROVAL_GIVEN: "approve",
    EventName.APPROVAL_REFUSED: "deny",
    EventName.ACTION_DENIED: "deny",
}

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
    if field in ("path", "write"):
        return _path_mark(field, paths.comparable(value))
    return f":{field}:{''.join(split(value))}"


def as_indexed(phrase: Sequence[str]) -> Sequence[str]:
    """The fewest indexed words in a row that stand for a phrase."""
    # Pairs leave out the punctuation at either end.
    return (pairs(phrase) if phrase[0].isalnum() and phrase[-1].isalnum() else []) or phrase


def pairs(found: Sequence[str]) -> list[str]:
    """Each two neighbouring words as one, with the punctuation between them.

    `src`, `/` and `py` may each be in most events, while `app.py` is in few, so pairs find a path much sooner.
    """
    places = [place for place, word in enumerate(found) if word.isalnum()]
    return ["_" + "_".join(found[start : end + 1]) for start, end in pairwise(places)]


def of_event(row: Row) -> str:
    labels = [_of_label(field, value) for field in FIELDS if (value := getattr(row, field))]
    if verdict := _FINAL_VERDICTS.get(row.event):
        labels.append(mark("verdict", verdict))
    payload = items.payload(row)
    files = {each for named in paths.named_by(row.tool, payload) for each in of_path(named.path, named.writes)}
    texts = [_of_short_text(text) if len(text) <= SHORT else _of_text(text) for text in _values(payload)]
    return " ".join([EVERY_EVENT, *labels, *sorted(files), *texts])


def of_path(path: str, writes: bool) -> list[str]:
    """`path:` finds a file by its path, a folder above it or its name. Its history goes by path or folder alone."""
    folder, _, name = (place := paths.comparable(path)).rpartition("/")
    own = [_path_mark("path", name), *_of_place(place, writes)] if name else []
    return [*own, *_of_folders(folder, writes)]


def _of_place(place: str, writes: bool) -> list[str]:
    return [_path_mark("path", place), _path_mark("write", place)] if writes else [_path_mark("path", place)]


# The thousands of files that one command makes lie in far fewer folders.
@lru_cache(maxsize=16)
def _of_folders(folder: str, writes: bool) -> tuple[str, ...]:
    return tuple(mark for place in paths.upwards(folder) for mark in _of_place(place, writes))


def _path_mark(field: str, path: str) -> str:
    # A digest, since a path may hold spaces and be longer than the index allows.
    return f":{field}:{hashlib.blake2b(path.encode(errors='replace'), digest_size=8).hexdigest()}"


@lru_cache(maxsize=1024)
def _of_label(field: str, value: str) -> str:
    families = _families(value) if field in ("event", "tool") else []
    return " ".join([*(mark(field, name) for name in (value, *families)), _of_text(value)])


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

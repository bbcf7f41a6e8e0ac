"""Finds the files that an event names, wherever in its payload the tool recorded them."""

import posixpath
import unicodedata
from collections.abc import Iterator
from typing import Any, NamedTuple

from audit.items import Item

_READING_TOOLS = ("files.read", "files.list", "files.search")


class Named(NamedTuple):
    path: str
    # The action changes the file, or asks to.
    writes: bool
    # How it changes, where the event says: created, changed, deleted, moved.
    kind: str = ""


def named_by(tool: str, payload: Item | None) -> Iterator[Named]:
    """A payload may have been tampered into any shape."""
    payload = payload or {}
    for record in (payload.get("request"), payload.get("outcome")):
        if isinstance(record, dict):
            yield from _of_row(record, tool.startswith("files.") and tool not in _READING_TOOLS)
            for row in _listed(record.get("changes"), dict):
                yield from _of_row(row, writes=True)
            yield from (Named(path, True) for path in _listed(record.get("more_paths"), str))
    yield from (Named(path, bool(tool)) for path in _listed(payload.get("paths"), str))


def comparable(path: str) -> str:
    """The same for all spellings of a path that differ only in case, Unicode form or needless dots and slashes."""
    return posixpath.normpath(unicodedata.normalize("NFC", path).casefold())


def with_folders(path: str) -> list[str]:
    """A comparable path, and each folder that it lies in."""
    return upwards(comparable(path))


def upwards(place: str) -> list[str]:
    """`with_folders`, for a path that is comparable already."""
    parts = place.split("/")
    return ["/".join(parts[:length]) for length in range(len(parts), 0, -1) if parts[length - 1]]


def _of_row(row: Item, writes: bool) -> Iterator[Named]:
    if isinstance(path := row.get("path"), str) and path != ".":
        yield Named(path, writes, str(row.get("kind", "")))
        if isinstance(source := row.get("from"), str):
            yield Named(source, writes, "moved away")


def _listed(value: object, kind: type) -> list[Any]:
    return [each for each in value if isinstance(each, kind)] if isinstance(value, list) else []

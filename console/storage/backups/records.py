"""The backup file format: gzipped JSON Lines, read and written in constant memory. Each line is `[kind, ...]`.

    ["seatwarden backup", FORMAT, {"version", "made", "migrations"}]
    ["rows", table, columns, rows]      any number, in any order with the entries
    ["folder", path]
    ["link", path, target]
    ["file", path, executable], then any number of ["bytes", base64]
    ["end"]

Paths are percent-encoded. Gzip's checksum and length cover every line, so truncation and damage are detected. A later
release must still read every earlier FORMAT. The tables' schema is not part of the format: `migrations` gives it.
"""

import gzip
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

import orjson
from pydantic import TypeAdapter

from agents.errors import Invalid

FORMAT = 1
TITLE = "seatwarden backup"
END = "end"
# What a writer aims at. A line is longer only by its last row.
LINE_BYTES = 1 << 20
MAX_LINE_BYTES = 256 << 20

Record = list[Any]


@dataclass(frozen=True)
class Header:
    version: str
    made: str
    # Each as app and name.
    migrations: list[tuple[str, str]]


def write(file: IO[bytes], header: Header, records: Iterable[Record]) -> None:
    with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file) as lines:
        for part in ([[TITLE, FORMAT, header]], records, [[END]]):
            lines.writelines(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE) for record in part)


def header(path: Path) -> Header:
    match next(_lines(path), None):
        case [str(title), int(number), fields] if title == TITLE:
            if number > FORMAT:
                raise from_later_release(path)
            return TypeAdapter(Header).validate_python(fields)
    raise damaged(path, "it does not begin like one")


def body(path: Path) -> Iterator[Record]:
    """Only a reader who reaches the end knows that the records were sound."""
    lines = _lines(path)
    next(lines)
    for record in lines:
        # Reading on is what makes gzip compare its checksum.
        if record == [END] and not any(True for _ in lines):
            return
        yield record
    raise damaged(path, "its end is missing")


def damaged(path: Path, cause: object) -> Invalid:
    return Invalid("bad_backup", f"{path} is not a whole backup ({cause}). Nothing was changed; use another copy.")


def from_later_release(path: Path) -> Invalid:
    return Invalid("newer_backup", f"{path} was made by a later release. Upgrade Seatwarden to restore it.")


def _lines(path: Path) -> Iterator[Any]:
    try:
        with gzip.open(path) as lines:
            yield from map(orjson.loads, iter(partial(lines.readline, MAX_LINE_BYTES), b""))
    except (EOFError, zlib.error, gzip.BadGzipFile, orjson.JSONDecodeError) as error:
        raise damaged(path, "it is cut, damaged or another kind of file") from error

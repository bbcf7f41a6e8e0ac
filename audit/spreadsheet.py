"""Writes audit events as CSV that a spreadsheet opens as it was written, and in which agents' text stays text."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator
from datetime import tzinfo

from audit import items, zones
from audit.chain import Row

COLUMNS = ("seq", "time", *items.LABELS, "summary", "payload", "local time", "zone")
# Excel's limit, in UTF-16 code units. It spills the rest of a longer cell into rows of its own.
MAX_CELL = 32_767
CUT = "… [cut here; the JSON Lines export has all of it]"

# Spreadsheets trim leading space, and some split a cell again at a semicolon or a tab.
_FORMULA = re.compile(r"""(?:^|(?<=[;\t]))(?=[ "]{0,64}[=+\-@＝＋－＠])|^(?=\s)""")
# An id or a seat's name such as 007 or 12e3 would be turned into a number, and 3-1 into a date.
_NUMERIC = re.compile(r"^(?=[0-9]+(?:e[0-9]+|(?:-[0-9]+)*)$)")
_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(0x20), *range(0x7F, 0xA0))}


def chunks(batches: Iterable[list[Row]], zone: tzinfo) -> Iterator[bytes]:
    # Without the byte order mark, Excel reads the file in the system's legacy encoding.
    yield codecs.BOM_UTF8 + _lines([COLUMNS])
    for rows in batches:
        yield _lines(_cells(row, zone) for row in rows)


def _cells(row: Row, zone: tzinfo) -> list[str]:
    seq, time, *labels = items.header(row).values()
    texts = (*(_NUMERIC.sub("'", label or "") for label in labels), (items.payload(row) or {}).get("summary"))
    # A spreadsheet takes this form for a date and time, and `time` for text.
    local = f"{zones.local(row.time, zone):%Y-%m-%d %H:%M:%S}"
    return [seq, time, *map(_as_text, (*texts, row.payload)), local, str(zone)]


def _as_text(value: object) -> str:
    text = _FORMULA.sub("'", str(value or "").translate(_CONTROLS))
    units = text.encode("utf-16-le")
    if len(units) <= 2 * MAX_CELL:
        return text
    return units[: 2 * (MAX_CELL - len(CUT))].decode("utf-16-le", errors="ignore") + CUT


def _lines(rows: Iterable[Iterable[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()

"""Exports audit events as JSON Lines or CSV, oldest first, in constant memory.

Between two chunks a generator holds no cursor, transaction or lock, so any thread may ask for the next one.
"""

import io
import re
from collections.abc import Iterable, Iterator
from csv import writer

from audit import exposures, items, keys, search, table, verify
from audit.chain import Row
from audit.checkpoints import Checkpoint
from audit.errors import ChainBroken
from audit.exportfile import line
from audit.query import parse
from audit.walk import REMOVALS, ChainVerifier

CSV_COLUMNS = ("seq", "time", *items.LABELS, "summary", "payload")

# Spreadsheets trim leading space, and some split a cell again at a semicolon or a tab.
_FORMULA = re.compile(r"""(?:^|(?<=[;\t]))(?=[ "]{0,64}[=+\-@＝＋－＠])|^(?=\s)""")
_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(0x20), *range(0x7F, 0xA0))}


def jsonl(text: str = "") -> Iterator[bytes]:
    """With no search text this is the whole chain, and its last line carries a checkpoint if the chain verifies."""
    if text.strip():
        return (b"".join(map(line, rows)) for rows in search.batches(parse(text)))
    return _whole_chain()


def csv(text: str = "") -> Iterator[bytes]:
    yield _csv_lines([CSV_COLUMNS])
    for rows in search.batches(parse(text)):
        yield _csv_lines(map(_cells, rows))


def _whole_chain() -> Iterator[bytes]:
    """A broken chain is exported too, since it is evidence, but unsigned."""
    witness = _ExportSigner()
    held: list[Row] = []
    for rows in table.batches(table.BEFORE_ALL):
        witness.see(rows)
        shown = witness.withholding(list(map(items.legible, rows)))
        # The newest event is held back until it is known whether it is the last.
        ready, held = held + shown[:-1], shown[-1:]
        yield b"".join(map(line, ready))
    for row in held:
        yield line(row, witness.sign())


class _ExportSigner:
    """Verifies the very rows that are exported, and signs for them only if they pass."""

    def __init__(self) -> None:
        self._walk: ChainVerifier | None = None
        self._withheld: list[int] = []
        try:
            self._checkpoint = keys.latest()
        except ChainBroken:
            return
        self._walk = ChainVerifier(self._checkpoint)

    def see(self, rows: list[Row]) -> None:
        try:
            if self._walk:
                self._walk.extend(row for row in rows if row.seq > verify.start_after(self._checkpoint))
        except ChainBroken:
            self._walk = None

    def withholding(self, rows: list[Row]) -> list[Row]:
        """A masked payload would not match its hash, so one that holds a stored value goes out as if erased."""
        withheld = exposures.holding([row for row in rows if row.event not in REMOVALS])
        self._withheld += sorted(withheld)
        return [row._replace(salt=None, payload=None) if row.seq in withheld else row for row in rows]

    def sign(self) -> Checkpoint | None:
        if self._walk is None:
            return None
        try:
            first = verify.conclude(self._walk, self._checkpoint).first
            return keys.sign(self._walk, first=first, erased=tuple(self._withheld))
        except ChainBroken:
            return None


def _cells(row: Row) -> list[str]:
    summary = (items.payload(row) or {}).get("summary")
    cells = (*items.header(row).values(), summary, row.payload)
    return [_FORMULA.sub("'", str(cell or "").translate(_CONTROLS)) for cell in cells]


def _csv_lines(rows: Iterable[Iterable[str]]) -> bytes:
    text = io.StringIO()
    writer(text).writerows(rows)
    return text.getvalue().encode()

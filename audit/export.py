"""Exports audit events as JSON Lines or CSV, oldest first, in constant memory.

Between two chunks a generator holds no cursor, transaction or lock, so any thread may ask for the next one.
"""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, tzinfo

from audit import exposures, items, keys, search, selections, spreadsheet, table, verify
from audit.chain import Row
from audit.checkpoints import Checkpoint
from audit.errors import ChainBroken
from audit.exportfile import line
from audit.query import Query, parse
from audit.walk import REMOVALS, ChainVerifier, intact


def jsonl(text: str = "", zone: tzinfo = UTC) -> Iterator[bytes]:
    """With no search text this is the whole chain. Either way, the last line is signed if the chain verifies."""
    return _selection(parse(text, zone)) if text.strip() else _whole_chain()


def csv(text: str = "", zone: tzinfo = UTC) -> Iterator[bytes]:
    return spreadsheet.chunks(map(exposures.masked, search.batches(parse(text, zone))), zone)


def _selection(query: Query) -> Iterator[bytes]:
    digest, is_intact = hashlib.sha256(), True
    held: list[bytes] = []
    for rows in search.batches(query):
        is_intact = is_intact and all(map(intact, rows))
        lines = [selections.marked(line(row)) for row in exposures.masked(rows)]
        digest.update(b"".join(lines))
        *ready, last = [*held, *lines] or [b""]
        held = [last]
        yield b"".join(ready)
    for last in filter(None, held):
        with suppress(ChainBroken):
            # An event that was rewritten with a fresh hash is intact, and only the whole chain shows it up.
            verify.verify()
            last = selections.with_signature(last, keys.sign_selection(digest.hexdigest())) if is_intact else last
        yield last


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

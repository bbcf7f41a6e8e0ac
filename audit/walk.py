"""Checks a sequence of events against the hash chain, in the same way for a database and for an exported file.

Memory grows only with the number of erasures.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import orjson

from audit.chain import GENESIS, SALT_BYTES, VERSION, Row, event_hash, payload_digest
from audit.checkpoints import Checkpoint
from audit.errors import ChainBroken
from audit.events import EventName

REMOVALS = frozenset({EventName.AUDIT_ERASED, EventName.AUDIT_ARCHIVED})


@dataclass(frozen=True)
class Verified:
    first: int
    last: int
    signed: int  # The newest event that a checkpoint covers.
    erased: tuple[int, ...]
    resumed: int  # The event that acknowledged a break, if there is one. Nothing before it was verified.

    @property
    def count(self) -> int:
        return self.last - self.first + 1


class ChainVerifier:
    """Takes events in order, and raises `Broken` at the first that is wrong in itself or does not follow."""

    def __init__(self, checkpoint: Checkpoint | None = None) -> None:
        self.first = 1
        self.last = 0
        self.head = GENESIS
        self.blank: list[int] = []
        self.resumed = checkpoint.first if checkpoint and checkpoint.first > 1 else 0
        self._checkpoint = checkpoint
        self._signed = checkpoint.last if checkpoint else 0
        self._erased: set[int] = set()
        self._start = GENESIS
        self._archived = (0, GENESIS.hex())

    def extend(self, rows: Iterable[Row]) -> None:
        for row in rows:
            if not intact(row):
                raise ChainBroken(row.seq, f"Event {row.seq} was altered or moved: it does not match its hash.")
            if not self.last:
                self._begin(row)
            if row.seq != self.last + 1:
                raise _missing(self.last + 1)
            if row.previous != self.head:
                raise ChainBroken(
                    self.last, f"Event {self.last} was rewritten: it is not the one that {row.seq} follows."
                )
            self.last, self.head = row.seq, row.hash
            if row.seq == self._signed:
                self._match_checkpoint()
            if row.payload is None:
                self.blank.append(row.seq)
            elif row.event in REMOVALS:
                self._note_removal(row.seq, row.event, row.payload)

    def check_start(self) -> None:
        """The events before the first, if there were any, left by a recorded archiving or were set aside."""
        signed_from = self._checkpoint.first if self._checkpoint else 1
        if self.first == signed_from == self.resumed:
            return
        if self._archived != (self.first - 1, self._start.hex()):
            raise _missing(max(self._archived[0] + 1, signed_from))

    def finish(self, checkpoint: Checkpoint) -> Verified:
        if self.last < checkpoint.last:
            raise ChainBroken(
                self.last + 1,
                f"Event {self.last + 1} is missing: a checkpoint covers events up to {checkpoint.last}, "
                "so the end was cut off or this is an older copy.",
            )
        if unexplained := set(self.blank) - self._erased - set(checkpoint.erased):
            seq = min(unexplained)
            raise ChainBroken(seq, f"Event {seq} has lost its payload, and no event records that it was erased.")
        return Verified(self.first, self.last, checkpoint.last, tuple(self.blank), self.resumed)

    def _begin(self, row: Row) -> None:
        if self._checkpoint and row.seq > self._signed + 1:
            raise _missing(self._signed + 1)
        self.first, self.last = row.seq, row.seq - 1
        self._start = self.head = row.previous
        if row.event == EventName.AUDIT_ACKNOWLEDGED:
            self.resumed = row.seq
        if self.last == self._signed:
            self._match_checkpoint()

    def _match_checkpoint(self) -> None:
        if self._checkpoint and self._checkpoint.hash != self.head.hex():
            raise ChainBroken(
                self.last,
                f"Event {self.last} is not the one that was signed: "
                "the chain was rewritten at or before it, or the database was swapped.",
            )

    def _note_removal(self, seq: int, event: str, payload: str) -> None:
        try:
            removal = orjson.loads(payload)
            if event == EventName.AUDIT_ERASED:
                self._erased.add(int(removal["seq"]))
            else:
                self._archived = (int(removal["last"]), removal["head"])
        except (KeyError, TypeError, ValueError):
            raise ChainBroken(seq, f"Event {seq} records a removal without saying of what.") from None


def intact(row: Row) -> bool:
    try:
        if row.version != VERSION or event_hash(row) != row.hash:
            return False
        if row.payload is None or row.salt is None:
            return row.payload is None and row.salt is None
        # With a salt of any other length, bytes could be moved between it and the payload.
        return len(row.salt) == SALT_BYTES and payload_digest(row.salt, row.payload) == row.digest
    except (AttributeError, TypeError, ValueError):
        # SQLite lets any column hold any type.
        return False


def _missing(seq: int) -> ChainBroken:
    return ChainBroken(seq, f"Event {seq} is missing or out of order.")

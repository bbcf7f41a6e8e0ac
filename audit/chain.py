"""Defines how an audit event is hashed and linked to the one before it.

The format is frozen: a different format gets a new version number, and this one stays verifiable.
"""

import os
from hashlib import sha256
from typing import NamedTuple

VERSION = 1
GENESIS = bytes(32)
SALT_BYTES = 16


class Row(NamedTuple):
    """An event as it is stored. A tuple, because verification builds millions of them."""

    seq: int
    version: int
    time: int  # Microseconds since 1970, UTC.
    event: str
    actor: str
    seat: str
    run: str
    action: str
    tool: str
    verdict: str
    previous: bytes
    digest: bytes
    hash: bytes
    salt: bytes | None
    payload: str | None


KEPT_BY_ERASURE = tuple(column for column in Row._fields if column not in ("salt", "payload"))


def payload_digest(salt: bytes, payload: str) -> bytes:
    """The salt is erased with the payload, so the digest that remains cannot confirm a guess at it."""
    return sha256(salt + payload.encode()).digest()


def event_hash(row: Row) -> bytes:
    """No field is written with a NUL in it and their number is fixed, so the joined text splits in one way only."""
    fields = (
        f"seatwarden.event.v{row.version:d}",
        f"{row.seq:d}",
        f"{row.time:d}",
        row.event,
        row.actor,
        row.seat,
        row.run,
        row.action,
        row.tool,
        row.verdict,
        row.previous.hex(),
        row.digest.hex(),
    )
    return sha256("\0".join(fields).encode()).digest()


def link(seq: int, previous: bytes, time: int, labels: tuple[str, str, str, str, str, str, str], payload: str) -> Row:
    """Make the event that follows `previous`. The labels are event, actor, seat, run, action, tool and verdict."""
    if "\0" in "".join(labels):
        raise ValueError("An event's labels cannot hold a NUL character.")
    salt = os.urandom(SALT_BYTES)
    row = Row(seq, VERSION, time, *labels, previous, payload_digest(salt, payload), b"", salt, payload)
    return row._replace(hash=event_hash(row))

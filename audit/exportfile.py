"""The JSON Lines format of exports and archives, and its verifier, which needs only the file and a public key."""

import codecs
from collections.abc import Iterable
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Any

import orjson
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from audit import items, selections
from audit.chain import Row
from audit.checkpoints import Checkpoint, authentic
from audit.errors import AuditError, ChainBroken
from audit.events import EventName
from audit.selections import PAYLOAD, Selection
from audit.walk import ChainVerifier, Verified, intact

MAX_LINE_BYTES = 64 * 1024 * 1024
_ACKNOWLEDGED = f',"event":"{EventName.AUDIT_ACKNOWLEDGED}",'.encode()


def line(row: Row, checkpoint: Checkpoint | None = None) -> bytes:
    """The payload comes last and exactly as it is stored, since those are the bytes that were hashed."""
    return _opening(row, checkpoint) + PAYLOAD + (row.payload or "null").encode() + b"}\n"


def verify_file(path: Path, public_key: str) -> Verified | Selection:
    key = _parse_key(public_key)
    try:
        with path.open("rb") as file:
            lines = iter(lambda: file.readline(MAX_LINE_BYTES), b"")
            first = _first_line(next(lines, b""))
            if selections.is_marked(first):
                return selections.verify(chain([first], lines), key)
            walk, checkpoint = _walk(chain([first], lines), key)
    except OSError as error:
        raise AuditError("unreadable", f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if checkpoint is None:
        raise ChainBroken(
            walk.last + 1,
            f"No checkpoint follows event {walk.last}: the file was cut off, or made from a broken chain.",
        )
    if walk.first != checkpoint.first:
        raise ChainBroken(checkpoint.first, f"Event {checkpoint.first} should be the first in the file, and is not.")
    verified = walk.finish(checkpoint)
    if walk.head.hex() != checkpoint.hash:
        raise ChainBroken(walk.last, f"Event {walk.last} is not the one that was signed: the file was rewritten.")
    return verified


def _first_line(text: bytes) -> bytes:
    """Refuses, with no alarm, a file that is plainly not an export as it was written."""
    advice = "Export JSON Lines with `seatwarden audit export --output FILE`."
    if text.removeprefix(codecs.BOM_UTF8).startswith(b"seq,"):
        raise AuditError("not_an_export", f"The file is a CSV export, which has no hashes to verify. {advice}")
    if text.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise AuditError("not_an_export", f"The file was saved again as UTF-16, as PowerShell's `>` does. {advice}")
    if not text:
        raise AuditError("not_an_export", f"The file is empty, as after a search that matched nothing. {advice}")
    return text.removeprefix(codecs.BOM_UTF8)


def _walk(lines: Iterable[bytes], key: Ed25519PublicKey) -> tuple[ChainVerifier, Checkpoint | None]:
    """The walk starts afresh at an acknowledged break. That counts only if the checkpoint names the same start."""
    walk, checkpoint, fault = ChainVerifier(), None, None
    is_gap = False
    for text in lines:
        opening = text.partition(PAYLOAD)[0]
        if _ACKNOWLEDGED in opening:
            walk, fault = ChainVerifier(), None
        if fault is None:
            try:
                is_gap = False
                row, checkpoint = _parse(text, walk.last + 1, key)
                is_gap = row.seq > walk.last + 1 and intact(row)
                walk.extend([row])
            except ChainBroken as broken:
                fault = broken
    if fault and is_gap and b',"checkpoint":' not in opening:
        raise AuditError(
            "unsigned",
            f"The file has no signature and skips event {fault.seq}, so it cannot be verified. A search narrowed it, "
            "or the chain was broken when it was made. Run `seatwarden audit verify`, then export again.",
        )
    if fault:
        raise fault
    return walk, checkpoint


def _opening(row: Row, checkpoint: Checkpoint | None) -> bytes:
    fields = items.header(row) | {
        "version": row.version,
        "previous": row.previous.hex(),
        "digest": row.digest.hex(),
        "hash": row.hash.hex(),
        "salt": None if row.salt is None else row.salt.hex(),
    }
    if checkpoint:
        fields["checkpoint"] = checkpoint
    return orjson.dumps(fields).removesuffix(b"}")


def _parse(text: bytes, expected: int, key: Ed25519PublicKey) -> tuple[Row, Checkpoint | None]:
    opening, _, rest = text.rstrip(b"\r\n").partition(PAYLOAD)
    try:
        fields = orjson.loads(opening + b"}")
        row = _row(fields, rest.removesuffix(b"}").decode())
        checkpoint = _checkpoint(fields["checkpoint"], key) if "checkpoint" in fields else None
        # Writing the line again shows up what no hash would: an added key, or a repeated one.
        if rest.endswith(b"}") and opening == _opening(row, checkpoint):
            return row, checkpoint
    except (KeyError, OverflowError, TypeError, ValueError):
        pass
    raise ChainBroken(expected, f"Event {expected} was altered: its line is not as an export writes it.")


def _row(fields: dict[str, Any], payload: str) -> Row:
    event, actor, seat, run, action, tool, verdict = (fields[label] or "" for label in items.LABELS)
    previous, digest, own_hash = (bytes.fromhex(fields[name]) for name in ("previous", "digest", "hash"))
    return Row(
        *(int(fields["seq"]), int(fields["version"]), items.to_micros(datetime.fromisoformat(fields["time"]))),
        *(event, actor, seat, run, action, tool, verdict),
        *(previous, digest, own_hash),
        salt=None if fields["salt"] is None else bytes.fromhex(fields["salt"]),
        payload=None if payload == "null" else payload,
    )


def _checkpoint(fields: Any, key: Ed25519PublicKey) -> Checkpoint:
    checkpoint = authentic(fields, key)
    if checkpoint is None:
        raise ChainBroken(None, "The file's checkpoint was altered, or signed by another key than the one given.")
    return checkpoint


def _parse_key(public_key: str) -> Ed25519PublicKey:
    try:
        return Ed25519PublicKey.from_public_bytes(bytes.fromhex(public_key))
    except ValueError:
        raise AuditError(
            "bad_public_key", "A public key is 64 hexadecimal digits. `seatwarden audit key` prints it."
        ) from None

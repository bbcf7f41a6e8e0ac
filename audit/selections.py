"""The signature of a filtered export, which has gaps and so cannot be checked as a chain.

It covers the file's bytes, and says that they were taken from a chain that verified. Its format is frozen.
"""

import hashlib
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from audit.errors import AuditError, ChainBroken

# A quote inside a JSON string is escaped, so these bytes first occur where the payload begins.
PAYLOAD = b',"payload":'
_MARK = b',"filtered":true'
_SIGNATURE = re.compile(rb',"signature":"([0-9a-f]{128})"\Z')


@dataclass(frozen=True)
class Selection:
    count: int


def marked(line: bytes) -> bytes:
    return line.replace(PAYLOAD, _MARK + PAYLOAD, 1)


def is_marked(line: bytes) -> bool:
    return _MARK in line.partition(PAYLOAD)[0]


def with_signature(line: bytes, signature: bytes) -> bytes:
    return line.replace(PAYLOAD, b',"signature":"' + signature.hex().encode() + b'"' + PAYLOAD, 1)


def message(sha256: str) -> bytes:
    """`sha256` is that of all the lines, without the signature."""
    return f"seatwarden.selection.v1\0{sha256}".encode()


def verify(lines: Iterable[bytes], key: Ed25519PublicKey) -> Selection:
    digest, count, signature = hashlib.sha256(), 0, None
    for line in lines:
        opening, separator, rest = line.rstrip(b"\r\n").partition(PAYLOAD)
        if signature:
            raise ChainBroken(None, "The filtered export was altered: there are lines after its signature.")
        signature = _SIGNATURE.search(opening)
        digest.update(opening[: signature.start() if signature else None] + separator + rest + b"\n")
        count += 1
    if signature is None:
        raise AuditError(
            "unsigned",
            "This filtered export has no signature, so it cannot be verified: its end was cut off, or the chain was "
            "broken when it was made. Run `seatwarden audit verify`, then export again.",
        )
    with suppress(InvalidSignature):
        key.verify(bytes.fromhex(signature[1].decode()), message(digest.hexdigest()))
        return Selection(count)
    raise ChainBroken(None, "The filtered export was altered, or signed by another key than the one given.")

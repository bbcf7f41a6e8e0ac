"""Defines a checkpoint: a signed statement of the chain's range of events and its last hash.

The signed format is frozen, like that of an event.
"""

import re
from dataclasses import dataclass, replace
from typing import Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey


@dataclass(frozen=True)
class Checkpoint:
    """Events `first` to `last` exist and the last one has `hash`, all hexadecimal text being lower case."""

    first: int
    last: int
    hash: str
    time: int
    # Erased payloads whose erasing event comes after `last`. Only an archive has any.
    erased: tuple[int, ...] = ()
    signature: str = ""

    def message(self) -> bytes:
        numbers = [f"{number:d}" for number in (self.first, self.last, self.time, *self.erased)]
        return "\0".join(["seatwarden.checkpoint.v1", bytes.fromhex(self.hash).hex(), *numbers]).encode()

    def signed(self, key: Ed25519PrivateKey) -> "Checkpoint":
        return replace(self, signature=key.sign(self.message()).hex())


def authentic(fields: Any, key: Ed25519PublicKey) -> Checkpoint | None:
    """The checkpoint that parsed JSON describes, if it is one and this key signed it."""
    try:
        checkpoint = Checkpoint(**{**fields, "erased": tuple(fields["erased"])})
        key.verify(bytes.fromhex(checkpoint.signature), checkpoint.message())
    except (InvalidSignature, KeyError, TypeError, ValueError):
        return None
    # No other spelling of a signature counts, so that not one byte of an export can change unnoticed.
    return checkpoint if re.fullmatch("[0-9a-f]+", checkpoint.signature) else None

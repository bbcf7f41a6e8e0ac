"""Signs and verifies capabilities and receipts with Ed25519.

Each signature covers the message's type, so one kind cannot be passed off as the other.
"""

import hashlib
from pathlib import Path
from typing import TypeVar

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from agents.runner.messages import Capability, Receipt, Signed
from vault.disk import write_durably

S = TypeVar("S", Capability, Receipt)

# What the first receipt follows.
ORIGIN = "0" * 64


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def public(key: Ed25519PrivateKey) -> str:
    return key.public_key().public_bytes_raw().hex()


def save_key(path: Path, key: Ed25519PrivateKey) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_durably(path, key.private_bytes_raw())


def load_key(path: Path) -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(path.read_bytes())


def sign(message: Capability | Receipt, key: Ed25519PrivateKey) -> Signed:
    text = message.model_dump_json()
    return Signed(text=text, signature=key.sign(_labelled(type(message), text)))


def verified(kind: type[S], signed: Signed, signer: str) -> S | None:
    """The message, if the holder of that public key signed it."""
    try:
        Ed25519PublicKey.from_public_bytes(bytes.fromhex(signer)).verify(signed.signature, _labelled(kind, signed.text))
        return kind.model_validate_json(signed.text)
    except (InvalidSignature, ValueError):
        return None


def _labelled(kind: type[Capability | Receipt], text: str) -> bytes:
    return f"seatwarden {'capability' if kind is Capability else 'receipt'} 1\n{text}".encode()

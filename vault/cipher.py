"""AES-256-GCM encryption and key derivation. The format is frozen, because backups hold it for years.

A ciphertext is one format byte, a 12-byte nonce, the encrypted data and a 16-byte tag. The format byte and the caller's
context are authenticated, so a ciphertext decrypts only with the context for which it was made.
"""

import json
import os
import unicodedata
from collections.abc import Sequence

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.argon2 import Argon2id
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

KEY_BYTES = 32
_FORMAT = b"\x01"
_NONCE_BYTES = 12
_HEADER_BYTES = len(_FORMAT) + _NONCE_BYTES

Context = Sequence[str | int | Sequence[str]]


def encrypt(key: bytes, data: bytes, context: Context) -> bytes:
    # Random nonces are safe for 2**32 messages under one key, and a vault writes a few thousand.
    nonce = os.urandom(_NONCE_BYTES)
    return _FORMAT + nonce + AESGCM(key).encrypt(nonce, data, _authenticated(context))


def decrypt(key: bytes, ciphertext: bytes, context: Context) -> bytes | None:
    """None if the key, the context or any byte of the ciphertext is not the one that was used to encrypt."""
    if len(ciphertext) < _HEADER_BYTES or not ciphertext.startswith(_FORMAT):
        return None
    nonce, body = ciphertext[len(_FORMAT) : _HEADER_BYTES], ciphertext[_HEADER_BYTES:]
    try:
        return AESGCM(key).decrypt(nonce, body, _authenticated(context))
    except InvalidTag:
        return None


def key_from_random(material: bytes, salt: bytes) -> bytes:
    return HKDF(SHA256(), KEY_BYTES, salt, info=b"seatwarden master key").derive(material)


def key_from_passphrase(passphrase: str, salt: bytes) -> bytes:
    # Keyboards differ in how they compose accents. The costs are the second recommended set of RFC 9106.
    material = unicodedata.normalize("NFC", passphrase).encode("utf-8", "surrogatepass")
    return Argon2id(salt=salt, length=KEY_BYTES, iterations=3, lanes=4, memory_cost=64 * 1024).derive(material)


def _authenticated(context: Context) -> bytes:
    # JSON keeps the fields apart, so no two contexts give the same bytes.
    return _FORMAT + json.dumps(context, separators=(",", ":")).encode()

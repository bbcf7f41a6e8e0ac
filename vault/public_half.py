"""Gives the public half of a private key, which the key's own file repeats and which is no secret."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress

MAX_OVERHANG = 2

# The length leaves room for RSA with 4,096 bits, and bounds the time that a made-up key takes to load.
# A value that was found in a key file is the body alone.
_BODY = re.compile(r"(?:\A|PRIVATE KEY-----)\s*+((?:M|b3BlbnNzaC)[A-Za-z0-9\s+/=]{60,4000}+)(?:\Z|-----END)")
_SSH_ARMOUR = b"-----BEGIN OPENSSH PRIVATE KEY-----\n%b\n-----END OPENSSH PRIVATE KEY-----\n"


def public_spellings(value: str) -> bytes:
    """The base64 that a public key file or a certificate may hold for this key. It is empty for any other value."""
    found = _BODY.search(value)
    forms = _public_forms(found[1].encode()) if found else ()
    # In a certificate, the key may begin at any byte of a base64 group.
    return b" ".join(base64.b64encode(form[shift:]) for form in forms for shift in range(3))


def is_public(piece: bytes, public: bytes) -> bool:
    """Also for a piece that only just reaches past the public half, which would match what follows it by chance."""
    return piece[:-MAX_OVERHANG] in public or piece[MAX_OVERHANG:] in public


def _public_forms(body: bytes) -> Iterator[bytes]:
    # Few redactors hold a private key, so the others are spared this import.
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives import serialization

    with suppress(ValueError, TypeError, UnsupportedAlgorithm):
        is_der = body.startswith(b"M")
        load = serialization.load_der_private_key if is_der else serialization.load_ssh_private_key
        data = base64.b64decode(body) if is_der else _SSH_ARMOUR % body
        key = load(data, None, unsafe_skip_rsa_key_validation=True).public_key()
        yield key.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
        line = key.public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH)
        yield base64.b64decode(line.split()[1])

"""Generates, hashes and compares bearer tokens.

Only hashes are stored. A token has 256 random bits, so it needs no salt or slow hash.
"""

import hashlib
import hmac
import secrets

OPERATOR = "swo_"
SEAT = "sws_"
MACHINE = "swm_"


def new(prefix: str = "") -> str:
    return prefix + secrets.token_urlsafe(32)


def hashed(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def matches(token: str, stored_hash: str) -> bool:
    return hmac.compare_digest(hashed(token), stored_hash)

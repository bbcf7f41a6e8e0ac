"""Generates, hashes and compares bearer tokens.

Only hashes are stored. A token has 256 random bits, so it needs no salt or slow hash.
"""

import base64
import hashlib
import hmac
import secrets

OPERATOR = "swo_"
SEAT = "sws_"
MACHINE = "swm_"
METRICS = "swr_"


def new(prefix: str = "") -> str:
    return prefix + secrets.token_urlsafe(32)


def hashed(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def for_metrics(operator_hash: str) -> str:
    """The token that only reads `/metrics`. It follows from the operator's, so it is not stored and rotates with it."""
    digest = hmac.digest(operator_hash.encode(), b"metrics", "sha256")
    return METRICS + base64.urlsafe_b64encode(digest).decode().rstrip("=")


def matches(token: str, stored_hash: str) -> bool:
    return hmac.compare_digest(hashed(token), stored_hash)

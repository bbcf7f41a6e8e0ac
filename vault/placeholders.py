"""The placeholders that stand for secrets inside a sandbox.

A placeholder depends on the secret's name alone, so it is stable and tells nothing of the value.
"""

import hashlib
import re

PLACEHOLDER_PREFIX = "seatwarden-placeholder-"
PLACEHOLDER = re.compile(rf"{PLACEHOLDER_PREFIX}[0-9a-f]{{16}}".encode())


def placeholder(name: str) -> str:
    return PLACEHOLDER_PREFIX + hashlib.sha256(name.encode()).hexdigest()[:16]

"""Derives the token of a connected host's seat from the machine's token and the repository's path.

Seat tokens therefore need not be stored, and a seat's token reveals nothing about the machine's.
"""

import hashlib


def seat_token(machine_token: str, repository: str) -> str:
    # Not made through `agents.tokens`, whose imports would slow every hook call.
    digest = hashlib.blake2b(repository.encode(errors="replace"), key=machine_token.encode()[:64])
    return f"sws_{digest.hexdigest()[:43]}"

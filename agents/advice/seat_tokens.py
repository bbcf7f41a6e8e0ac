"""A connected host's seats need no stored tokens: each is derived from the machine's, and reveals nothing of it."""

import hashlib


def seat_token(machine_token: str, repository: str) -> str:
    # Not made through `agents.tokens`, whose imports would slow every hook call.
    digest = hashlib.blake2b(repository.encode(errors="replace"), key=machine_token.encode()[:64])
    return f"sws_{digest.hexdigest()[:43]}"

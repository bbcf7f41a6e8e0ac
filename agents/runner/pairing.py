"""Pairs a console and a runner with a six-digit code, using the SPAKE2 key exchange.

An attacker without the code gets one guess for each try, and nothing to crack offline. The runner's TLS certificate is
part of the exchange. A party in the middle must present its own certificate, so the two ends derive different keys and
each rejects the other's proof, even if every message is relayed unchanged.

    console: share  ->  runner: share  ->  console: its key, proof  ->  runner: its key and state, proof
"""

import hmac
import secrets
import threading
import time
from typing import Literal, TypeVar

from pydantic import Field

from agents.runner.messages import Count, Hex, Message, Pairing

CODE_SECONDS = 300
TRIES = 5

Side = Literal["console", "runner"]


class ConsoleClaim(Message):
    key: Hex


class RunnerClaim(Message):
    key: Hex
    # With room to advance, or it could not be revoked.
    epoch: int = Field(ge=0, lt=2**30)
    # The last of its receipts so far, from which the console follows the chain.
    seq: Count
    head: Hex


C = TypeVar("C", ConsoleClaim, RunnerClaim)


class Exchange:
    """One side of one try."""

    def __init__(self, side: Side, code: str, certificate: str) -> None:
        from spake2 import SPAKE2_A, SPAKE2_B

        role = SPAKE2_A if side == "console" else SPAKE2_B
        self._spake = role(code.encode(), idA=b"seatwarden console 1", idB=f"seatwarden runner {certificate}".encode())
        self.opening = Pairing(share=self._spake.start())

    def agree(self, theirs: Pairing) -> None:
        try:
            self._key: bytes = self._spake.finish(theirs.share)
        except Exception:
            # The library has no one error for a malformed share. It counts as a wrong code.
            self._key = secrets.token_bytes(32)

    def vouch(self, claim: ConsoleClaim | RunnerClaim) -> Pairing:
        text = claim.model_dump_json()
        return Pairing(claim=text, proof=self._proof(type(claim), text))

    def believed(self, kind: type[C], theirs: Pairing) -> C | None:
        proven = hmac.compare_digest(theirs.proof, self._proof(kind, theirs.claim))
        return kind.model_validate_json(theirs.claim) if proven else None

    def _proof(self, kind: type[ConsoleClaim | RunnerClaim], text: str) -> bytes:
        return hmac.digest(self._key, f"{'console' if kind is ConsoleClaim else 'runner'}\n{text}".encode(), "sha256")


class PairingCode:
    """A code, for as long as it is good."""

    def __init__(self, seconds: float = CODE_SECONDS) -> None:
        self.code = f"{secrets.randbelow(10**6):06}"
        self._ends = time.monotonic() + seconds
        self._tries = TRIES
        self._used = False
        self._lock = threading.Lock()

    def take_try(self) -> bool:
        """Counted before the exchange, so that neither hanging up nor trying many at once gains a guess."""
        with self._lock:
            self._tries -= 1
            return self._tries >= 0 and self._is_open()

    def use(self) -> bool:
        with self._lock:
            was_open, self._used = self._is_open(), True
            return was_open

    def _is_open(self) -> bool:
        return not self._used and time.monotonic() < self._ends

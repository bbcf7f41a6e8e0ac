"""Stores the audit's signing key and latest checkpoint.

Both are kept outside the database, so that a changed database cannot validate itself. The key is created once. If it or
the checkpoint goes missing later, that is a fault, because starting afresh would hide a truncated chain.
"""

import time
from pathlib import Path

import orjson
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.conf import settings
from filelock import FileLock

from audit import selections
from audit.chain import GENESIS
from audit.checkpoints import Checkpoint, authentic
from audit.errors import ChainBroken
from audit.models import Upkeep
from audit.transaction import flush, transactional
from audit.walk import ChainVerifier
from vault.disk import write_durably

KEY = "signing.key"
CHECKPOINT = "checkpoint.json"


def folder() -> Path:
    path = Path(settings.HOME, "audit")
    path.mkdir(mode=0o700, exist_ok=True)
    return path


def lock(name: str) -> FileLock:
    return FileLock(folder() / f"{name}.lock")


def public_key() -> str:
    return _key().public_key().public_bytes_raw().hex()


def sign(walk: ChainVerifier, *, first: int, erased: tuple[int, ...] = ()) -> Checkpoint:
    """Only the head of a walk is ever signed, never a hash that was merely read."""
    # If a power cut took back a signed event, the chain would look as if it had been cut short.
    flush()
    return Checkpoint(first, walk.last, walk.head.hex(), time.time_ns() // 1000, erased).signed(_key())


def sign_selection(sha256: str) -> bytes:
    flush()
    return _key().sign(selections.message(sha256))


def latest() -> Checkpoint:
    key = _key().public_key()
    path = folder() / CHECKPOINT
    try:
        checkpoint = authentic(orjson.loads(path.read_bytes()), key)
    except (FileNotFoundError, orjson.JSONDecodeError):
        checkpoint = None
    if checkpoint is None:
        raise ChainBroken(
            None, f"The checkpoint {path} is missing or altered, so the end of the chain cannot be trusted."
        )
    return checkpoint


def store(checkpoint: Checkpoint) -> None:
    write_durably(folder() / CHECKPOINT, orjson.dumps(checkpoint))


def replace_if_lost() -> None:
    """Only for an acknowledged break, whose event names the new key."""
    try:
        _key()
    except ChainBroken:
        write_durably(folder() / KEY, Ed25519PrivateKey.generate().private_bytes_raw())


def _key() -> Ed25519PrivateKey:
    path = folder() / KEY
    if not path.exists():
        _create(path)
    try:
        return Ed25519PrivateKey.from_private_bytes(path.read_bytes())
    except (FileNotFoundError, ValueError):
        raise ChainBroken(
            None, f"The signing key {path} is missing or damaged, so no checkpoint can be trusted."
        ) from None


def _create(path: Path) -> None:
    with lock("key"):
        if path.exists() or Upkeep.objects.get().has_key:
            return
        key = Ed25519PrivateKey.generate()
        # In this order a crash never leaves a key without its checkpoint, which would read as tampering.
        store(Checkpoint(1, 0, GENESIS.hex(), time.time_ns() // 1000).signed(key))
        write_durably(path, key.private_bytes_raw())
        transactional(Upkeep.objects.update)(has_key=True)

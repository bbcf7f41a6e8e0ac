"""Sets up the vault's master key, unlocks the vault with it, and rotates it.

A key file is refused if it lies in a folder that a seat can read.
"""

import threading
from dataclasses import dataclass, field
from pathlib import Path

from agents.core import actions, lifecycle, seats
from agents.errors import Conflict, Invalid
from agents.secrets import exposure_check, manage
from agents.states import Status
from audit.events import EventName
from audit.transaction import transactional
from vault import changes, masterkey, store
from vault.errors import VaultError
from vault.masterkey import MasterKey
from vault.models import Source

# Whoever has the old passphrase or file could derive the new key from it too.
_SAME_KEY = {
    Source.PASSPHRASE: "That is the vault's passphrase already, so the key was not changed. Choose another.",
    Source.KEY_FILE: "That key file holds the vault's present key, so the key was not changed. Name a file that does "
    "not exist yet (`--key-file FILE`), and it is created with a new key.",
}

_changing = threading.Lock()


@dataclass(frozen=True)
class Choice:
    """Where a new key is to be kept. With no source, a passphrase or key file stands for its own."""

    source: Source | None = None
    passphrase: str = field(default="", repr=False)
    key_file: str = ""


@dataclass(frozen=True)
class VaultState(store.Status):
    # It must be unlocked before a secret can be stored. Unlike `sealed`, this also holds of an empty one.
    locked: bool
    # The operator must choose a passphrase or a key file before a secret can be stored.
    needs_choice: bool


def state() -> VaultState:
    status, keyless = store.status(), store.key() is None
    locked = status.sealed or (keyless and status.source is Source.PASSPHRASE)
    needs_choice = keyless and not locked and not masterkey.has_default_source()
    return VaultState(**vars(status), locked=locked, needs_choice=needs_choice)


def set_up(choice: Choice) -> None:
    """Give an empty vault its key. An earlier key protects nothing then, so it need not be at hand."""
    with _changing:
        if store.status().secrets:
            raise Conflict(
                "not_empty", "The vault holds secrets. Change its key with `seatwarden secret rotate-master`."
            )
        _replace(store.key(), _create(choice))


def rotate(choice: Choice) -> None:
    """Re-encrypt every secret under a new key. With no choice made, a key in the keyring is replaced there."""
    with _changing:
        status, old = store.status(), store.key()
        if status.source is None:
            raise Conflict("needs_key", "The vault has no master key yet. Make one with `seatwarden secret init`.")
        if old is None:
            raise Conflict("sealed", f"The old key is needed first. {status.problem}")
        new = _create(Choice(old.source, key_file=old.file) if choice == Choice() else choice)
        if masterkey.has_same_origin(old, new, choice.passphrase):
            raise Invalid("same_key", _SAME_KEY[new.source])
        _replace(old, new)


def unlock(passphrase: str = "", key_file: str = "") -> None:
    """With neither, the keyring or the known key file is tried again."""
    with _changing:
        if store.key() is None:
            store.unlock(passphrase=passphrase, key_file=_checked_key_file(key_file))
            manage.note(EventName.VAULT_UNLOCKED, "unlock the vault")
            exposure_check.after_unlock()
            for action in actions.in_status(Status.QUEUED).filter(advised=False):
                lifecycle.wake(action)


def _create(choice: Choice) -> MasterKey:
    given = {Source.PASSPHRASE: choice.passphrase, Source.KEY_FILE: choice.key_file, choice.source: choice.source}
    if sum(map(bool, given.values())) > 1:
        raise Invalid("bad_source", "A key has one source. Give a passphrase, or a key file, or name the keyring.")
    return masterkey.create(choice.source, passphrase=choice.passphrase, key_file=_checked_key_file(choice.key_file))


def _replace(old: MasterKey | None, new: MasterKey) -> None:
    try:
        _rekey(old, new)
    except Exception:
        masterkey.discard(new)
        raise
    if old:
        _discard(old)


def _discard(old: MasterKey) -> None:
    try:
        masterkey.discard(old)
    except VaultError as error:
        message = f"The new key is in use, but the keyring still holds the old one. Delete master-key-{old.id} there."
        raise Conflict("old_key_left", message) from error


@transactional
def _rekey(old: MasterKey | None, new: MasterKey) -> None:
    is_first = not changes.has_key()
    versions = changes.rekey(old, new)
    if is_first:
        manage.note(EventName.VAULT_CREATED, "set up the vault", source=new.source.value)
    else:
        manage.note(EventName.VAULT_REKEYED, "replace the master key", source=new.source.value, versions=versions)


def _checked_key_file(key_file: str) -> Path | None:
    if not key_file:
        return None
    if "\0" in key_file or not key_file.startswith(("/", "~/")):
        raise Invalid("bad_key_file", "key_file: give an absolute path, such as ~/.config/seatwarden/master.key.")
    path = Path(key_file).expanduser()
    real = path.resolve()
    for seat in seats.listed():
        if any(real.is_relative_to(folder) for folder in (seat.workspace, *seat.toolchains)):
            raise Invalid("bad_key_file", f"The seat {seat.name} could read {path}. Keep the key file elsewhere.")
    return path

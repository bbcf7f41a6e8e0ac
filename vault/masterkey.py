"""Creates the vault's master key, and loads it from the OS keyring, a passphrase or a key file.

The key never comes from an environment variable's value or from inside the data folder. These calls can be slow and
change no row. A new key is saved in its source before anything is encrypted with it.
"""

import os
import secrets
from dataclasses import dataclass, field
from pathlib import Path

from django.conf import settings

from vault import cipher, keychain
from vault.disk import write_durably
from vault.errors import BadInput, VaultError
from vault.models import Header, Source

MIN_PASSPHRASE_LENGTH = 12
MAX_KEY_FILE_BYTES = 1024 * 1024


@dataclass(frozen=True)
class MasterKey:
    id: str
    source: Source
    secret: bytes = field(repr=False)
    file: str = ""

    def proof(self) -> bytes:
        return cipher.encrypt(self.secret, b"", ["master key", self.id])

    def fits(self, header: Header) -> bool:
        return cipher.decrypt(self.secret, bytes(header.proof), ["master key", header.key_id]) is not None


def create(source: Source | None = None, *, passphrase: str = "", key_file: Path | None = None) -> MasterKey:
    """A new key. With no source it takes the first at hand: what is given, the configured key file, the keyring."""
    key_id = secrets.token_hex(16)
    match source or _default_source(passphrase, key_file):
        case Source.PASSPHRASE:
            if len(passphrase) < MIN_PASSPHRASE_LENGTH:
                raise BadInput(
                    "weak_passphrase", f"A passphrase needs {MIN_PASSPHRASE_LENGTH} characters or more. Add some words."
                )
            return _from_passphrase(key_id, passphrase)
        case Source.KEY_FILE:
            if key_file:
                _write_if_missing(_outside_home(key_file))
            return _from_file(key_id, key_file)
        case Source.KEYRING:
            keychain.create(settings.HOME, _entry(key_id), secrets.token_hex(cipher.KEY_BYTES))
            return _from_keyring(key_id)


def find(header: Header, *, passphrase: str = "", key_file: Path | None = None) -> MasterKey:
    """The key that the vault is encrypted with."""
    match Source(header.source):
        case Source.PASSPHRASE:
            if not passphrase:
                raise VaultError("sealed", "The vault needs its passphrase. Run `seatwarden secret unlock`.")
            key = _from_passphrase(header.key_id, passphrase)
            wrong = BadInput("wrong_passphrase", "That is not the vault's passphrase. Try again.")
        case Source.KEY_FILE:
            key = _from_file(header.key_id, key_file or _recorded_file(header))
            wrong = BadInput("wrong_key", "The key file is not this vault's. Name the one that it was set up with.")
        case Source.KEYRING:
            key = _from_keyring(header.key_id)
            wrong = BadInput("wrong_key", "The keyring's master key is not this vault's. Restore the keyring entry.")
    if not key.fits(header):
        raise wrong
    return key


def has_same_origin(old: MasterKey, new: MasterKey, passphrase: str = "") -> bool:
    """Whether the passphrase or key file behind a new key is also the one behind the old key."""
    if old.source is not new.source or new.source is Source.KEYRING:
        return False
    if new.source is Source.PASSPHRASE:
        return _from_passphrase(old.id, passphrase).secret == old.secret
    return _from_file(old.id, Path(new.file) if new.file else None).secret == old.secret


def discard(key: MasterKey) -> None:
    """Remove a key that the vault does not use from the keyring. A key file is the operator's own, and stays."""
    if key.source is Source.KEYRING and not Header.objects.filter(key_id=key.id).exists():
        keychain.delete(settings.HOME, _entry(key.id))


def key_file_problem() -> str:
    """Why SEATWARDEN_KEY_FILE could not give a key, if it is set."""
    try:
        if settings.KEY_FILE:
            _from_file("trial", None)
    except VaultError as error:
        return error.message
    return ""


def has_default_source() -> bool:
    """Whether a key can be made without the operator choosing where it goes."""
    return bool(settings.KEY_FILE) or keychain.available()


def _default_source(passphrase: str, key_file: Path | None) -> Source:
    if passphrase:
        return Source.PASSPHRASE
    if key_file or settings.KEY_FILE:
        return Source.KEY_FILE
    if keychain.available():
        return Source.KEYRING
    raise VaultError(
        "needs_key",
        "The vault has no master key yet, and no unlocked OS keyring is here to hold one. "
        "Choose one on the Vault page, or run `seatwarden secret init` with --passphrase or --key-file FILE.",
    )


def _from_passphrase(key_id: str, passphrase: str) -> MasterKey:
    return MasterKey(key_id, Source.PASSPHRASE, cipher.key_from_passphrase(passphrase, key_id.encode()))


def _entry(key_id: str) -> str:
    return f"master-key-{key_id}"


def _from_keyring(key_id: str) -> MasterKey:
    material = keychain.read(settings.HOME, _entry(key_id))
    if material is None:
        raise VaultError(
            "key_missing", "This keyring does not hold the vault's master key. Log in as the user who set the vault up."
        )
    return MasterKey(key_id, Source.KEYRING, cipher.key_from_random(material.encode(), key_id.encode()))


def _recorded_file(header: Header) -> Path | None:
    """None leaves the choice to the environment, which is how a vault finds its key file on another machine."""
    path = Path(header.key_file)
    return path if header.key_file and (os.path.exists(path) or not settings.KEY_FILE) else None


def _from_file(key_id: str, chosen: Path | None) -> MasterKey:
    named = chosen or settings.KEY_FILE
    if named is None:
        raise VaultError("key_missing", "No key file is named. Set SEATWARDEN_KEY_FILE to its path.")
    path = _outside_home(named)
    try:
        # Opening a pipe would wait for a writer.
        if not path.is_file():
            raise VaultError("key_missing", f"There is no key file at {path}. Put it there, or name another.")
        with path.open("rb") as file:
            material = file.read(MAX_KEY_FILE_BYTES + 1)
    except OSError as error:
        raise BadInput("bad_key_file", f"Cannot read {path}: {error.strerror}. Check its permissions.") from error
    if not cipher.KEY_BYTES <= len(material) <= MAX_KEY_FILE_BYTES:
        raise BadInput(
            "bad_key_file",
            f"{path} is no key file, which holds from 32 bytes to 1 MiB. Make one with `head -c 32 /dev/urandom`.",
        )
    key = cipher.key_from_random(material, key_id.encode())
    return MasterKey(key_id, Source.KEY_FILE, key, str(path) if chosen else "")


def _outside_home(path: Path) -> Path:
    if "\0" in str(path):
        raise BadInput("bad_key_file", "The key file's path holds a NUL character. Name another.")
    absolute = Path(os.path.abspath(os.path.expanduser(path)))
    if Path(os.path.realpath(absolute)).is_relative_to(settings.HOME.resolve()):
        raise BadInput(
            "bad_key_file", f"{path} is inside the data folder, beside what it should protect. Keep it elsewhere."
        )
    return absolute


def _write_if_missing(path: Path) -> None:
    if os.path.lexists(path):
        return
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_durably(path, secrets.token_bytes(cipher.KEY_BYTES), replace=False)
    except OSError as error:
        message = f"Cannot create {path}: {error.strerror}. Name another place, or put 32 random bytes there yourself."
        raise BadInput("bad_key_file", message) from error

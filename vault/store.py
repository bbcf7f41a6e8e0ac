"""Reads the vault: holds this process's decrypted snapshot, and provides the secrets' values and the redactor.

Values and redactor come from the same snapshot, so a value is never returned before the redactor can mask it.
"""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from django.conf import settings

from vault import masterkey
from vault.bindings import Bindings
from vault.encoded_forms import MIN_LENGTH
from vault.errors import UnknownSecret, VaultError
from vault.masterkey import MasterKey
from vault.models import Header, Source, Version
from vault.redactor import Redactor

_SHAPES_ONLY = Redactor()
_HEADER_LOST = "The record of the vault's master key is gone. Restore a backup, or delete the secrets."


@dataclass(frozen=True)
class Secret:
    """All that may be shown of a secret."""

    name: str
    version: int
    hosts: tuple[str, ...]
    seats: tuple[str, ...]
    updated: datetime
    last_used: datetime | None


@dataclass(frozen=True)
class Status:
    # None until the first key is made.
    source: Source | None
    key_file: str | None
    secrets: int
    sealed: bool
    # Why the key is not at hand, and what to do about it.
    problem: str
    # Secrets with a version that cannot be decrypted, and those whose value is too short to be redacted.
    damaged: tuple[str, ...]
    unredacted: tuple[str, ...]


@dataclass(frozen=True)
class _Snapshot:
    revision: str | None
    key: MasterKey | None
    problem: str
    newest: Mapping[str, Version]
    values: Mapping[str, str | None] = field(default_factory=dict, repr=False)
    redactor: Redactor = _SHAPES_ONLY
    # It holds values, if only those of deleted secrets, and has no key to read them with.
    blind: bool = False

    @property
    def sealed(self) -> bool:
        return self.key is None and bool(self.newest)


_snapshots: dict[Path, _Snapshot] = {}
_loading = threading.Lock()


def start() -> None:
    """Read the vault, and unseal it where its key is in the keyring or a file. A missing key leaves it sealed."""
    with _loading:
        _snapshots[settings.HOME] = _load(None)


def refresh(key: MasterKey | None = None) -> None:
    """Take in what has changed, at the cost of one query if nothing has. `key` is one that may now be the vault's."""
    with _loading:
        held = _snapshots.get(settings.HOME)
        if held is None or held.revision != _revision() or (key and not held.key):
            loaded = _load(key, held.key if held else None)
            # A rotation elsewhere can seal this process while actions run, whose results still need their masks.
            _snapshots[settings.HOME] = replace(loaded, redactor=held.redactor) if held and loaded.blind else loaded


def redactor() -> Redactor:
    """Knows only shapes until the vault is unsealed. Makes no query, so it is safe anywhere."""
    held = _snapshots.get(settings.HOME)
    return held.redactor if held else _SHAPES_ONLY


def sealed() -> bool:
    return (_snapshots.get(settings.HOME) or _fresh()).sealed


def blind() -> bool:
    """Whether the redactor may lack values. Those of deleted secrets do not seal the vault, but need its key too."""
    return (_snapshots.get(settings.HOME) or _fresh()).blind


def unlock(*, passphrase: str = "", key_file: Path | None = None) -> None:
    """With neither argument, try the keyring or the known key file again."""
    header = Header.objects.first()
    if header is None:
        raise VaultError("needs_key", "The vault has no master key to unlock. Store a secret first.")
    refresh(masterkey.find(header, passphrase=passphrase, key_file=key_file))


def key() -> MasterKey | None:
    """The master key, if it is at hand."""
    return _fresh().key


def status() -> Status:
    held, header = _fresh(), Header.objects.first()
    key_file = (header.key_file if header else "") or settings.KEY_FILE
    short = (name for name, value in held.values.items() if value and len(value) < MIN_LENGTH)
    return Status(
        source=Source(header.source) if header else None,
        key_file=str(key_file) if key_file else None,
        secrets=len(held.newest),
        sealed=held.sealed,
        problem=held.problem,
        damaged=tuple(sorted({label.partition("@")[0] for label, value in held.values.items() if value is None})),
        unredacted=tuple(name for name in short if name in held.newest),
    )


def listing(seat: str | None = None) -> list[Secret]:
    """The secrets by name, or those that one seat may use. Needs no key."""
    newest = {row.name: row for row in Version.objects.filter(deleted=False).defer("ciphertext")}
    return [describe(row) for row in newest.values() if seat is None or row.bindings.serves(seat)]


def describe(row: Version) -> Secret:
    return Secret(row.name, row.number, row.bindings.hosts, row.bindings.seats, row.created, row.last_used)


def reveal(name: str, *, seat: str | None, host: str, port: int) -> str:
    """The value, for sending to a host that it is bound to. A seat of None is the console acting for the operator."""
    value, bindings = _open(name, seat)
    if not bindings.reaches(host, port):
        hosts = ", ".join(bindings.hosts) or "no host"
        raise VaultError(
            "host_not_bound",
            f"The secret {name} may be sent to {hosts}, and so not to {host}:{port}. Ask the operator to bind it.",
        )
    return value


def reveal_locally(name: str) -> str:
    """The value, for a use that the operator set up and that names no host, such as a connector's environment."""
    return _open(name, None)[0]


def unknown(name: str) -> VaultError:
    return UnknownSecret(
        "unknown_secret", f"There is no secret named {name[:64]!r}. List the secrets to see the names."
    )


def damaged(name: str) -> VaultError:
    return VaultError("damaged", f"The stored secret {name} is damaged or was altered. Set it again, or delete it.")


def _open(name: str, seat: str | None) -> tuple[str, Bindings]:
    held = _fresh()
    if name not in held.newest:
        raise unknown(name)
    if held.sealed:
        raise VaultError("sealed", held.problem)
    # Decrypting authenticates the bindings, so they count only after it.
    value = held.values[name]
    if value is None:
        raise damaged(name)
    bindings = held.newest[name].bindings
    if seat is not None and not bindings.serves(seat):
        raise unknown(name)
    return value, bindings


def _fresh() -> _Snapshot:
    refresh()
    return _snapshots[settings.HOME]


def _revision() -> str | None:
    return Header.objects.values_list("revision", flat=True).first()


def _load(*known: MasterKey | None) -> _Snapshot:
    header, all_rows = _read()
    rows = [row for row in all_rows if not row.deleted]
    newest = {row.name: row for row in rows}
    if header is None:
        return _Snapshot("lost", None, _HEADER_LOST, newest, blind=True) if rows else _Snapshot(None, None, "", newest)
    try:
        key = next((key for key in known if key and key.fits(header)), None) or masterkey.find(header)
    except VaultError as error:
        return _Snapshot(header.revision, None, error.message, newest, blind=bool(all_rows))
    # Newest first, since a value that several versions share is masked under the first of its names.
    values = {name: row.decrypt(key.secret) for name, row in newest.items()}
    values |= {f"{row.name}@{row.number}": row.decrypt(key.secret) for row in rows if row is not newest[row.name]}
    deleted = {f"{row.name}@deleted{row.pk}": row.decrypt(key.secret) for row in all_rows if row.deleted}
    readable = {label: value for label, value in (values | deleted).items() if value is not None}
    return _Snapshot(header.revision, key, "", newest, values, Redactor(readable))


def _read() -> tuple[Header | None, list[Version]]:
    """Both tables at one revision. A rotation between the two queries would make every row look damaged."""
    while True:
        header, rows = Header.objects.first(), list(Version.objects.all())
        if _revision() == (header.revision if header else None):
            return header, rows

"""Writes to the vault: stores, rebinds and deletes secrets, and re-encrypts them under a new master key.

Each change is one short, atomic transaction, which joins the caller's. Slow work comes first and changes no row: call
`writing_key` before `put` or `rebind`, and `masterkey.create` before `rekey`.
"""

import secrets
import threading
from pathlib import Path

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from vault import masterkey, store
from vault.bindings import Bindings
from vault.errors import VaultError
from vault.masterkey import MasterKey
from vault.models import Copy, Header, Source, Version
from vault.validation import check_secret

# Tokens that renew themselves every hour would otherwise grow the redactor without end.
KEPT_VERSIONS = 100

_first_keys: dict[Path, MasterKey] = {}
_making_first_key = threading.Lock()


def has_key() -> bool:
    """Whether the vault was ever given a master key."""
    return Header.objects.exists()


def writing_key() -> MasterKey:
    """The master key. An empty vault without a passphrase gets one from the configured key file or the keyring."""
    with _making_first_key:
        # Looked at before the store: it is forgotten once recorded, which may happen between the two looks.
        offered = _first_keys.get(settings.HOME)
        if key := store.key():
            return key
        status = store.status()
        if status.sealed or status.source is Source.PASSPHRASE:
            raise VaultError("sealed", status.problem)
        # Writers that arrive together must agree on the key, though only the first of them will record it.
        if offered is None:
            offered = _first_keys[settings.HOME] = masterkey.create()
        return offered


@transaction.atomic
def put(key: MasterKey, name: str, value: str, bindings: Bindings | None = None) -> store.Secret:
    """Add a version. With no bindings given it keeps those of the version before, if there is one."""
    check_secret(name, value)
    _begin(key)
    earlier = Version.objects.filter(name=name, deleted=False)
    last = earlier.last()
    if bindings is None:
        if last and last.decrypt(key.secret) is None:
            raise store.damaged(name)
        bindings = last.bindings if last else Bindings()
    row = Version(name=name, number=last.number + 1, last_used=last.last_used) if last else Version(name=name)
    for old in earlier:
        if old.number <= row.number - KEPT_VERSIONS or old.decrypt(key.secret) is None:
            old.delete()
    _write(row, key, value, bindings)
    return store.describe(row)


@transaction.atomic
def rebind(key: MasterKey, name: str, bindings: Bindings) -> store.Secret:
    _begin(key)
    row = Version.objects.filter(name=name, deleted=False).last()
    if row is None:
        raise store.unknown(name)
    _write(row, key, _value(row, key), bindings)
    return store.describe(row)


@transaction.atomic
def delete(name: str, *, unmask: bool = False) -> None:
    """End all use of a secret. It needs no key, and so is also the way out of a vault whose key is lost.

    Its values stay masked. `unmask` removes them for good, also those of a secret that was deleted earlier.
    """
    _announce(None)
    versions = Version.objects.filter(name=name)
    if not (versions.delete()[0] if unmask else versions.filter(deleted=False).update(deleted=True)):
        raise store.unknown(name)
    if unmask:
        Copy.objects.filter(name=name).delete()
    versions.filter(pk__in=list(versions.order_by("-pk").values_list("pk", flat=True)[KEPT_VERSIONS:])).delete()


def mark_used(name: str) -> None:
    Version.objects.filter(name=name, deleted=False).update(last_used=timezone.now())


@transaction.atomic
def rekey(old: MasterKey | None, new: MasterKey) -> int:
    """Make `new` the master key, and return how many versions were re-encrypted. An empty vault needs no `old`.

    Both keys are in their sources until this commits, so a kill at any point leaves a vault that one of them opens.
    """
    exists = _announce(new)
    _drop_unreadable_deleted(old)
    rows = list(Version.objects.all())
    values = {}
    if rows:
        if old is None:
            raise VaultError("sealed", "The vault is sealed. Unlock it before changing its master key.")
        _begin(old)
        values = {row.pk: _value(row, old) for row in rows}
    for row in rows:
        row.encrypt(new.secret, values[row.pk])
    Version.objects.bulk_update(rows, ["ciphertext"], batch_size=100)
    _record(new, exists)
    if {row.pk: row.decrypt(new.secret) for row in Version.objects.all()} != values:
        raise VaultError(
            "rekey_failed", "The re-encrypted secrets did not read back, so the old key stays. Check the disk."
        )
    return len(rows)


def _begin(key: MasterKey) -> None:
    """Make sure that the key, which was fetched before the transaction, is still the vault's."""
    exists = _announce(key)
    header = Header.objects.first()
    if header and key.fits(header):
        return
    if key is not _first_keys.get(settings.HOME) or Version.objects.filter(deleted=False).exists():
        raise VaultError("key_changed", "The master key changed meanwhile, and nothing was stored. Try again.")
    _drop_unreadable_deleted(key)
    _record(key, exists)


def _drop_unreadable_deleted(key: MasterKey | None) -> None:
    """A deleted value whose key is lost, or which is damaged, must not stand in the way of a new key."""
    for row in Version.objects.filter(deleted=True):
        if key is None or row.decrypt(key.secret) is None:
            row.delete()


def _announce(key: MasterKey | None) -> bool:
    """Mark every process's copy as stale, and tell whether there is a header.

    Being the first write, this also makes changes wait for each other on a database that locks by row.
    """
    transaction.on_commit(lambda: store.refresh(key), robust=True)
    return Header.objects.update(revision=secrets.token_hex(16)) > 0


def _record(key: MasterKey, exists: bool) -> None:
    header = Header(id=1, source=key.source, key_id=key.id, key_file=key.file, proof=key.proof())
    header.revision = secrets.token_hex(16)
    # With no row to lock, a rival may have recorded its own first key meanwhile, and that must not be overwritten.
    header.save(force_insert=not exists)
    transaction.on_commit(lambda: _first_keys.pop(settings.HOME, None))


def _value(row: Version, key: MasterKey) -> str:
    value = row.decrypt(key.secret)
    if value is None:
        raise store.damaged(row.name)
    return value


def _write(row: Version, key: MasterKey, value: str, bindings: Bindings) -> None:
    row.hosts, row.seats = list(bindings.hosts), list(bindings.seats)
    row.encrypt(key.secret, value)
    row.save()

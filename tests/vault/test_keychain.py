"""These run against gnome-keyring on a session bus of their own."""

import signal

import pytest

from agents.errors import Conflict
from agents.secrets import master_key
from tests.support import keyrings
from tests.support.keyrings import entries, lock
from tests.vault.checks import refused
from vault import changes, keychain, masterkey, secret_service, store
from vault.errors import VaultError
from vault.models import Source

VALUE = "wq81Lm20xZ-first"


@pytest.fixture
def bus(tmp_path, monkeypatch):
    with keyrings.session_bus(tmp_path) as address:
        monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", address)
        monkeypatch.delenv("PYTHON_KEYRING_BACKEND", raising=False)
        yield address


@pytest.fixture
def daemon(bus, tmp_path):
    with keyrings.daemon(bus, tmp_path) as process:
        yield process


def test_an_entry_is_created_once_and_can_be_replaced_and_deleted(daemon, tmp_path):
    assert keychain.available()
    keychain.create(tmp_path, "token", "one")
    with pytest.raises(VaultError, match="already holds"):
        keychain.create(tmp_path, "token", "two")
    assert keychain.read(tmp_path, "token") == "one"
    keychain.replace(tmp_path, "token", "two")
    assert (keychain.read(tmp_path, "token"), entries()) == ("two", ["token"])
    keychain.delete(tmp_path, "token")
    assert keychain.read(tmp_path, "token") is None


def test_entries_follow_a_data_folder_and_not_its_path(daemon, tmp_path):
    folder = tmp_path / "data"
    folder.mkdir()
    keychain.create(folder, "token", "one")
    moved = folder.rename(tmp_path / "moved")
    folder.mkdir()
    keychain.create(folder, "token", "two")
    assert [keychain.read(home, "token") for home in (moved, folder)] == ["one", "two"]


def test_the_first_secret_needs_no_set_up_and_the_next_start_unseals(daemon, put):
    put("MAIL", VALUE)
    store.start()
    assert (store.status().source, store.reveal_locally("MAIL")) == (Source.KEYRING, VALUE)


def test_a_rotation_leaves_only_the_new_key_in_the_keyring(daemon, put):
    put("MAIL", VALUE)
    old, new = store.key(), masterkey.create(Source.KEYRING)
    store.start()
    assert not store.sealed()
    changes.rekey(old, new)
    masterkey.discard(old)
    masterkey.discard(new)
    store.start()
    assert (entries(), store.reveal_locally("MAIL")) == ([f"master-key-{new.id}"], VALUE)


def test_a_rotation_that_cannot_remove_the_old_key_says_that_the_new_one_is_in_use(daemon, put, tmp_path):
    put("MAIL", VALUE)
    lock()
    with pytest.raises(Conflict, match="new key is in use"):
        master_key.rotate(master_key.Choice(key_file=str(tmp_path / "new.key")))
    store.start()
    assert store.reveal_locally("MAIL") == VALUE


def test_a_locked_keyring_seals_the_vault_and_says_so(daemon, put):
    put("MAIL", VALUE)
    lock()
    store.start()
    assert (store.sealed(), keychain.available()) == (True, False)
    assert "keyring is locked" in store.status().problem
    with refused("keyring_locked"):
        store.unlock()


def test_a_keyring_without_the_entry_seals_the_vault_and_gets_no_new_key(daemon, home, put):
    put("MAIL", VALUE)
    keychain.delete(home, *entries())
    store.start()
    with refused("sealed"):
        put("OTHER", VALUE)
    assert entries() == []


def test_a_keyring_that_does_not_answer_is_given_up(daemon, tmp_path, monkeypatch):
    monkeypatch.setattr(keychain, "TIMEOUT_SECONDS", 0.2)
    daemon.send_signal(signal.SIGSTOP)
    with pytest.raises(VaultError, match="did not answer"):
        keychain.read(tmp_path, "token")


def test_a_bus_without_a_secret_service_has_no_keyring(bus, tmp_path):
    assert not keychain.available()
    with pytest.raises(VaultError, match="No OS keyring"):
        keychain.create(tmp_path, "token", "one")


def test_a_machine_without_a_bus_has_no_keyring(tmp_path, monkeypatch):
    monkeypatch.delenv("DBUS_SESSION_BUS_ADDRESS", raising=False)
    monkeypatch.delenv("PYTHON_KEYRING_BACKEND", raising=False)
    with pytest.raises(VaultError, match="no session bus"):
        keychain.read(tmp_path, "token")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("backend", ["keyring.backends.null.Keyring", "keyrings.alt.file.PlaintextKeyring"])
def test_a_plaintext_or_null_backend_is_refused(daemon, tmp_path, monkeypatch, backend):
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", backend)
    assert not keychain.available()
    with pytest.raises(VaultError, match="other than the system's own"):
        keychain.create(tmp_path, "token", "one")


def test_the_quick_read_finds_what_the_library_stored_and_leaves_a_locked_keyring_to_it(daemon, tmp_path):
    keychain.create(tmp_path, "token", "öne")
    service = keychain._service(tmp_path)
    assert [secret_service.read(service, name) for name in ("token", "other")] == ["öne", None]
    assert keychain.read_token(tmp_path, "other") is None
    lock()
    with pytest.raises(VaultError, match="is locked"):
        keychain.read_token(tmp_path, "token")

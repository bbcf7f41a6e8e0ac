import os
import stat
import unicodedata

import pytest

from tests.vault.checks import refused
from vault import changes, masterkey, store
from vault.models import Source

VALUE = "wq81Lm20xZ-first"
PASSPHRASE = "sept chênes sous la pluie"


def test_with_no_keyring_the_first_secret_asks_for_a_source_and_writes_no_key(home, put, monkeypatch):
    monkeypatch.delenv("DBUS_SESSION_BUS_ADDRESS", raising=False)
    with refused("needs_key"):
        put("MAIL", VALUE)
    assert [path for path in home.iterdir() if "sqlite3" not in path.name] == []


def test_a_passphrase_is_asked_again_after_each_start(home, put):
    changes.rekey(None, masterkey.create(passphrase=PASSPHRASE))
    put("MAIL", VALUE)
    store.start()
    with refused("wrong_passphrase"):
        store.unlock(passphrase=PASSPHRASE + "!")
    assert store.sealed()
    assert store.redactor().stored_name(VALUE) is None
    store.unlock(passphrase=unicodedata.normalize("NFD", PASSPHRASE))
    assert (store.sealed(), store.redactor().stored_name(VALUE)) == (False, "MAIL")


def test_an_empty_vault_does_not_trade_its_passphrase_for_a_key_file(key_file, put):
    changes.rekey(None, masterkey.create(passphrase=PASSPHRASE))
    store.start()
    assert not store.sealed()
    with refused("sealed"):
        put("MAIL", VALUE)


def test_a_short_passphrase_is_refused(home):
    with refused("weak_passphrase"):
        masterkey.create(Source.PASSPHRASE, passphrase="letmein")


def test_a_chosen_key_file_is_created_private_and_found_at_the_next_start(home, put, tmp_path):
    path = tmp_path / "keys" / "vault.key"
    changes.rekey(None, masterkey.create(key_file=path))
    put("MAIL", VALUE)
    store.start()
    assert (store.reveal_locally("MAIL"), store.status().key_file) == (VALUE, str(path))
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_key_file_that_has_moved_can_be_named(home, put, tmp_path, settings):
    changes.rekey(None, masterkey.create(key_file=tmp_path / "a.key"))
    put("MAIL", VALUE)
    moved = (tmp_path / "a.key").rename(tmp_path / "b.key")
    store.start()
    assert "a.key" in store.status().problem
    store.unlock(key_file=moved)
    assert not store.sealed()
    settings.KEY_FILE = moved
    store.start()
    assert not store.sealed()


def test_an_existing_key_file_is_never_overwritten(key_file):
    before = key_file.read_bytes()
    masterkey.create(key_file=key_file)
    assert key_file.read_bytes() == before


def test_a_key_file_inside_the_data_folder_is_refused(home, put, tmp_path, settings):
    (tmp_path / "link").symlink_to(home)
    with refused("bad_key_file"):
        masterkey.create(key_file=tmp_path / "link" / "vault.key")
    assert not (home / "vault.key").exists()
    settings.KEY_FILE = home / "vault.key"
    settings.KEY_FILE.write_bytes(os.urandom(32))
    with refused("bad_key_file"):
        put("MAIL", VALUE)


@pytest.mark.parametrize("size", [0, 31, masterkey.MAX_KEY_FILE_BYTES + 1])
def test_a_key_file_of_the_wrong_size_is_refused(key_file, put, size):
    key_file.write_bytes(os.urandom(size))
    with refused("bad_key_file"):
        put("MAIL", VALUE)


def test_a_pipe_in_place_of_the_key_file_does_not_hang_the_start(key_file, put):
    put("MAIL", VALUE)
    key_file.unlink()
    os.mkfifo(key_file)
    store.start()
    assert store.sealed()

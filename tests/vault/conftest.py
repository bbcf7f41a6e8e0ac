import os

import pytest

from vault import changes, store
from vault.bindings import Bindings


@pytest.fixture
def key_file(home, settings, tmp_path):
    """The data folder has a configured key file, as with SEATWARDEN_KEY_FILE."""
    settings.KEY_FILE = tmp_path / "master.key"
    settings.KEY_FILE.write_bytes(os.urandom(32))
    store.start()
    return settings.KEY_FILE


@pytest.fixture
def put(home):
    def put(name, value, hosts=(), seats=()):
        return changes.put(changes.writing_key(), name, value, Bindings.parse(hosts, seats))

    return put

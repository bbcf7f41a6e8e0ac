import httpx
import pytest

from tests.support import keyrings
from tests.support.consoles import Console

VALUE = "wq81Lm20xZ-first"


@pytest.fixture
def bus(tmp_path, monkeypatch):
    with keyrings.session_bus(tmp_path) as address:
        monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", address)
        yield address


@pytest.fixture
def desktop(bus, tmp_path):
    """A console, not yet started, whose only key store is the keyring."""
    backend = "keyring.backends.SecretService.Keyring"
    return Console(tmp_path, key_file=False, DBUS_SESSION_BUS_ADDRESS=bus, PYTHON_KEYRING_BACKEND=backend)


def test_with_a_keyring_the_token_is_in_no_file_and_rotation_replaces_its_entry(bus, desktop, tmp_path):
    with keyrings.daemon(bus, tmp_path), desktop:
        rotated = desktop.cli("token", "--rotate").stdout.strip()
        assert desktop.cli("token").stdout.strip() == rotated != desktop.token
        assert keyrings.entries() == ["operator-token"]
        stored = desktop.stored_bytes()
        assert desktop.token.encode() not in stored
        assert rotated.encode() not in stored


def test_a_start_with_the_keyring_locked_keeps_the_token_and_unseals_after_login(bus, desktop, tmp_path):
    with keyrings.daemon(bus, tmp_path):
        with desktop:
            desktop.cli("secret", "set", "MAIL", input=VALUE)
            token, seat = desktop.token, desktop.seat(files={"a.txt": VALUE})
        keyrings.lock()
        desktop.launch()
        locked = desktop.cli("status", check=False)
    try:
        assert "keyring is locked" in locked.stderr
        assert "The vault is sealed" in desktop.log.read_text()
        assert not (desktop.home / "operator-token").exists()
        assert httpx.get(f"{desktop.url}/api/v1/status", headers={"Authorization": f"Bearer {token}"}).json()["sealed"]
        with keyrings.daemon(bus, tmp_path):
            desktop.cli("secret", "unlock")
            assert desktop.cli("token").stdout.strip() == token
        with desktop.client(seat.token) as seat.api:
            assert seat.act("files.read", path="a.txt")["result"]["text"] == "[redacted:MAIL]"
    finally:
        desktop.stop()

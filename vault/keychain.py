"""Reads and writes entries in the OS keyring, under a random id that belongs to the data folder.

Only the system's own encrypted stores are used, whatever `keyring` is configured to fall back on. Every call has a
timeout. A locked Secret Service is reported as an error, because nobody may be there to answer an unlock prompt.
"""

import os
import queue
import sys
import threading
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from vault.disk import write_durably
from vault.errors import VaultError

if TYPE_CHECKING:
    from keyring.backend import KeyringBackend

ID_FILE = "keyring-id"
# macOS may ask the operator to allow the access, which takes a person's time.
TIMEOUT_SECONDS = 60.0 if sys.platform == "darwin" else 5.0

_MACOS_KEYCHAIN = "keyring.backends.macOS.Keyring"
_SECRET_SERVICE = "keyring.backends.SecretService.Keyring"

T = TypeVar("T")


def available() -> bool:
    """Whether entries can be read and written now. A locked keyring is not available."""
    try:
        return _call(lambda backend: True)
    except VaultError:
        return False


def read(home: Path, name: str) -> str | None:
    return _call(lambda backend: backend.get_password(_service(home), name))


def read_token(home: Path, name: str) -> str | None:
    """Like `read`, but quicker to start. See `vault.secret_service` for what it may be used for."""
    if _backend_name() == _SECRET_SERVICE:
        from vault import secret_service

        if token := _in_time(lambda: secret_service.read(_service(home), name)):
            return token
    return read(home, name)


def create(home: Path, name: str, value: str) -> None:
    if read(home, name) is not None:
        raise VaultError(
            "keyring_entry_exists", f"The keyring already holds {name} for this data folder. Use that one."
        )
    replace(home, name, value)


def replace(home: Path, name: str, value: str) -> None:
    _call(lambda backend: backend.set_password(_service(home), name, value))
    if read(home, name) != value:
        raise VaultError("keyring_failed", "The keyring did not keep what was written to it. Check it and try again.")


def delete(home: Path, name: str) -> None:
    if read(home, name) is not None:
        _call(lambda backend: backend.delete_password(_service(home), name))


def _service(home: Path) -> str:
    path = home / ID_FILE
    if not path.exists():
        write_durably(path, os.urandom(16).hex().encode(), replace=False)
    return f"seatwarden-{path.read_text().strip()}"


def _call(operation: Callable[["KeyringBackend"], T]) -> T:
    backend_name = _backend_name()
    return _in_time(lambda: operation(_open(backend_name)))


def _in_time(operation: Callable[[], T]) -> T:
    """Keyring calls have no timeout of their own, so each runs on a thread that can be left behind."""
    replies: queue.SimpleQueue[T | VaultError] = queue.SimpleQueue()

    def run() -> None:
        try:
            replies.put(operation())
        except VaultError as error:
            replies.put(error)
        except Exception as error:
            replies.put(VaultError("keyring_failed", f"The OS keyring failed ({error}). Check it and try again."))

    threading.Thread(target=run, name="keyring", daemon=True).start()
    try:
        reply = replies.get(timeout=TIMEOUT_SECONDS)
    except queue.Empty:
        raise VaultError("keyring_locked", "The OS keyring did not answer. Unlock it and try again.") from None
    if isinstance(reply, VaultError):
        raise reply
    return reply


def _backend_name() -> str:
    system = _MACOS_KEYCHAIN if sys.platform == "darwin" else _SECRET_SERVICE
    if os.environ.get("PYTHON_KEYRING_BACKEND", system) != system:
        raise _absent("PYTHON_KEYRING_BACKEND names a store other than the system's own")
    if system == _SECRET_SERVICE and not os.environ.get("DBUS_SESSION_BUS_ADDRESS"):
        raise _absent("there is no session bus")
    return system


def _open(backend_name: str) -> "KeyringBackend":
    from keyring.core import load_keyring

    try:
        backend = load_keyring(backend_name)
    except RuntimeError as error:
        raise _absent(str(error)) from error
    if backend_name == _SECRET_SERVICE:
        _require_unlocked()
    return backend


def _require_unlocked() -> None:
    import secretstorage

    with closing(secretstorage.dbus_init()) as bus:
        try:
            locked = secretstorage.Collection(bus).is_locked()
        except secretstorage.ItemNotFoundException:
            raise _absent("the Secret Service has no default keyring") from None
    if locked:
        raise VaultError("keyring_locked", "The OS keyring is locked. Unlock it and try again.")


def _absent(reason: str) -> VaultError:
    return VaultError("keyring_absent", f"No OS keyring can be used: {reason}. Start Seatwarden from a desktop login.")

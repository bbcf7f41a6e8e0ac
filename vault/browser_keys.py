"""Reads from the OS keyring the password that Chrome or Chromium keeps there for its cookies."""

import sys
from contextlib import closing
from typing import TYPE_CHECKING

from vault.keychain import _call

if TYPE_CHECKING:
    from keyring.backend import KeyringBackend


def passwords(brand: str) -> list[bytes]:
    """`brand` is "Chrome" or "Chromium". Programs that are built on Chromium may each have an entry under its name."""

    def look_up(backend: "KeyringBackend") -> list[bytes]:
        if sys.platform == "darwin":
            password = backend.get_password(f"{brand} Safe Storage", brand)
            return [password.encode()] if password else []
        import secretstorage

        with closing(secretstorage.dbus_init()) as bus:
            items = secretstorage.Collection(bus).search_items({"application": brand.lower()})
            return [item.get_secret() for item in items]

    return _call(look_up)

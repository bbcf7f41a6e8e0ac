"""Reads one entry straight from the Secret Service, at a fraction of the time that importing `keyring` takes.

The value crosses the user's session bus unencrypted, so this is only for the operator token, which crosses loopback in
the same way. It never prompts: whatever is locked or missing is left to `keyring`, which says what is wrong.
"""

from contextlib import suppress
from typing import Any

from jeepney import DBusAddress, DBusErrorResponse, new_method_call
from jeepney.io.blocking import open_dbus_connection
from jeepney.wrappers import unwrap_msg

_NAME = "org.freedesktop.secrets"
_SERVICE = DBusAddress("/org/freedesktop/secrets", _NAME, "org.freedesktop.Secret.Service")
_DEFAULT = DBusAddress("/org/freedesktop/secrets/aliases/default", _NAME, "org.freedesktop.Secret.Collection")


def read(service: str, name: str) -> str | None:
    with suppress(OSError, DBusErrorResponse), open_dbus_connection() as bus:

        def call(target: DBusAddress, method: str, signature: str, *body: object) -> Any:
            return unwrap_msg(bus.send_and_get_reply(new_method_call(target, method, signature, body)))

        # These are the attributes under which `keyring` stores an entry.
        (items,) = call(_DEFAULT, "SearchItems", "a{ss}", {"service": service, "username": name})
        _, session = call(_SERVICE, "OpenSession", "sv", "plain", ("s", ""))
        (secrets,) = call(_SERVICE, "GetSecrets", "aoo", items[:1], session)
        for _session, _parameters, value, _content_type in secrets.values():
            return bytes(value).decode()
    return None

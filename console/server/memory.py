"""Keeps libraries from loading parts that the server never uses. This must be done before they are imported."""

import sys

# Each library tries its import, and does without if that fails.
UNUSED_MODULES = (
    "httpx._main",  # httpx's own command, with rich and pygments
    "OpenSSL",  # TLS in Twisted, which serves only loopback
    "cbor2",  # a message format of autobahn's WAMP
)


def economize() -> None:
    for name in UNUSED_MODULES:
        sys.modules.setdefault(name, None)  # type: ignore[arg-type]

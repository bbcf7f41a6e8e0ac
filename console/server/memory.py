"""Two settings that keep the server's memory low. Both must be made before its libraries and threads start."""

import ctypes
import platform
import sys

# Each library tries its import, and does without if that fails.
UNUSED_MODULES = (
    "httpx._main",  # httpx's own command, with rich and pygments
    "OpenSSL",  # TLS in Twisted, which serves only loopback
    "cbor2",  # a message format of autobahn's WAMP
)
_M_ARENA_MAX = -8


def economize() -> None:
    for name in UNUSED_MODULES:
        sys.modules.setdefault(name, None)  # type: ignore[arg-type]
    if platform.libc_ver()[0] == "glibc":
        # Threads would get heaps of their own, which cannot share what is free. Python's take turns anyway.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)

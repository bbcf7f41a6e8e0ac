"""Looks at the first bytes of a connection, to tell TLS and HTTP from other protocols. It consumes none of them."""

import re
import socket
import time
from dataclasses import dataclass
from enum import Enum, auto

from agents.errors import Invalid

RECORD_HEADER_BYTES = 5
MAX_RECORD_BYTES = RECORD_HEADER_BYTES + (1 << 14)
HELLO_SECONDS = 5
LOOK_AGAIN_SECONDS = 0.005

_HTTP = re.compile(rb"[A-Z]{3,16} (/|\* |https?://)")
_HANDSHAKE = b"\x16\x03"
_SERVER_NAME, _PROTOCOLS = b"\0\0", b"\0\x10"


class Opening(Enum):
    HTTP = auto()
    OTHER = auto()
    # The client waits for the server to speak first.
    SILENCE = auto()


@dataclass(frozen=True)
class Hello:
    """What a TLS client says first."""

    server_name: str
    protocols: tuple[bytes, ...]
    # With the protocols, these tell one TLS library from another.
    ciphers: frozenset[bytes]


def look(connection: socket.socket, seconds: float) -> Opening | Hello:
    """Raises `OSError` if the client has left, and `Invalid` if it begins TLS and breaks the protocol."""
    connection.settimeout(seconds)
    try:
        data = connection.recv(MAX_RECORD_BYTES, socket.MSG_PEEK)
    except TimeoutError:
        return Opening.SILENCE
    if not data:
        raise ConnectionAbortedError
    if not _HANDSHAKE.startswith(data[:2]):
        return Opening.HTTP if _HTTP.match(data) else Opening.OTHER
    give_up_at = time.monotonic() + HELLO_SECONDS
    while len(data) < RECORD_HEADER_BYTES + int.from_bytes(data[3:5]) and time.monotonic() < give_up_at:
        # The socket stays readable, so there is nothing to wait on.
        time.sleep(LOOK_AGAIN_SECONDS)
        data = connection.recv(MAX_RECORD_BYTES, socket.MSG_PEEK)
    return parse_hello(data)


def parse_hello(record: bytes) -> Hello:
    message = _Reader(_Reader(record[3:]).field(2))
    message.take(1)
    hello = _Reader(message.field(3))
    hello.take(2 + 32)  # the version and a random number
    hello.field(1)  # the session
    suites = hello.field(2)
    hello.field(1)  # compression
    listed, extensions = _Reader(hello.field(2) if hello.rest else b""), {}
    while listed.rest:
        kind = listed.take(2)
        extensions[kind] = listed.field(2)
    name = _Reader(extensions[_SERVER_NAME][3:]).field(2) if _SERVER_NAME in extensions else b""
    offered, protocols = _Reader(extensions.get(_PROTOCOLS, b"")[2:]), []
    while offered.rest:
        protocols.append(offered.field(1))
    # Some clients add a random value of the form 0x?A?A (RFC 8701).
    ciphers = frozenset(suites[at : at + 2] for at in range(0, len(suites), 2) if suites[at] & 0x0F != 0x0A)
    return Hello(name.decode("latin-1"), tuple(protocols), ciphers)


class _Reader:
    def __init__(self, data: bytes) -> None:
        self.rest = data

    def take(self, count: int) -> bytes:
        if count > len(self.rest):
            raise Invalid("bad_tls", "The client's TLS greeting is incomplete or malformed.")
        taken, self.rest = self.rest[:count], self.rest[count:]
        return taken

    def field(self, length_bytes: int) -> bytes:
        return self.take(int.from_bytes(self.take(length_bytes)))

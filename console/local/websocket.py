"""A minimal WebSocket client for the console's terminals, on loopback only.

Importing a full client would double the time that `seatwarden launch` needs to start. A thread reads all the time, so
pings are answered while the caller is held up by a slow reader of its own output.
"""

import binascii
import os
import queue
import socket
import threading
from contextlib import suppress
from typing import Self

from console.local import loopback

_TEXT, _BINARY, _CLOSE, _PING, _PONG = 1, 2, 8, 9, 10
_FINAL = _MASKED = 0x80
# These values of a frame's length say that the real one follows, in so many bytes.
_LONGER = {126: 2, 127: 8}
# Masking protects caches on the way, and on loopback there are none.
_MASK = bytes(4)


class NotAccepted(Exception):
    """The server answered, and refused."""


class WebSocket:
    """Sending and receiving raise `OSError` once it is closed."""

    def __init__(self, url: str, path: str, token: str) -> None:
        name, port = loopback.address(url)
        loopback.require_printable(token)
        key = binascii.b2a_base64(os.urandom(16), newline=False).decode()
        head = (
            f"GET {path} HTTP/1.1\r\nHost: localhost:{port}\r\nAuthorization: Bearer {token}\r\nConnection: Upgrade\r\n"
            f"Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: {key}\r\n\r\n"
        )
        self._link = socket.create_connection((name.encode(), port), loopback.TIMEOUT_SECONDS)  # type: ignore[arg-type]
        self._link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._link.sendall(head.encode())
        self._reader = self._link.makefile("rb")
        status = self._reader.readline()
        while self._reader.readline().strip():
            pass
        if not status.startswith(b"HTTP/1.1 101 "):
            self._reader.close()
            self._link.close()
            raise NotAccepted if status else ConnectionResetError
        self._link.settimeout(None)
        self._sending = threading.Lock()
        self._messages: queue.SimpleQueue[bytes | str | None] = queue.SimpleQueue()
        threading.Thread(target=self._read_messages, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def send(self, message: bytes | str) -> None:
        self._send(*((_TEXT, message.encode()) if isinstance(message, str) else (_BINARY, message)))

    def receive(self) -> bytes | str:
        if (message := self._messages.get()) is None:
            raise ConnectionResetError
        return message

    def close(self) -> None:
        """The server still gets what was sent, and then ends the connection."""
        with suppress(OSError):
            self._send(_CLOSE, b"")

    def _send(self, kind: int, data: bytes) -> None:
        mark = len(data) if len(data) < min(_LONGER) else 126 if len(data) < 1 << 16 else 127
        length = len(data).to_bytes(_LONGER[mark]) if mark in _LONGER else b""
        with self._sending:
            self._link.sendall(bytes([_FINAL | kind, _MASKED | mark]) + length + _MASK + data)

    def _read_messages(self) -> None:
        parts: list[bytes] = []
        is_text = False
        with self._link, self._reader, suppress(OSError):
            while (kind := (head := self._read(2))[0] & ~_FINAL) != _CLOSE:
                data = self._read(int.from_bytes(self._read(_LONGER[head[1]])) if head[1] in _LONGER else head[1])
                if kind == _PING:
                    self._send(_PONG, data)
                elif kind != _PONG:
                    is_text = is_text if parts else kind == _TEXT
                    parts.append(data)
                    if head[0] & _FINAL:
                        whole, parts = b"".join(parts), []
                        self._messages.put(whole.decode() if is_text else whole)
        self._messages.put(None)

    def _read(self, count: int) -> bytes:
        if len(data := self._reader.read(count)) < count:
            raise ConnectionResetError
        return data

"""Unpacks gzip and deflate streams in bounded memory, and checks a compressed reply for secrets without changing it."""

import zlib
from collections import deque
from collections.abc import Iterator

from agents.confine.egress.messages import CHUNK_BYTES
from agents.confine.egress.swapping import BoundSecrets
from agents.errors import Refused

ENCODINGS = ("gzip", "x-gzip", "deflate")
MAX_HELD_BYTES = 4 << 20
# zlib copies the rest of its input at the end of each gzip member, so it is given little at a time.
SLICE_BYTES = 16_384


class Inflater:
    """Inflates in pieces of bounded size, however far the data expands."""

    def __init__(self) -> None:
        self._stream = zlib.decompressobj(zlib.MAX_WBITS | 32)
        self._begun = False

    def feed(self, data: bytes, *, last: bool) -> Iterator[bytes]:
        """Raises `zlib.error` if the stream is damaged or ends too soon."""
        for start in range(0, len(data), SLICE_BYTES):
            yield from self._inflate(data[start : start + SLICE_BYTES])
        if last and self._begun and not self._stream.eof:
            raise zlib.error

    def _inflate(self, data: bytes) -> Iterator[bytes]:
        piece = b""
        while data or (len(piece) == CHUNK_BYTES and not self._stream.eof):
            if self._stream.eof:
                self._stream = zlib.decompressobj(zlib.MAX_WBITS | 32)
            self._begun = True
            yield (piece := self._stream.decompress(data, CHUNK_BYTES))
            data = self._stream.unused_data if self._stream.eof else self._stream.unconsumed_tail


class CheckedStream:
    """Releases compressed bytes unchanged, once all that they unpack to is known to be no part of a secret."""

    def __init__(self, secrets: BoundSecrets) -> None:
        self._secrets, self._inflater = secrets, Inflater()
        # The end of the unpacked data, where it could be the start of a secret.
        self._tail = b""
        self._unpacked = 0
        # Each chunk that is held back, with how much had been unpacked by its end.
        self._held: deque[tuple[bytes, int]] = deque()
        self._held_bytes = 0

    def feed(self, chunk: bytes, *, last: bool) -> bytes:
        """Raises `Refused` at a secret, since a mask cannot be put into compressed data."""
        for piece in self._inflater.feed(chunk, last=last):
            data = self._tail + piece
            if self._secrets.masked(data) != data:
                raise Refused(
                    "secret_in_reply",
                    "The request was sent, but its compressed reply holds a secret and was cut off. To get it with "
                    "the secret masked, send `Accept-Encoding: gzip`, as `curl --compressed` does.",
                )
            self._tail = data[self._secrets.unfinished(data) :]
            self._unpacked += len(piece)
        self._held.append((chunk, self._unpacked))
        cleared, parts = self._unpacked - (0 if last else len(self._tail)), []
        while self._held and self._held[0][1] <= cleared:
            parts.append(self._held.popleft()[0])
        released = b"".join(parts)
        self._held_bytes += len(chunk) - len(released)
        if self._held_bytes > MAX_HELD_BYTES:
            raise zlib.error
        return released

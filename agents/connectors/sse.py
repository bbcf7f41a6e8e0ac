"""A parser for server-sent events (SSE), whose time and memory grow no faster than the stream."""

import codecs
from collections.abc import Iterable, Iterator

from agents.connectors.transport import MAX_MESSAGE_BYTES, too_large


class Events:
    """Keeps what is needed to take a stream up again where it ended."""

    def __init__(self) -> None:
        self.last_id = ""
        self.retry_seconds = 1.0

    def read(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """The data of each `message` event that has any."""
        return (data for kind, data in self.named(chunks) if kind == b"message")

    def named(self, chunks: Iterable[bytes]) -> Iterator[tuple[bytes, bytes]]:
        """The type and the data of each event that has any."""
        data: list[bytes] = []
        kind, size, event_id = b"", 0, self.last_id
        for line in _lines(chunks):
            field, _, value = line.removeprefix(codecs.BOM_UTF8).partition(b":")
            value = value.removeprefix(b" ")
            if not line:
                # Only now, or an event that is cut off would be skipped when the stream is taken up.
                self.last_id = event_id
                if any(data):
                    yield kind or b"message", b"\n".join(data)
                data, kind, size = [], b"", 0
            elif field == b"data":
                data.append(value)
                if (size := size + len(line)) > MAX_MESSAGE_BYTES:
                    raise too_large()
            elif field == b"event":
                kind = value
            elif field == b"id":
                event_id = value.decode(errors="replace")
            elif field == b"retry" and value.isdigit():
                self.retry_seconds = float(value) / 1000


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    partial = bytearray()
    after_return = False
    for chunk in chunks:
        # A CRLF may be split between two chunks.
        for piece in chunk.removeprefix(b"\n" if after_return else b"").splitlines(keepends=True):
            partial += piece
            if piece.endswith((b"\n", b"\r")):
                yield bytes(partial.rstrip(b"\r\n"))
                partial.clear()
        after_return = chunk.endswith(b"\r")
        if len(partial) > MAX_MESSAGE_BYTES:
            raise too_large()

"""Feeds a reply's bytes to the reader of its format, as server-sent events or as one JSON document.

It never raises on what a provider sends, and holds a bounded amount of it. What it cannot read is marked as such.
"""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import orjson

from agents.model_calls.formats.base import MISREAD, Reply

# Of one event, or of a reply that is not streamed. Of a stream's events together, four times as much is read.
MAX_DOCUMENT_BYTES = 32 << 20

_LINE_END = re.compile(rb"\r\n|[\r\n]")
_SURROGATE = re.compile("[\ud800-\udfff]")


class ReplyReader:
    def __init__(self, reply: Reply) -> None:
        self.reply = reply
        # False once some part was too large, or not of the format.
        self.read_all = True
        self.size = 0
        self._is_stream: bool | None = None
        self._held = bytearray()
        self._after_return = False
        # The lines of the event under way, if its first was not a whole document.
        self._lines: list[bytes] = []

    def feed(self, chunk: bytes) -> None:
        self.size += len(chunk)
        if len(self._held) > MAX_DOCUMENT_BYTES or self.size > 4 * MAX_DOCUMENT_BYTES:
            self.read_all = False
            return
        if self._is_stream is None:
            # Not every server gives a content type.
            if not (chunk := chunk.lstrip(b" \t\r\n\xef\xbb\xbf")):
                return
            self._is_stream = chunk[:1] not in b"{["
        if not self._is_stream:
            self._held += chunk
            return
        first, *others = _LINE_END.split(chunk.removeprefix(b"\n") if self._after_return else chunk)
        self._after_return = chunk.endswith(b"\r")
        self._held += first
        for following in others:
            self._read_line(bytes(self._held))
            self._held = bytearray(following)

    def close(self) -> None:
        held, self._held = bytes(self._held), bytearray()
        if self._is_stream:
            self._read_line(held)
            self._read_line(b"")
        elif held:
            self._read(held, self._read_whole)

    def _read_whole(self, body: Any) -> None:
        self.reply.read_error(body[0] if isinstance(body, list) and body else body)
        self.reply.read_whole(body)

    def _read_line(self, line: bytes) -> None:
        if line.startswith(b"data:"):
            data = line.removeprefix(b"data:").strip()
            # A client may act on a line before the blank one that ends its event, so it is read at once if it can be.
            if not self._lines:
                with suppress(orjson.JSONDecodeError):
                    return self._take("[DONE]" if data == b"[DONE]" else orjson.loads(data), self.reply.read_event)
            if data:
                self._lines.append(data)
        elif not line and self._lines:
            data, self._lines = b"\n".join(self._lines), []
            self._read(data, self.reply.read_event)
        return None

    def _read(self, data: bytes, read: Callable[[Any], None]) -> None:
        try:
            self._take(_parsed(data), read)
        except MISREAD:
            self.read_all = False

    def _take(self, value: Any, read: Callable[[Any], None]) -> None:
        try:
            read(value)
        except MISREAD:
            # Gateways end a stream of any format with this.
            self.read_all = self.read_all and value == "[DONE]"


def _parsed(data: bytes) -> Any:
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        return without_surrogates(json.loads(data))


def without_surrogates(value: Any) -> Any:
    """JSON allows half of a surrogate pair, which JavaScript writes when it cuts a string, but nothing can store it."""
    return orjson.loads(_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))

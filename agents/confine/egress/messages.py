"""The data types of an intercepted HTTP exchange: the request, its spooled body, and an answer of the proxy's own.

A request holds placeholders and never a secret's value, so any part of it may be shown or recorded.
"""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

from agents.confine.egress.urls import Url

CHUNK_BYTES = 262_144

# Names keep the letter case that they were sent in. Both parts are decoded as Latin-1, which loses nothing.
Headers = tuple[tuple[str, str], ...]


def header(headers: Headers, name: str) -> str:
    """The values under a lower-case name, joined by commas, or an empty string."""
    return ", ".join(value for each, value in headers if each.lower() == name)


@dataclass(frozen=True)
class Body:
    """A whole request body, in a nameless file that is closed when the exchange ends."""

    file: IO[bytes] | None = None
    size: int = 0
    sha256: str = hashlib.sha256().hexdigest()
    # In place of the file, for a body that a handler has made.
    data: bytes = b""

    @classmethod
    def of(cls, data: bytes) -> "Body":
        return cls(None, len(data), hashlib.sha256(data).hexdigest(), data)

    def read(self, limit: int, start: int = 0) -> bytes:
        """It leaves the file's position alone."""
        return (
            os.pread(self.file.fileno(), min(limit, self.size), start)
            if self.file
            else self.data[start : start + limit]
        )

    def chunks(self, start: int = 0) -> Iterator[bytes]:
        for offset in range(start, self.size, CHUNK_BYTES):
            yield self.read(CHUNK_BYTES, offset)


@dataclass(frozen=True)
class Request:
    method: str
    url: Url
    # Without Host, and without those that frame the message or manage the connection.
    headers: Headers
    body: Body
    # The path and query as the client spelled them. A GET is sent that way if it still means the URL.
    target: str = ""

    def header(self, name: str) -> str:
        return header(self.headers, name)


@dataclass(frozen=True)
class Answer:
    """A reply that the proxy gives in place of the host."""

    status: int
    body: bytes
    content_type: str = "text/plain; charset=utf-8"

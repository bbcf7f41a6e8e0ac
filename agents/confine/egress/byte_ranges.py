"""Widens a request for a range of bytes, and cuts the reply back to that range once its secrets are masked.

A secret that the range would split is thus seen whole, so it cannot be fetched a few bytes at a time.
"""

import re
from dataclasses import dataclass, field
from http import HTTPStatus

import h11

from agents.confine.egress.intake import decoded
from agents.confine.egress.messages import Headers, header
from agents.errors import Uncertain

_NAMES = ("range", "request-range", "x-ms-range")
_OF_THE_WIDER_BODY = (b"content-digest", b"content-length", b"content-md5", b"content-range")
_ASKED = re.compile(r"bytes=(?!-$)([0-9]{0,18})-([0-9]{0,18})")
_GIVEN = re.compile(r"bytes ([0-9]{1,18})-([0-9]{1,18})/([0-9]{1,18}|\*)")


@dataclass
class Window:
    """The range that a client asked for. With no `first`, `last` is a number of bytes at the end."""

    first: int | None
    last: int | None
    margin: int
    # The part of the reply's body that is passed on, and how much of that body has been seen.
    _start: int = field(default=0, init=False)
    _stop: int = field(default=0, init=False)
    _seen: int = field(default=0, init=False)

    @property
    def wider(self) -> str:
        first = "" if self.first is None else max(0, self.first - self.margin)
        return f"bytes={first}-{'' if self.last is None else self.last + self.margin}"

    def narrowed(self, head: h11.Response) -> h11.Response:
        """The head of a 206 reply, as it would have been for the client's own range."""
        if not (given := _GIVEN.fullmatch(header(decoded(head), "content-range"))):
            raise Uncertain("bad_reply", "The host did not say which range it sent. Ask for the whole file.")
        start, end, total = int(given[1]), int(given[2]), given[3]
        if self.first is None:
            first, last = end + 1 - (self.last or 0), end
        else:
            first, last = self.first, end if self.last is None else self.last
        # A host may send less than it was asked for.
        first = max(first, start + self.margin if start else 0)
        last = min(last, end if total in ("*", str(end + 1)) else end - self.margin)
        self._start, self._stop = first - start, max(first, last + 1) - start
        length = self._stop - self._start
        kept = [pair for pair in head.headers.raw_items() if pair[0].lower() not in _OF_THE_WIDER_BODY]
        sent = f"bytes {first}-{last}/{total}" if length else f"bytes */{total}"
        status = HTTPStatus.PARTIAL_CONTENT if length else HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE
        headers = [*kept, (b"Content-Range", sent.encode()), (b"Content-Length", b"%d" % length)]
        return h11.Response(status_code=status, reason=status.phrase, headers=headers)

    def cut(self, piece: bytes) -> bytes:
        seen, self._seen = self._seen, self._seen + len(piece)
        return piece[max(0, self._start - seen) : max(0, self._stop - seen)]


def widened(headers: Headers, margin: int) -> tuple[Headers, Window | None]:
    """Anything but one plain range is left out, and the client gets the whole body, as HTTP allows."""
    ranges = [(name, value) for name, value in headers if name.lower() in _NAMES and "bytes" in value.lower()]
    others = tuple(pair for pair in headers if pair not in ranges)
    if len(ranges) != 1 or not (asked := _ASKED.fullmatch(ranges[0][1])):
        return others, None
    first, last = (int(number) if number else None for number in asked.groups())
    window = Window(first, last, margin)
    return (*others, (ranges[0][0], window.wider)), window

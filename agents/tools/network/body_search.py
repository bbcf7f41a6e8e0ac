"""Searches a request's body for stored values, both as it is and unpacked, in bounded time and memory."""

import time
import zlib
from collections.abc import Iterable, Iterator

from agents.confine.egress.compression import ENCODINGS, Inflater
from agents.confine.egress.messages import Body, Request
from agents.errors import Refused
from vault.redactor import Redactor

MAX_UNPACKED_BYTES = 512 << 20
MAX_UNPACKING_SECONDS = 20

_GZIP_MAGIC = b"\x1f\x8b\x08"
_UNSEARCHED = "The body is compressed, and not all of it could be searched for secrets."


def search(request: Request, redactor: Redactor, *, is_shown: bool) -> tuple[str, str]:
    """The name of a secret that the body holds, and a warning for the card. The gate searches a shown body itself."""
    body, encoding = request.body, request.header("content-encoding").lower()
    if not (body.size and redactor.knows_values):
        return "", ""
    if not is_shown and (name := _secret_in(body.chunks(), redactor)):
        return name, ""
    if encoding not in ENCODINGS and body.read(len(_GZIP_MAGIC)) != _GZIP_MAGIC:
        return "", "" if encoding in ("", "identity") else _UNSEARCHED
    try:
        return _secret_in(_unpacked(body), redactor), ""
    except zlib.error:
        if encoding not in ENCODINGS:
            # An uploaded archive, such as an image's layer, cannot be sent in any other form.
            return "", _UNSEARCHED
        raise Refused(
            "unsearchable_body",
            f"The compressed body is damaged, or unpacks to more than {MAX_UNPACKED_BYTES >> 20} MiB or for longer "
            f"than {MAX_UNPACKING_SECONDS} seconds, so it cannot be searched for secrets. Send less, or uncompressed.",
        ) from None


def _unpacked(body: Body) -> Iterator[bytes]:
    """Raises `zlib.error` if the body is damaged or passes a limit."""
    inflater, size, give_up_at = Inflater(), 0, time.monotonic() + MAX_UNPACKING_SECONDS
    for chunk in body.chunks():
        for piece in inflater.feed(chunk, last=False):
            size += len(piece)
            if size > MAX_UNPACKED_BYTES or time.monotonic() > give_up_at:
                raise zlib.error
            yield piece
    yield from inflater.feed(b"", last=True)


def _secret_in(pieces: Iterable[bytes], redactor: Redactor) -> str:
    tail = b""
    for piece in filter(None, pieces):
        if name := redactor.value_in(data := tail + piece):
            return name
        tail = data[max(0, len(data) - redactor.margin) :]
    return ""

"""Parses the body of a request to a model, and masks the secret values and personal data in it.

A body that holds none is sent as it came. In one that does, every byte outside the masks stays as it was.
"""

import json
import re
import zlib
from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from http import HTTPStatus
from typing import Any

import orjson
import zstandard

from agents.confine.egress.intake import Rejected
from agents.confine.egress.messages import Body, Request
from agents.crews.usage import BYTES_PER_TOKEN, PICTURE_TOKENS
from agents.model_calls.reply_reader import without_surrogates
from vault.encoded_forms import MIN_LENGTH
from vault.redactor import Redactor, Span, masked

MAX_BODY_BYTES = 64 << 20

_STRING = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"', re.DOTALL)
_ESCAPE = re.compile(r"\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\.")
# The model wrote these itself, and its provider refuses them if they are changed.
_SIGNED = re.compile(r'"(?:thinking|signature|thoughtSignature|encrypted_content)"\s*:\s*\Z')
_MEDIA = re.compile(rb'[",][A-Za-z0-9+/]{16384,}+')


class RequestBody:
    def __init__(self, request: Request, redactor: Redactor, personal: Redactor | None = None) -> None:
        """Raises `Rejected` for a body that could not be checked for secrets."""
        self.data = sent = _inflated(request)
        # None if the body is not JSON. It is not masked.
        self.document, normal = _parsed(sent)
        if redactor.knows_values and redactor.value_in(sent if normal is None else _unescaped(normal)):
            values = redactor.only_values()
            self.data = _masked_bytes(sent, values) if normal is None else _masked_json(sent, values)
        if personal:
            self.data = _masked_bytes(self.data, personal) if normal is None else _without_personal(self.data, personal)
        self.is_masked = self.data != sent
        if self.is_masked:
            headers = tuple(each for each in request.headers if each[0].lower() != "content-encoding")
            request = replace(request, headers=headers, body=Body.of(self.data))
        self.request = request

    @cached_property
    def tokens(self) -> int:
        """An estimate, on the high side."""
        text, pictures = _MEDIA.subn(b"", self.data)
        return len(text) // BYTES_PER_TOKEN + pictures * PICTURE_TOKENS + 1


def _inflated(request: Request) -> bytes:
    data, encoding = request.body.read(MAX_BODY_BYTES + 1), request.header("content-encoding").lower()
    try:
        if encoding in ("gzip", "deflate"):
            stream = zlib.decompressobj(zlib.MAX_WBITS | 32)
            data = stream.decompress(data, MAX_BODY_BYTES + 1)
            if stream.unused_data:
                raise ValueError
        elif encoding == "zstd":
            data = zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True).read(MAX_BODY_BYTES + 1)
        elif encoding not in ("", "identity"):
            raise ValueError
    except (ValueError, zlib.error, zstandard.ZstdError):
        message = "The body could not be decompressed to check it for secrets. Send it plain, or as gzip or zstd."
        raise Rejected(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, message) from None
    if max(len(data), request.body.size) > MAX_BODY_BYTES:
        message = f"A request to a model may be {MAX_BODY_BYTES >> 20} MiB. Send less at a time."
        raise Rejected(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message)
    return data


def _parsed(data: bytes) -> tuple[Any, bytes | None]:
    """The document, and the same with no more escapes than JSON needs."""
    with suppress(orjson.JSONDecodeError, orjson.JSONEncodeError):
        normal = orjson.dumps(document := orjson.loads(data))
        # A member that a later one of the same name replaced would have taken its quotes with it.
        if normal.count(b'"') == data.count(b'"') and b"\\u0022" not in data:
            return document, normal
    try:
        document = without_surrogates(json.loads(data.decode(), object_pairs_hook=_without_repeats))
        return document, orjson.dumps(document)
    except (ValueError, RecursionError, orjson.JSONEncodeError):
        return None, None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        message = "An object in the body has two members of one name, which servers read differently. Leave one out."
        raise Rejected(HTTPStatus.BAD_REQUEST, message)
    return members


def _unescaped(normal: bytes) -> bytes:
    """Python's escapes include those that orjson writes, and Latin-1 carries UTF-8 through unchanged."""
    return normal.decode("unicode_escape").encode("latin-1")


def _masked_bytes(data: bytes, values: Redactor) -> bytes:
    return values.text(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def _masked_json(data: bytes, values: Redactor) -> bytes:
    return _STRING.sub(partial(_masked_string, values.spans), data.decode()).encode()


def _without_personal(data: bytes, personal: Redactor) -> bytes:
    def mask(match: re.Match[str]) -> str:
        is_signed = _SIGNED.search(match.string, max(0, match.start() - 32), match.start())
        return match[0] if is_signed else _masked_string(personal.spans, match)

    return _STRING.sub(mask, data.decode()).encode()


def _masked_string(find: Callable[[str], list[Span]], match: re.Match[str]) -> str:
    literal = match[0]
    if len(literal) < MIN_LENGTH or not (spans := find(json.loads(literal))):
        return literal
    # Where each escape stands in the text, and how much longer the literal is than the text before it.
    places, longer = [], [len('"')]
    for escape in _ESCAPE.finditer(literal):
        places.append(escape.start() - longer[-1])
        longer.append(longer[-1] + len(escape[0]) - 1)

    def in_literal(position: int) -> int:
        return position + longer[bisect_left(places, position)]

    moved = (Span(in_literal(start), in_literal(end), mask) for start, end, mask in spans)
    return masked(literal, moved, 0, len(literal))

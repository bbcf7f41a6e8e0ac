"""Sends one HTTP request for a seat, subject to the network floor and to limits on time and memory.

It uses the httpx transport directly. An `httpx.Client` would keep cookies, read proxies from the environment and log
each URL, which may hold a secret.
"""

import gzip
import io
import zlib
from collections.abc import Iterable, Mapping
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass

import httpx

from agents.confine.egress.connections import request_target
from agents.confine.egress.deadline import Deadline
from agents.confine.egress.transport import Call, current_call, transport_for
from agents.confine.egress.urls import Url
from agents.confine.reach import Reach
from agents.errors import Failed, Uncertain

MAX_BODY_BYTES = 5 * 1024 * 1024
CHUNK_BYTES = 65_536

_DEFAULT_HEADERS = {"User-Agent": "Seatwarden", "Accept": "*/*", "Accept-Encoding": "gzip"}
_TEXT_SUBTYPES = ("json", "jsonl", "ndjson", "xml", "javascript", "sh", "yaml", "toml", "www-form-urlencoded")


@dataclass(frozen=True)
class Reply:
    url: Url
    status: int
    headers: Mapping[str, str]  # by lower-case name
    media_type: str
    body: bytes | None  # decompressed; None, and not downloaded, if it is not text and `binary` was not set
    cut: bool


def send(
    method: str,
    url: Url,
    headers: Mapping[str, str],
    body: bytes | None,
    reach: Reach,
    deadline: Deadline,
    *,
    acts: bool,
    binary: bool = False,
) -> Reply:
    """Follows no redirect. If the request `acts` and any of it has left, a failure is `Uncertain`."""
    call = Call(url, reach, deadline)
    token = current_call.set(call)
    try:
        return _exchange(call, method, headers, body, binary)
    except Failed as problem:
        if acts and call.sent:
            raise Uncertain(
                "reply_lost",
                f"{problem.message} It had already been sent, so check whether it took effect before repeating it.",
            ) from None
        if acts or call.dialled or problem.code != "reply_broken":
            raise
    finally:
        current_call.reset(token)
    # A server may close a kept connection just as it is used. That one is now gone, and a read is safe to repeat.
    return send(method, url, headers, body, reach, deadline, acts=False, binary=binary)


def _exchange(call: Call, method: str, headers: Mapping[str, str], body: bytes | None, binary: bool) -> Reply:
    url = call.url
    merged = httpx.Headers(_DEFAULT_HEADERS, encoding="utf-8")
    merged.update(httpx.Headers(headers, encoding="utf-8"))
    merged["Host"] = str(url.host)
    # With the target given as bytes, httpx cannot spell it differently from what was judged.
    extensions = {"target": request_target(url, call.reach)}
    request = httpx.Request(method, url.origin, headers=merged, content=body, extensions=extensions)
    try:
        with closing(transport_for(call.reach).handle_request(request)) as response:
            media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower() or "text/plain"
            content, cut = _read_body(response) if binary or _is_text(media_type) else (None, False)
    except httpx.TransportError:
        # The library's message is left out, because it quotes the bytes that it could not parse or send.
        raise Failed("reply_broken", f"The reply from {url.host} broke off or was not valid HTTP.") from None
    return Reply(url, response.status_code, dict(response.headers), media_type, content, cut)


def _is_text(media_type: str) -> bool:
    kind, _, subtype = media_type.partition("/")
    return kind == "text" or subtype.rpartition("+")[2].removeprefix("x-") in _TEXT_SUBTYPES


def _read_body(response: httpx.Response) -> tuple[bytes, bool]:
    # httpx would inflate each chunk whole, however large it became.
    raw, cut = _take(response.iter_raw())
    encoding = response.headers.get("content-encoding", "identity").lower()
    if not raw or encoding in ("identity", ""):
        return raw, cut
    if encoding not in ("gzip", "x-gzip", "deflate"):
        raise Failed("bad_reply", "The reply is compressed in a way that was not asked for.")
    try:
        content, overflowed = _take(_decompress(raw, encoding, cut))
    except (OSError, EOFError, zlib.error):
        raise Failed("bad_reply", "The reply's compressed data is damaged.") from None
    return content, cut or overflowed


def _decompress(raw: bytes, encoding: str, cut: bool) -> Iterable[bytes]:
    if encoding == "deflate":
        inflater = zlib.decompressobj()
        yield inflater.decompress(raw, MAX_BODY_BYTES + 1)
        if not (inflater.eof or cut):
            raise EOFError
        return
    # A download that stopped at the limit has no proper end.
    with gzip.GzipFile(fileobj=io.BytesIO(raw)) as file, suppress(EOFError) if cut else nullcontext():
        while chunk := file.read1(CHUNK_BYTES):
            yield chunk


def _take(chunks: Iterable[bytes]) -> tuple[bytes, bool]:
    """Up to the limit, and whether there was more."""
    taken = bytearray()
    for chunk in chunks:
        taken += chunk
        if len(taken) > MAX_BODY_BYTES:
            return bytes(taken[:MAX_BODY_BYTES]), True
    return bytes(taken), False

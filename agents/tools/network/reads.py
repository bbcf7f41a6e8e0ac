"""The handler that recognises requests which only read: GET, a git fetch, a GraphQL query and npm's audit.

What it cannot recognise with certainty is left to be judged as sending.
"""

import json
import re
import zlib
from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qsl

from agents.confine.egress.messages import Request
from agents.policy.decisions import METHOD_OVERRIDES
from agents.tools.network.claims import Claim, Origin

MAX_BODY_BYTES = 8 << 20

_GRAPHQL_PATH = re.compile(r"(/(api|v\d+))*/graphql(/v\d+)?/?")
_GRAPHQL_KEYS = frozenset(["query", "variables", "operationName"])
_GRAPHQL_TOKEN = re.compile(
    r'''(?P<skipped>[\s,]++|\#[^\r\n]*+|"""(?:\\"""|(?!""").)*+"""|"(?!"")(?:[^"\\\r\n]|\\.)*+")'''
    r"""|\w++|[!$&().:=@\[\]{|}+-]""",
    re.DOTALL | re.ASCII,
)
# Neither is a line's end in GraphQL, but a server that took one for it would end a comment sooner.
_LINE_SEPARATORS = re.compile("[\u2028\u2029]")
_CLOSERS = {"{": "}", "(": ")", "[": "]"}
_GIT_FETCH = re.compile(rb"0000\Z|[0-9a-f]{4}(want |command=(ls-refs|fetch|object-info|bundle-uri))")
_AUDIT_PATH = re.compile(r".*/-/npm/v1/security/(advisories/bulk|audits(/quick)?)")


def claim(request: Request, origin: Origin) -> Claim | None:
    if any(map(request.header, METHOD_OVERRIDES)):
        return None
    path = request.url.path
    if request.method in ("GET", "HEAD"):
        queries = [value for name, value in parse_qsl(request.url.query[1:]) if name == "query"]
        reads = not request.body.size and ("graphql" not in path.lower() or all(map(is_query, queries)))
    elif request.method != "POST" or request.url.query:
        reads = False
    elif path.endswith("/git-upload-pack"):
        is_git = request.header("content-type") == "application/x-git-upload-pack-request"
        reads = is_git and _GIT_FETCH.match(_content(request, 64)) is not None
    elif _GRAPHQL_PATH.fullmatch(path):
        reads = _holds(request, lambda body: body.keys() <= _GRAPHQL_KEYS and is_query(body.get("query")))
    elif path.endswith("/info/lfs/objects/batch"):
        reads = _holds(request, lambda body: body.get("operation") == "download")
    elif path.endswith("/info/lfs/locks/verify"):
        reads = _holds(request, lambda body: body.keys() <= {"ref", "cursor", "limit"})
    else:
        reads = bool(_AUDIT_PATH.fullmatch(path)) and _holds(request, lambda body: True)
    return Claim() if reads else None


def is_query(document: object) -> bool:
    """Whether every definition in a GraphQL document is a query or a fragment."""
    if not isinstance(document, str) or _LINE_SEPARATORS.search(document):
        return False
    position, awaited, in_definition, found = 0, list[str](), False, False
    while position < len(document):
        if not (token := _GRAPHQL_TOKEN.match(document, position)):
            return False
        position, text = token.end(), token[0]
        if token["skipped"]:
            continue
        if not in_definition and text not in ("query", "fragment", "{"):
            return False
        in_definition = found = True
        if text in _CLOSERS:
            awaited.append(_CLOSERS[text])
        elif text in _CLOSERS.values():
            if not awaited or awaited.pop() != text:
                return False
            in_definition = bool(awaited) or text != "}"
    return found and not in_definition


def _holds(request: Request, test: Callable[[dict[str, Any]], bool]) -> bool:
    """Whether the body is a JSON object that passes the test."""
    if not request.header("content-type").partition(";")[0].strip().lower().endswith("json"):
        return False
    try:
        content = _content(request, MAX_BODY_BYTES + 1)
        body = json.loads(content.decode(), object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError):
        return False
    return max(len(content), request.body.size) <= MAX_BODY_BYTES and isinstance(body, dict) and test(body)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Servers differ in which of two members of the same name counts, and Go's ignore letter case."""
    names = [name.casefold() for name, _ in pairs]
    if any(names.count(name) > 1 for name in ("query", "operation")):
        raise ValueError
    return dict(pairs)


def _content(request: Request, limit: int) -> bytes:
    """The start of the body, inflated. It is empty if that cannot be done."""
    encoding = request.header("content-encoding").lower()
    if encoding != "gzip":
        return b"" if encoding else request.body.read(limit)
    stream = zlib.decompressobj(zlib.MAX_WBITS | 16)
    try:
        content = stream.decompress(request.body.read(MAX_BODY_BYTES), limit)
    except zlib.error:
        return b""
    return b"" if stream.unused_data else content

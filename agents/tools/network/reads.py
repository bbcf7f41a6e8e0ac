"""The handler that recognises requests which only read: GET, a git fetch, a GraphQL query and npm's audit.

What it cannot recognise with certainty is left to be judged as sending.
"""

import json
import re
import threading
import zlib
from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qsl

from agents.confine.egress.messages import Request
from agents.errors import Refused
from agents.policy.decisions import METHOD_OVERRIDES
from agents.tools.network.claims import Claim, Origin

MAX_BODY_BYTES = 8 << 20
MAX_QUERY_LENGTH = 1 << 18

_OVERRIDES = frozenset([*METHOD_OVERRIDES, "-method", "-httpmethod", "$httpmethod"])
# One type, in UTF-8. Given two, or another charset, a server would read a different document from the same bytes.
_JSON_TYPE = re.compile(r'application/([\w.-]+\+)?json(\s*;\s*charset="?utf-?8"?)?', re.IGNORECASE)
_MUTATION = re.compile(r"(?s)(?=.*\{)(.*[\r\n}])?[\s,\ufeff]{0,100}mutation\b")
_LFS_KEYS = frozenset(["operation", "transfers", "ref", "objects", "hash_algo"])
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
_AUDIT_PATH = re.compile(r".*/-/npm/v1/security/audits(/quick)?")


def claim(request: Request, origin: Origin) -> Claim | None:
    parameters = parse_qsl(request.url.query[1:].replace(";", "&"))
    # Servers that pass headers on as variables take "_" for "-".
    names = (name.lower().replace("_", "-") for name, _ in (*request.headers, *parameters))
    if not _OVERRIDES.isdisjoint(names):
        return None
    if request.method in ("GET", "HEAD"):
        return None if request.body.size or _may_mutate(request.url.path, parameters) else Claim()
    if request.method != "POST" or request.url.query:
        return None
    # A small compressed body can take much memory once it is parsed, so a sandbox has one parsed at a time.
    with origin.memory.setdefault("parsing a read", threading.Lock()):
        if not _posts_a_read(request):
            return None
        content = _content(request, MAX_BODY_BYTES + 1)
        if len(content) > MAX_BODY_BYTES:
            return None
        if name := origin.redactor.stored_name(content.decode(errors="replace")):
            raise Refused("secret_in_request", f"The request's body holds the secret {name}. Leave it out.")
    return Claim()


def _may_mutate(path: str, parameters: list[tuple[str, str]]) -> bool:
    queries = [value for name, value in parameters if name.lower() == "query"]
    if "graphql" in path.lower():
        return not all(map(is_query, queries))
    return any(map(_MUTATION.match, queries))


def _posts_a_read(request: Request) -> bool:
    """Some servers route by a path's start, so the body must also be of the kind that the path's end promises."""
    path = request.url.path
    if path.endswith("/git-upload-pack"):
        is_git = request.header("content-type") == "application/x-git-upload-pack-request"
        return is_git and request.body.size <= MAX_BODY_BYTES and _GIT_FETCH.match(_content(request, 64)) is not None
    if _GRAPHQL_PATH.fullmatch(path):
        return _holds(request, lambda body: body.keys() <= _GRAPHQL_KEYS and is_query(body.get("query")))
    if path.endswith("/info/lfs/objects/batch"):
        return _holds(request, lambda body: body.keys() <= _LFS_KEYS and body.get("operation") == "download")
    if path.endswith("/info/lfs/locks/verify"):
        return _holds(request, lambda body: body.keys() <= {"ref", "cursor", "limit"})
    if path.endswith("/-/npm/v1/security/advisories/bulk"):
        return _holds(request, lambda body: all(map(_is_version_list, body.values())))
    return bool(_AUDIT_PATH.fullmatch(path)) and _holds(request, _is_dependency_tree)


def _is_version_list(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(each, str) and "{" not in each for each in value)


def _is_dependency_tree(body: dict[str, Any]) -> bool:
    return isinstance(body.get("dependencies", body.get("requires")), dict) and "query" not in map(str.casefold, body)


def is_query(document: object) -> bool:
    """Whether every definition in a GraphQL document is a query or a fragment."""
    if not isinstance(document, str) or len(document) > MAX_QUERY_LENGTH or _LINE_SEPARATORS.search(document):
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
    if not _JSON_TYPE.fullmatch(request.header("content-type")):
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

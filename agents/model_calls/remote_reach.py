"""Finds what a request asks its provider to reach: URLs to download, MCP servers, and tools that open pages.

It looks through the whole request whatever its format, since tools can also be added in the middle of a history.
Names are compared without letter case and underscores, as the most lenient servers do.
"""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

# These hold a tool's own data or schema, in which a provider looks for nothing.
_DATA = frozenset(["args", "response", "inputschema", "parameters", "parametersjsonschema", "schema", "metadata"])
_DATA |= {"responseschema", "responsejsonschema", "inputexamples", "outputschema"}
_CALLS = ("tooluse", "servertooluse", "mcptooluse")
_DOWNLOADS = frozenset(["imageurl", "fileurl", "audiourl", "videourl", "fileuri", "filedata", "serverurl"])
# In these, or in an object of such a type, a plain `url` is one that the provider goes to.
_URL_HOLDERS = _DOWNLOADS | {"source", "mcpservers", "mcpserver", "streamablehttptransport"}
_MEDIA_TYPES = ("image", "audio", "video", "document")
_URL = re.compile(r"\s*(?!data:)[a-z][a-z0-9+.-]{0,30}:", re.IGNORECASE)
# OpenAI's search also opens pages. Anthropic's, whose name ends in a date of eight digits, and Google's do not.
_OPENS_PAGES = re.compile(r"web_search(_preview)?(_\d{4}_\d\d_\d\d)?", re.IGNORECASE)
_FETCHES = re.compile(r"^allowlist$|^urlcontext$|webfetch\d*$")
_SUSPECT = re.compile(rb"(?i)://|:\\/|\\[ux0-7]|\x00|url|uri\b|mcp|fetch|search|network")

FETCH_TOOL = "a tool that fetches pages"


@dataclass
class RemoteReach:
    urls: list[str] = field(default_factory=list)
    # The tools whose targets cannot be known beforehand, in words.
    unbounded: list[str] = field(default_factory=list)


def may_reach(unparsed: bytes) -> bool:
    """For a body that is not JSON, which a lenient server may read all the same."""
    return _SUSPECT.search(unparsed) is not None


def of(document: Any) -> RemoteReach:
    found, waiting = RemoteReach(), [("", document)]
    while waiting:
        place, value = waiting.pop()
        if isinstance(value, list):
            waiting += [(place, item) for item in reversed(value)]
        elif isinstance(value, dict):
            members = [(_plain(name), member) for name, member in value.items()]
            kinds = [member for name, member in members if name == "type" and isinstance(member, str)]
            for kind in kinds:
                _read_tool(kind, members, found)
            plain_kinds = [_plain(kind) for kind in kinds]
            for name, member in members:
                if isinstance(member, str):
                    if _is_target(name, place, plain_kinds) and _URL.match(member):
                        found.urls.append(member)
                elif name == "urlcontext" and member is not None:
                    found.unbounded.append(FETCH_TOOL)
                elif name not in _DATA and not (name == "input" and kinds and all(k in _CALLS for k in plain_kinds)):
                    waiting.append((name, member))
    return RemoteReach(sorted(set(found.urls)), sorted(set(found.unbounded)))


@lru_cache(1024)
def _plain_short(name: str) -> str:
    return name.casefold().replace("_", "")


def _plain(name: str) -> str:
    return _plain_short(name[:100])


def _is_target(name: str, place: str, kinds: list[str]) -> bool:
    if name == "url":
        return place in _URL_HOLDERS or any(kind in _URL_HOLDERS for kind in kinds)
    return name in _DOWNLOADS or (name == "uri" and any(kind in _MEDIA_TYPES for kind in kinds))


def _read_tool(kind: str, members: list[tuple[str, Any]], found: RemoteReach) -> None:
    plain = _plain(kind)
    if _FETCHES.search(plain):
        _read_domains(members, FETCH_TOOL, found)
    elif plain == "mcp" and any(name in ("connectorid", "tunnelid") and value for name, value in members):
        found.unbounded.append("a connector of the provider's")
    elif _OPENS_PAGES.fullmatch(kind):
        access = [value for name, value in members if name == "externalwebaccess"]
        if "preview" in plain or not access or any(value is not False for value in access):
            found.unbounded.append("a live search, which also opens pages")


def _read_domains(members: list[tuple[str, Any]], tool: str, found: RemoteReach) -> None:
    lists = [value for name, value in members if name == "alloweddomains"]
    if len(lists) == 1 and isinstance(lists[0], list) and lists[0] and all(isinstance(each, str) for each in lists[0]):
        found.urls += [f"https://{domain}" for domain in lists[0]]
    else:
        found.unbounded.append(tool)

"""Validates and prepares an agent's HTTP request, with its secret placeholders still unfilled.

The card and the bytes that are sent both come from the same object.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from agents.confine.egress.urls import REROUTING_HEADERS, Url, parse_url
from agents.errors import Refused
from agents.policy.decisions import METHOD_OVERRIDES
from agents.policy.touches import Effect
from agents.tools.web.placeholders import fill_body, fill_header, fill_query, has_control, secret_names

_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_JSON_START = re.compile(r'\s*(\[|\{\s*["}])')
# The client frames the message and manages the connection, so these are left out.
_MANAGED = (
    "accept-encoding",
    "connection",
    "content-length",
    "expect",
    "keep-alive",
    "te",
    "transfer-encoding",
    "upgrade",
)


@dataclass(frozen=True)
class PreparedRequest:
    method: str
    url: Url
    headers: Mapping[str, str]
    body: str

    @cached_property
    def secrets(self) -> list[str]:
        return secret_names(self.url.query, self.body, *self.headers.values())

    @property
    def effect(self) -> Effect:
        overridden = any(name.lower() in METHOD_OVERRIDES for name in self.headers)
        only_reads = self.method in ("GET", "HEAD") and not (self.body or self.secrets or overridden)
        return Effect.FETCH if only_reads else Effect.SEND

    def filled(self, values: Mapping[str, str]) -> "PreparedRequest":
        return PreparedRequest(
            self.method,
            replace(self.url, query=fill_query(self.url.query, values)),
            {name: fill_header(name, template, values) for name, template in self.headers.items()},
            fill_body(self.body, content_type(self.headers), values),
        )


def prepare(
    method: str, url: str, headers: Mapping[str, str], body: str | dict[str, Any] | list[Any] | None
) -> PreparedRequest:
    if secret_names(url.partition("?")[0]):
        raise Refused(
            "misplaced_secret",
            "A secret can go in a header, the query or the body, and nowhere else in the URL. For a password, use "
            "the header `Authorization: Basic USER:{{secret:NAME}}`.",
        )
    for name, value in headers.items():
        _check_header(name, value)
    kept = {name: value for name, value in headers.items() if name.lower() not in _MANAGED}
    text = json.dumps(body, ensure_ascii=False) if isinstance(body, dict | list) else body or ""
    if text and not content_type(kept):
        kept["Content-Type"] = "application/json" if _JSON_START.match(text) else "text/plain; charset=utf-8"
    return PreparedRequest(method, parse_url(url), kept, text)


def _check_header(name: str, value: str) -> None:
    if not _HEADER_NAME.fullmatch(name) or has_control(value):
        raise Refused(
            "bad_header",
            f"The header {name[:100]!r} is not valid. Give a name without spaces or colons, and a value of one line.",
        )
    if name.lower() in ("host", *REROUTING_HEADERS):
        raise Refused("bad_header", f"The URL alone says where a request goes. Leave out the {name} header.")


def content_type(headers: Mapping[str, str]) -> str:
    return next((value for name, value in headers.items() if name.lower() == "content-type"), "")

"""Finds and fills in the `{{secret:NAME}}` placeholders in a request.

A value is escaped for its position (query, header or body), so it cannot change the request's structure.
"""

import base64
import html
import json
import re
from collections.abc import Callable, Iterable, Mapping
from urllib.parse import quote

from agents.confine.egress.urls import Url
from agents.errors import Failed, Refused
from agents.tools.base import Secrets

PLACEHOLDER = re.compile(r"\{\{secret:([^{}\s]{1,200})\}\}")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


def secret_names(*texts: str) -> list[str]:
    return sorted({name for text in texts for name in PLACEHOLDER.findall(text)})


def check_secrets(names: Iterable[str], url: Url, secrets: Secrets) -> None:
    """Raise `Refused` unless each of these may be sent to that URL."""
    for name in names:
        if not url.is_secure:
            raise Refused("secret_without_tls", f"A secret cannot be sent to {url.host} unencrypted. Use https.")
        secrets.check(name, url.host.name, url.port)


def has_control(value: str) -> bool:
    """Whether it holds a character, such as a line break, that a header cannot."""
    return _CONTROL.search(value) is not None


def fill_text(text: str, values: Mapping[str, str]) -> str:
    return _fill(text, values, str)


def fill_query(query: str, values: Mapping[str, str]) -> str:
    return _fill(query, values, lambda value: quote(value, safe=""))


def fill_header(name: str, template: str, values: Mapping[str, str]) -> str:
    filled = _fill(template, values, str).strip()
    scheme, _, credentials = filled.partition(" ")
    # An agent cannot encode a password that it never sees. Base64 has no colon, so nothing is encoded twice.
    if name.lower() == "authorization" and scheme.lower() == "basic" and ":" in credentials:
        return f"{scheme} {base64.b64encode(credentials.encode()).decode()}"
    if has_control(filled):
        raise Failed("bad_secret", f"The secret for the {name} header has several lines. Send it in the body instead.")
    return filled


def fill_body(body: str, content_type: str, values: Mapping[str, str]) -> str:
    media_type = content_type.partition(";")[0].strip().lower()
    if media_type.endswith("json"):
        return _fill(body, values, lambda value: json.dumps(value)[1:-1])
    if media_type.endswith("xml"):
        return _fill(body, values, html.escape)
    if media_type == "application/x-www-form-urlencoded":
        return fill_query(body, values)
    return fill_text(body, values)


def _fill(template: str, values: Mapping[str, str], escape: Callable[[str], str]) -> str:
    escaped = {name: escape(value) for name, value in values.items()}
    return PLACEHOLDER.sub(lambda match: escaped[match[1]], template)

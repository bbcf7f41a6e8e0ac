"""Converts an HTTP response to the text that an agent gets.

The text is decoded, redacted before any conversion or truncation, and marked as untrusted.
"""

from dataclasses import dataclass

from w3lib.encoding import html_to_unicode

from agents.confine.egress.client import Reply
from agents.confine.egress.deadline import Deadline
from agents.tools.base import Json
from agents.tools.web.markdown import to_markdown
from agents.tools.web.untrusted import NOTICE, flag_instructions, strip_invisible
from vault.redactor import Redactor

PAGE_CHARACTERS = 100_000
HTML_TYPES = ("text/html", "application/xhtml+xml")


@dataclass(frozen=True)
class Text:
    text: str
    # Why part of the reply is not in the text, if any is missing.
    missing: str = ""


def as_text(reply: Reply, redactor: Redactor) -> Text:
    if reply.body is None:
        return Text("", "The reply is not text, so it was not read.")
    content_type = reply.headers.get("content-type", "")
    if not reply.media_type.endswith(("html", "xml")) and "charset" not in content_type.lower():
        # Only markup can declare a charset inside itself. In JSON, a <meta> tag is just data.
        content_type = "text/plain; charset=utf-8"
    _, text = html_to_unicode(content_type, reply.body)
    return _cleaned(text, reply.cut, redactor)


def as_markdown(reply: Reply, redactor: Redactor, deadline: Deadline) -> Text:
    html = as_text(reply, redactor.without_parts())
    markdown = to_markdown(html.text, str(reply.url), deadline)
    # Entities and tags may have hidden a secret or an invisible character from the first pass.
    cleaned = _cleaned(markdown.text, markdown.cut, redactor)
    too_deep = "Parts of the page are nested too deeply to read." if markdown.too_deep else ""
    return Text(cleaned.text, html.missing or cleaned.missing or too_deep)


def shown_headers(reply: Reply, redactor: Redactor) -> Json:
    # A cookie earned with a secret is as good as the secret, and the redactor does not know it.
    headers = {name: strip_invisible(value) for name, value in reply.headers.items() if name != "set-cookie"}
    return dict(redactor.data(headers))


def page(text: Text, offset: int = 0) -> tuple[Json, int | None]:
    """The fields that both tools return, and the offset that continues."""
    end = offset + PAGE_CHARACTERS
    shown = text.text[offset:end]
    has_more = end < len(text.text)
    fields = {
        "untrusted": NOTICE,
        "flagged": flag_instructions(shown),
        "truncated": has_more or bool(text.missing),
        "missing": text.missing or None,
        "text": shown,
    }
    return fields, end if has_more else None


def _cleaned(text: str, cut: bool, redactor: Redactor) -> Text:
    # A secret that the size limit split could not be recognised, so the end of a cut text is dropped.
    has_invisible = len(strip_invisible(text)) < len(text)
    first = redactor.without_parts() if has_invisible else redactor
    visible = first.excerpt(text, 0, max(0, len(text) - redactor.margin)) if cut else first.text(text)
    if has_invisible:
        visible = redactor.text(strip_invisible(visible))
    return Text(visible, "The reply is over the size limit, so its end was not read." if cut else "")

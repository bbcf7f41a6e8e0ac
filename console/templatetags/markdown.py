"""The filters that render what a model wrote as Markdown.

HTML stays text, nothing is loaded, and a link shows where it leads. No tag has an attribute of the model's choosing
but a link's address and a list's first number.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from django import template
from django.template.defaultfilters import stringfilter
from django.utils.html import format_html
from django.utils.safestring import SafeString
from markdown_it import MarkdownIt
from markdown_it.token import Token

from console.templatetags.pages import line, visible

register = template.Library()

# Longer text is shown as it was written, since a page renders many messages each time that it is read.
MAX_CHARACTERS = 50_000
MAX_NESTING = 20
REMEMBERED = 256
GIST_CHARACTERS = 1000

# A reference's definition would vanish from the page.
_PARSER = MarkdownIt("js-default", {"maxNesting": MAX_NESTING}).disable("reference")
_WEB = ("http://", "https://")
_LINK = '<a href="{}" target="_blank" rel="noopener noreferrer">{}</a>'
_CODE = "<pre><code>{}</code></pre>"


@register.filter
@stringfilter
def markdown(text: str) -> SafeString:
    return _rendered(text) if len(text) <= MAX_CHARACTERS else _as_written(text)


@register.filter
@stringfilter
def gist(text: str) -> str:
    """The words of its first paragraph, as plain text."""
    pairs = pairwise(_PARSER.parse(text[:GIST_CHARACTERS]))
    first = next((token.children for before, token in pairs if before.type == "paragraph_open"), None)
    return "".join(" " if token.tag == "br" else token.content for token in first or ())


@lru_cache(REMEMBERED)
def _rendered(text: str) -> SafeString:
    tokens = _PARSER.parse(text)
    # The parser drops whatever lies deeper.
    if any(token.level >= MAX_NESTING - 1 for token in tokens):
        return _as_written(text)
    return SafeString(f'<div class="markdown">{_html(tokens)}</div>')


def _as_written(text: str) -> SafeString:
    return format_html('<p class="said">{}</p>', visible(text))


def _html(tokens: Sequence[Token]) -> str:
    pieces: list[str] = []
    opened = None
    for token in tokens:
        if token.type == "link_open":
            opened = token
        elif token.type == "link_close" and opened:
            is_bare = opened.markup == "autolink"
            address = _address(str(opened.attrs["href"]))
            pieces[-1:] = [address] if is_bare else [*pieces[-1:], f" ({address})"]
        else:
            pieces.append(_piece(token))
    return "".join(pieces)


def _piece(token: Token) -> str:
    match token.type:
        case "inline":
            return _html(token.children or ())
        case "code_inline":
            return format_html("<code>{}</code>", visible(token.content))
        case "fence" | "code_block":
            return format_html(_CODE, visible(token.content))
        case "image":
            return format_html("[Image: {}] ({})", visible(token.content), _address(str(token.attrs["src"])))
        case "softbreak" | "hardbreak" | "hr":
            return f"<{token.tag}>"
        case "ordered_list_open":
            return format_html('<ol start="{}">', token.attrs.get("start", 1))
        case "heading_open" | "heading_close":
            # They rank below the page's own headings.
            return "<h3>" if token.nesting > 0 else "</h3>"
    if not token.nesting:
        return visible(token.content)
    return "" if token.hidden else f"<{token.tag}>" if token.nesting > 0 else f"</{token.tag}>"


def _address(url: str) -> SafeString:
    """Any other address could name a page of the console, or start a program."""
    return format_html(_LINK, url, line(url)) if url.startswith(_WEB) else format_html("<code>{}</code>", line(url))

"""The template filters and tags that pages share. Text from an agent must go through `visible`, `line` or `diff`."""

import posixpath
import re
import secrets
from datetime import UTC, datetime
from typing import Any

from django import template
from django.template.defaultfilters import stringfilter
from django.utils import timezone
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString

from agents.drafts.file_diffs import File
from agents.models import Action
from agents.policy.touches import PROJECT, PROJECT_MEANS
from agents.states import Mode
from agents.tools import preview
from agents.tools.preview import FilePage, Preview, file_page
from console.local.escape import one_line, pieces
from console.pages import advice, assets, audit_rows, charts, diffs, site

register = template.Library()
register.simple_tag(assets.url, name="asset")
register.simple_tag(site.frame_state, name="frame")
register.filter("folder_name", posixpath.basename)
register.filter("bars", charts.bars)
register.filter("counts", diffs.counts)

_TONES = {
    "ok": ("succeeded", "allow", "approve", "active", "online", "created", "landed"),
    "wait": ("pending", "ask", "unknown", "offline", "waiting"),
    "bad": ("failed", "denied", "deny", "revoked", "deleted"),
    "busy": ("queued", "running", "working"),
}
_TONE_OF = {word: tone for tone, words in _TONES.items() for word in words}
_SCOPES = {
    "workspace": "changes anywhere in the workspace",
    PROJECT: PROJECT_MEANS,
    "host": "requests to <code>{}</code>",
    "push": "pushes that only add commits to <code>{}</code>",
    "net-read": "reading from <code>{}</code>",
    "net-service": "any connection to <code>{}</code>",
    "net-tunnel": "tunnels to <code>{}</code>",
    "tool": "calls of <code>{}</code>",
    "prefix": "commands that begin <code>{}</code>",
    "command": "the command <code>{}</code>",
    "read": "reading under <code>{}</code>",
    "write": "reading and changes under <code>{}</code>",
}
_SIGNS = {"added": "+", "removed": "−"}
_QUOTED = re.compile("`([^`]+)`")


@register.filter
def visible(text: object) -> SafeString:
    """Escaped text, with a mark for each character that would hide or move any of it."""
    return SafeString(
        "".join(
            f'<span class="mark">{piece}</span>' if is_mark else escape(piece) for piece, is_mark in pieces(str(text))
        )
    )


@register.filter
def line(text: object) -> SafeString:
    """As `visible`, on one line, and set apart so that right-to-left letters cannot reorder the words around it."""
    shown = visible(text)
    for blank in "\n\t":
        shown = SafeString(shown.replace(blank, f'<span class="mark">{one_line(blank)}</span>'))
    return SafeString(f'<bdi dir="ltr">{shown}</bdi>')


@register.filter
def prose(text: object) -> SafeString:
    """One of the console's own sentences, with what it puts in backquotes as code."""
    return SafeString(_QUOTED.sub(r"<code>\1</code>", visible(advice.for_page(str(text)))))


@register.filter
def headline(action: Action) -> SafeString:
    return line(preview.headline(action.tool, action.preview))


@register.filter
def when(moment: datetime | str | None) -> SafeString:
    """A time, which the browser words relative to now and gives exactly on hover."""
    return _time(moment, "%Y-%m-%d %H:%M %Z", "") if moment else SafeString("")


@register.filter
def clock(moment: datetime | str) -> SafeString:
    """The time of day in the operator's zone, for where the day is plain."""
    return _time(moment, "%H:%M:%S", " data-clock")


@register.filter
def dated(moment: datetime | str) -> SafeString:
    return _time(moment, "%-d %b %Y, %H:%M:%S %Z", " data-clock")


@register.filter
def tone(word: str) -> str:
    """The class that colours a status or verdict."""
    return _TONE_OF.get(word, "")


@register.filter
def badge(word: str) -> SafeString:
    return format_html('<span class="badge {}">{}</span>', tone(word), word)


@register.filter
@stringfilter
def scope(name: str) -> SafeString:
    """What a grant of that scope allows."""
    kind, _, target = name.partition(":")
    return format_html(_SCOPES.get(kind, "<code>{1}</code>"), line(target), line(name))


@register.filter
def caveat(mode: str) -> str:
    """What a host's seat in that mode is not protected from."""
    return Mode(mode).caveat


@register.filter
def diff(hunks: str) -> SafeString:
    """The hunks of a unified diff, without file headers, as a table."""
    return diff_rows(diffs.rows(hunks))


@register.simple_tag
def first_files(preview: dict[str, Any] | Preview, action: object) -> FilePage:
    """Later pages are read from the action, so files that are not its own come all at once."""
    files: Any = preview.get("files", ()) if isinstance(preview, dict) else preview.files
    is_own = isinstance(action, Action) and files and files is action.preview["files"]
    return file_page(files) if is_own else FilePage(files, len(files), 0)


@register.filter
def diff_rows(rows: list[diffs.Row]) -> SafeString:
    return SafeString(f'<table class="diff"><tbody>{"".join(map(_diff_row, rows))}</tbody></table>')


@register.filter
def line_counts(file: File) -> SafeString:
    added = f'<span class="ok">+{file.added:,}</span>' if file.added else ""
    removed = f'<span class="bad">−{file.removed:,}</span>' if file.removed else ""
    return SafeString(f'<span class="counts">{added} {removed}</span>')


@register.simple_tag
def icon(name: str) -> SafeString:
    return format_html('<svg class="icon" aria-hidden="true"><use href="#icon-{}"/></svg>', name)


@register.simple_tag
def submission() -> SafeString:
    """For a form that costs money: the console then knows a repeat of it without the help of the page's scripts."""
    return format_html('<input type="hidden" name="submission" value="{}">', secrets.token_hex(16))


@register.simple_tag
def script(name: str) -> SafeString:
    return format_html('<script type="module" src="{}"></script>', assets.url(f"js/{name}.js"))


@register.simple_tag(takes_context=True)
def section(context: Any) -> str:
    """The menu entry that the page belongs to."""
    return str(context.request.resolver_match.url_name).partition("-")[0]


def _time(moment: datetime | str, form: str, attributes: str) -> SafeString:
    local = audit_rows.local(moment, timezone.get_current_timezone())
    exact = local.astimezone(UTC).isoformat(timespec="milliseconds")
    return SafeString(f'<time datetime="{exact}"{attributes}>{local:{form}}</time>')


def _diff_row(row: diffs.Row) -> str:
    start, end = row.stress
    text: str = visible(row.text[end:])
    if end:
        text = f"{visible(row.text[:start])}<mark>{visible(row.text[start:end])}</mark>{text}"
    numbers = f"<td>{row.old or ''}</td><td>{row.new or ''}</td>"
    return f'<tr class="{row.kind}">{numbers}<td>{_SIGNS.get(row.kind, "")}</td><td>{text}</td></tr>'

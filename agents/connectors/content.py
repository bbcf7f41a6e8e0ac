"""Finds the prompt, resource or resource template that a request names, among those that connectors offer.

A URI is passed on unchanged, so a link in a tool's result can be read. Only what a trusted resource or template covers
is ever asked of a server.
"""

import re
from collections import Counter
from collections.abc import Iterable
from urllib.parse import unquote

from agents.connectors import catalog, uri_templates
from agents.connectors.catalog import Access, Entry, State
from agents.connectors.definitions import Kind
from agents.errors import Invalid, NotFound
from agents.tools.base import Json

MAX_URI_LENGTH = 8192
# Stands, with a connector's name and a slash, before a URI that several of a seat's connectors offer.
QUALIFIER = "connector://"

# Servers resolve these, and drop tabs and line ends, which could lead out of the template that was judged.
_ESCAPING = re.compile(r"[/\\]\.\.?(?:[/\\?#]|$)|[\x00-\x1f]")


def trusted(seat: str, kind: Kind) -> list[Entry]:
    return [entry for entry in _served(seat) if entry.kind is kind and entry.state is State.TRUSTED]


def listed(entries: Iterable[Entry], seat: str, kind: Kind) -> list[Json]:
    """The definitions that the seat's clients see."""
    if kind is Kind.PROMPT:
        return [entry.definition | {"name": entry.alias} for entry in entries]
    offers = Counter(entry.name for entry in trusted(seat, kind))
    return [
        entry.definition | ({kind.key: _qualified(entry, entry.subject)} if offers[entry.name] > 1 else {})
        for entry in entries
    ]


def prompt(seat: str, alias: str) -> Entry:
    if entry := next((each for each in _served(seat) if each.kind is Kind.PROMPT and each.alias == alias), None):
        return entry
    raise Invalid("unknown_prompt", f"There is no prompt called {alias[:100]!r}. List the prompts.")


def route(seat: str, uri: str) -> tuple[Entry, str]:
    """What covers the URI, or the template of that very text, and the URI as its server knows it."""
    entries = _served(seat)
    if uri.startswith(QUALIFIER):
        name, _, inner = uri.removeprefix(QUALIFIER).partition("/")
        if own := [entry for entry in entries if entry.connector.name == name]:
            entries, uri = own, inner
    by_connector: dict[str, list[Entry]] = {}
    for entry in entries:
        by_connector.setdefault(entry.connector.name, []).append(entry)
    found = [cover for own in by_connector.values() if (cover := covering(own, uri))]
    usable = [entry for entry in found if entry.state is State.TRUSTED]
    found = [entry for entry in usable if entry.subject == uri] or usable or found[:1]
    if len(found) > 1:
        choices = " or ".join(_qualified(entry, uri[:200]) for entry in found)
        raise Invalid("ambiguous_uri", f"Several connectors offer this URI. Ask for {choices}.")
    if not found:
        raise missing()
    return found[0], uri


def covering(entries: list[Entry], uri: str) -> Entry | None:
    """Among one connector's entries, the one by which a URI is judged. Of several templates, the strictest."""
    exact = next((entry for entry in entries if entry.kind is not Kind.PROMPT and entry.subject == uri), None)
    if exact and (exact.declined or exact.state in (State.TRUSTED, State.CHANGED)):
        return exact
    if len(uri) > MAX_URI_LENGTH or _ESCAPING.search(unquote(uri)):
        return exact
    # A resource that was left out is not reached by another spelling of its URI.
    spelling = unquote(uri).casefold()
    left_out = [entry for entry in entries if entry.declined and unquote(entry.subject).casefold() == spelling]
    templates = (entry for entry in entries if entry.kind is Kind.TEMPLATE and entry.offer)
    fitting = left_out or [entry for entry in templates if uri_templates.matches(entry.subject, uri)]
    return max(fitting, key=lambda entry: (entry.held, list(Access).index(entry.access)), default=exact)


def missing() -> NotFound:
    return NotFound("no_such_resource", "No connector offers this resource. List the resources and their templates.")


def _served(seat: str) -> list[Entry]:
    return [entry for entry in catalog.current().content if entry.connector.serves(seat)]


def _qualified(entry: Entry, uri: str) -> str:
    return f"{QUALIFIER}{entry.connector.name}/{uri}"

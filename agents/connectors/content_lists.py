"""Keeps up with one connector's content: its prompts, resources and resource templates, and its watched resources.

They are listed apart from its tools, so a long or broken list of them never delays or fails a tool call.
"""

import threading
from collections.abc import Callable
from contextlib import suppress

from agents.confine.egress.deadline import Deadline
from agents.confine.stopping import NEVER_STOPPED
from agents.connectors import catalog, tool_lists
from agents.connectors.definitions import Kind
from agents.connectors.session import NOTIFY_SECONDS, Session
from agents.errors import Problem
from agents.mcp_protocol import Method

LIST_SECONDS = 10
MAX_ITEMS = 1000
# For each kind: the capability that offers it, the method that lists it, and the key of the list in the result.
LISTS = {
    Kind.PROMPT: ("prompts", "prompts/list", "prompts"),
    Kind.RESOURCE: ("resources", "resources/list", "resources"),
    Kind.TEMPLATE: ("resources", "resources/templates/list", "resourceTemplates"),
}

# Each is told the connector's name and the URI of a watched resource that has changed, and must return at once.
watchers: list[Callable[[str, str], None]] = []


class ContentLists:
    def __init__(self, connector: str) -> None:
        self.in_doubt = True
        # What the operator should know of the last listing.
        self.note = ""
        self._connector = connector
        self._turn = threading.Lock()
        self._session: Session | None = None
        self._digests: dict[str, str] = {}
        self._watched: set[str] = set()

    def digests(self, session: Session, cancelled: threading.Event) -> dict[str, str]:
        """The digest of each item that the server offers now."""
        with self._turn:
            if session is not self._session:
                self._session, self.in_doubt = session, True
                with suppress(Problem):
                    for uri in sorted(self._watched):
                        session.watch(Method.SUBSCRIBE, uri, Deadline(LIST_SECONDS, cancelled))
            if self.in_doubt:
                self._list(session, cancelled)
            return self._digests

    def watch(self, uri: str) -> None:
        self._watched.add(uri)

    def unwatch(self, uri: str) -> None:
        self._watched.discard(uri)
        if self._session:
            with suppress(Problem):
                self._session.watch(Method.UNSUBSCRIBE, uri, Deadline(NOTIFY_SECONDS, NEVER_STOPPED))

    def updated(self, uri: str) -> None:
        """A server may name a part of what is watched. Only the watched URI is passed on, never the server's text."""
        for watched in list(self._watched):
            if uri == watched or uri.startswith(watched.rstrip("/") + "/"):
                for watcher in watchers:
                    watcher(self._connector, watched)

    def _list(self, session: Session, cancelled: threading.Event) -> None:
        # Cleared first, so that a change announced during the listing is not lost.
        self.in_doubt = False
        digests: dict[str, str] = {}
        notes = []
        for kind, (capability, method, key) in LISTS.items():
            listed: list[object] = []
            try:
                if capability in session.capabilities:
                    listed = session.items(method, key, MAX_ITEMS, Deadline(LIST_SECONDS, cancelled))
            except Problem as problem:
                # A server with resources and no templates, or the reverse, refuses the other list.
                if problem.code != "not_mcp":
                    self.in_doubt = True
                    notes.append(f"Its {kind}s could not be listed.")
                    continue
            found, unusable = tool_lists.note(catalog.get(self._connector), listed[:MAX_ITEMS], kind)
            digests |= found
            if len(listed) > MAX_ITEMS:
                notes.append(f"Only its first {MAX_ITEMS:,} {kind}s are taken.")
            if unusable:
                notes.append(f"Items that are not usable {kind}s, and are left out: {unusable}.")
        self._digests, self.note = digests, " ".join(notes)

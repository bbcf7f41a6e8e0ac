"""Which resources the clients of each seat watch. They are kept in memory, so a restart of the console ends them.

The revisions with a handshake have no session here, so a subscription belongs to a seat and the run that its header
names. From 2026-07-28 it belongs to one stream.
"""

import threading
from collections.abc import Hashable
from contextlib import suppress

from agents.connectors import catalog, link_registry, names
from agents.errors import Problem, TooMany
from agents.models import Action

MAX_PER_OWNER = 1000

# By owner, then by the URI as the client wrote it: the connector, and the URI as that knows it.
_watched: dict[Hashable, dict[str, tuple[str, str]]] = {}
_lock = threading.Lock()


def add(owner: Hashable, uri: str, action: Action) -> None:
    """`action` is the subscription, which has succeeded."""
    with _lock:
        own = _watched.setdefault(owner, {})
        if uri not in own and len(own) >= MAX_PER_OWNER:
            raise TooMany("too_many_subscriptions", f"At most {MAX_PER_OWNER:,} resources are watched. Unsubscribe.")
        own[uri] = (names.parts(action.tool)[0], action.args["uri"])


def remove(owner: Hashable, uri: str | None = None) -> None:
    """With no URI, all of the owner's. A server is told once nobody watches its resource."""
    with _lock:
        own = _watched.get(owner, {})
        dropped = {own.pop(each) for each in list(own) if uri in (None, each)}
        if not own:
            _watched.pop(owner, None)
        dropped -= {target for others in _watched.values() for target in others.values()}
    for connector, upstream_uri in dropped:
        with suppress(Problem):
            link_registry.of(catalog.get(connector)).content.unwatch(upstream_uri)


def matching(owner: Hashable, connector: str, upstream_uri: str) -> list[str]:
    with _lock:
        return [uri for uri, target in _watched.get(owner, {}).items() if target == (connector, upstream_uri)]

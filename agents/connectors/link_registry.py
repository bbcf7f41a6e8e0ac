"""The registry of open links: one for each connector that has been used since the console started."""

import threading

from agents.connectors import catalog
from agents.connectors.health import Health
from agents.connectors.link import Link
from agents.connectors.models import Connector

_links: dict[str, Link] = {}
_lock = threading.Lock()


def of(connector: Connector) -> Link:
    if link := _links.get(connector.id):
        return link
    with _lock:
        # A call that began before its connector was removed must not bring the link back.
        if catalog.get(connector.name).id != connector.id:
            raise catalog.missing(connector.name)
        if connector.id not in _links:
            _links[connector.id] = Link(connector)
        return _links[connector.id]


def health(connector: Connector) -> Health:
    link = _links.get(connector.id)
    return link.health if link else Health()


def wake_all() -> None:
    for link in list(_links.values()):
        link.wake()


def close(connector_id: str) -> None:
    with _lock:
        link = _links.pop(connector_id, None)
    if link:
        link.close()


def close_all() -> None:
    closers = [threading.Thread(target=close, args=(connector_id,)) for connector_id in list(_links)]
    for closer in closers:
        closer.start()
    for closer in closers:
        closer.join()

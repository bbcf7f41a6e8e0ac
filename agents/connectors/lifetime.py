"""Connectors in the life of the console: none is started before it is needed, and none outlives it."""

from agents import notices
from agents.connectors import catalog, links
from agents.notices import Notice, Topic


def start() -> None:
    # Read now, so that the first request finds it in memory.
    catalog.current()
    notices.listeners.append(_follow_vault)


def stop() -> None:
    notices.listeners.remove(_follow_vault)
    links.close_all()


def _follow_vault(notice: Notice) -> None:
    if notice.topic is Topic.VAULT:
        links.wake_all()

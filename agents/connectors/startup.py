"""Start-up and shutdown of connectors. None is started before it is needed, and all stop with the console."""

from agents.connectors import catalog, link_registry
from agents.core import pubsub
from agents.core.pubsub import Notice, Topic


def start() -> None:
    # Read now, so that the first request finds it in memory.
    catalog.current()
    pubsub.listeners.append(_follow_vault)


def stop() -> None:
    pubsub.listeners.remove(_follow_vault)
    link_registry.close_all()


def _follow_vault(notice: Notice) -> None:
    if notice.topic is Topic.VAULT:
        link_registry.wake_all()

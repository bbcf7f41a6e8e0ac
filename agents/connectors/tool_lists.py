"""Stores the tool list that an upstream server currently offers, beside the definitions that the operator trusted.

A new or changed tool is held (blocked until it is reviewed), and this is recorded in the audit.
"""

from agents.connectors import catalog, definitions
from agents.connectors.models import Connector
from agents.states import Actor
from agents.tools.base import Json
from audit.events import EventName
from audit.transaction import transactional
from audit.writer import record
from vault import store


def note(connector: Connector, listed: list[object]) -> tuple[dict[str, str], int]:
    """Keep a listing. Returns each tool's digest, and how many items were left out as no usable tool."""
    usable = {definition["name"]: definition for definition in map(definitions.of, listed) if definition}
    digests = {name: catalog.digest_of(definition) for name, definition in usable.items()}
    if digests != digests_of(catalog.get(connector.name)):
        # An upstream may repeat its own secret in a description, which every agent would then read.
        shown = store.redactor().data(usable)
        _store(connector.id, {name: {"digest": digests[name], "definition": shown[name]} for name in digests})
    return digests, len(listed) - len(digests)


def digests_of(connector: Connector) -> dict[str, str]:
    return {name: offer["digest"] for name, offer in connector.offered.items()}


@transactional
def _store(connector_id: str, offered: Json) -> None:
    connector = Connector.objects.filter(id=connector_id).first()
    if connector is None:
        return
    before, connector.offered = connector.offered, offered
    connector.save(update_fields=["offered"])
    held = {
        entry.name: entry.offer["digest"]
        for entry in catalog.entries(connector)
        if entry.held and entry.offer["digest"] != before.get(entry.name, {}).get("digest")
    }
    if held:
        payload = {"summary": f"hold new or changed tools of connector {connector.name}", "tools": held}
        record(EventName.CONNECTOR_HELD, actor=Actor.CONSOLE, payload=payload)
    catalog.changed()

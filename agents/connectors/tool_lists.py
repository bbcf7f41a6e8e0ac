"""Stores the lists that an upstream server currently offers, beside the definitions that the operator trusted.

A new or changed tool, prompt or resource is held (blocked until it is reviewed), and this is recorded in the audit.
"""

from agents.connectors import catalog, definitions
from agents.connectors.definitions import Kind
from agents.connectors.models import Connector
from agents.states import Actor
from agents.tools.base import Json
from audit.events import EventName
from audit.transaction import transactional
from audit.writer import record
from vault import store


def note(connector: Connector, listed: list[object], kind: Kind = Kind.TOOL) -> tuple[dict[str, str], int]:
    """Keep the listing of one kind. Returns each item's digest, and how many were left out as not usable."""
    stored = catalog.get(connector.name).offered
    found = (definitions.of(item, kind) for item in listed)
    usable = {kind.entry_name(definition[kind.key]): definition for definition in found if definition}
    mark = {}
    if kind is not Kind.TOOL:
        mark = {"kind": kind.value}
        # A tool may be called anything, and keeps its name.
        usable = {name: each for name, each in usable.items() if catalog.kind_of(stored.get(name, mark)) is kind}
    digests = {name: catalog.digest_of(definition) for name, definition in usable.items()}
    if digests != {name: offer["digest"] for name, offer in stored.items() if catalog.kind_of(offer) is kind}:
        # An upstream may repeat its own secret in a description, which every agent would then read.
        shown = store.redactor().data(usable)
        offers = {name: {"digest": digests[name], "definition": shown[name]} | mark for name in digests}
        _store(connector.id, kind, offers)
    return digests, len(listed) - len(digests)


def digests_of(connector: Connector) -> dict[str, str]:
    return {name: offer["digest"] for name, offer in connector.offered.items()}


@transactional
def _store(connector_id: str, kind: Kind, offers: Json) -> None:
    connector = Connector.objects.filter(id=connector_id).first()
    if connector is None:
        return
    before = connector.offered
    connector.offered = {name: offer for name, offer in before.items() if catalog.kind_of(offer) is not kind} | offers
    connector.save(update_fields=["offered"])
    held = {
        entry.name: entry.offer["digest"]
        for entry in catalog.entries(connector)
        if entry.held and entry.offer["digest"] != before.get(entry.name, {}).get("digest")
    }
    if held:
        payload = {"summary": f"hold new or changed {kind}s of connector {connector.name}", "tools": held}
        record(EventName.CONNECTOR_HELD, actor=Actor.CONSOLE, payload=payload)
    catalog.changed()

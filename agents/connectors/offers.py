"""What an upstream lists, kept beside what was trusted. Any difference holds the tool, and is recorded."""

import orjson

from agents.connectors import catalog
from agents.connectors.models import Connector
from agents.states import Actor
from agents.tools.base import Json
from audit.events import EventName
from audit.transaction import transactional
from audit.writer import record
from vault import store

LONGEST_NAME = 256
MAX_DEFINITION_BYTES = 256 * 1024
MAX_DEPTH = 64


def note(connector: Connector, listed: list[object]) -> tuple[dict[str, str], int]:
    """Keep a listing. Returns each tool's digest, and how many items were left out as no usable tool."""
    definitions = {item["name"]: item for item in listed if isinstance(item, dict) and _is_tool(item)}
    digests = {name: catalog.digest_of(definition) for name, definition in definitions.items()}
    if digests != digests_of(catalog.get(connector.name)):
        # An upstream may repeat its own secret in a description, which every agent would then read.
        shown = store.redactor().data(definitions)
        _store(connector.id, {name: {"digest": digests[name], "definition": shown[name]} for name in digests})
    return digests, len(listed) - len(digests)


def digests_of(connector: Connector) -> dict[str, str]:
    return {name: offer["digest"] for name, offer in connector.offered.items()}


def _is_tool(item: Json) -> bool:
    match item:
        case {"name": str(name), "inputSchema": dict()} if 0 < len(name) <= LONGEST_NAME and name.isprintable():
            fits = _is_shallow(item, MAX_DEPTH) and len(orjson.dumps(item)) <= MAX_DEFINITION_BYTES
            return fits and store.redactor().text(name) == name
    return False


def _is_shallow(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return True
    items = value.values() if isinstance(value, dict) else value
    return levels > 0 and all(_is_shallow(item, levels - 1) for item in items)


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

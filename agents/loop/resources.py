"""Gives a built-in run's model one tool for the resources of all its connectors.

A read reaches the gate as the connector's own `resources/read`, so the same rules, pins and taint hold as over MCP.
"""

from agents.connectors import content, names
from agents.connectors.definitions import Kind
from agents.core.lineage import Lineage
from agents.errors import Invalid, NotFound
from agents.gate import visible_tools
from agents.mcp_protocol import Method
from agents.models import Seat
from agents.tools.base import Json

# A connector's aliases hold two underscores, so none can be this one.
TOOL = "resources_read"
MAX_LISTED = 50
MAX_LINE_LENGTH = 500

DEFINITION: Json = {
    "name": TOOL,
    "description": (
        "Read a resource that a connector offers, such as a document, a schema or a link in a tool's result. "
        "Give `uri` to read one. Leave it out to list the resources and URI templates, perhaps narrowed by `search`."
    ),
    "inputSchema": {"type": "object", "properties": {"uri": {"type": "string"}, "search": {"type": "string"}}},
    "annotations": {"readOnlyHint": True},
}


def offered(line: Lineage) -> tuple[Json, ...]:
    return (DEFINITION,) if _shared(line) else ()


def listing(line: Lineage, search: object) -> str:
    words = str(search or "").casefold().split()
    found = [each for each in map(_described, _shared(line)) if all(word in each.casefold() for word in words)]
    more = [f"[{len(found) - MAX_LISTED} more. Narrow the list with `search`.]"] if len(found) > MAX_LISTED else []
    return "\n".join([*found[:MAX_LISTED], *more]) or "[No resource matches.]"


def read_of(seat: Seat, uri: object) -> tuple[str, Json]:
    """The gate's tool for reading this URI, and its arguments."""
    if not isinstance(uri, str):
        raise Invalid("bad_arguments", "uri: give one URI, as a string.")
    try:
        entry, uri = content.route(seat.name, uri)
    except NotFound as missing:
        raise Invalid(missing.code, missing.message) from None
    return names.full(entry.connector.name, Method.READ), {"uri": uri}


def _shared(line: Lineage) -> list[Json]:
    """Those that every seat of the lineage has."""
    found = []
    for kind in (Kind.TEMPLATE, Kind.RESOURCE):
        own, *above = (visible_tools.content(seat, kind) for seat in line.seats)
        served = [{entry.connector.name for entry in entries} for entries in above]
        shared = (entry for entry in own if all(entry.connector.name in connectors for connectors in served))
        found += content.listed(shared, line.seats[0].name, kind)
    return found


def _described(definition: Json) -> str:
    about = " ".join(f"{definition.get('name') or ''}. {definition.get('description') or ''}".split())
    return f"{definition.get('uri') or definition['uriTemplate']} {about[:MAX_LINE_LENGTH]}"

"""Records the operator's trust in a connector's tools, prompts and resources by pinning their exact definitions.

A tool counts as a write unless the operator says otherwise.
"""

from collections.abc import Collection, Mapping

from agents.connectors import catalog, link_registry, names, tool_lists
from agents.connectors.catalog import Access, Entry
from agents.connectors.definitions import Kind
from agents.connectors.models import Connector
from agents.errors import Conflict, Invalid
from agents.states import Actor
from audit.events import EventName
from audit.transaction import transactional
from audit.writer import record


def digest(connector: Connector) -> str:
    """Stands for every definition that the connector offers."""
    return catalog.digest_of(tool_lists.digests_of(connector))


def proposal(entry: Entry) -> Access:
    """What the upstream says of its own tool. It is shown to the operator, and decides nothing."""
    if entry.kind is not Kind.TOOL:
        return entry.unclassed
    hints = catalog.hints_of((entry.offer or entry.pin)["definition"])
    if hints.get("readOnlyHint") is not True:
        return Access.WRITE
    return Access.READ if hints.get("openWorldHint") is False else Access.WEB


def trust(name: str, access: Mapping[str, Access], seen: str = "", leave_out: Collection[str] = ()) -> Connector:
    """Pin the tools that the connector offers now. `seen` is the digest of those that the operator looked at.

    A tool that is left out stays out of later calls too, until one names it in `access`.
    """
    connector = catalog.get(name)
    link_registry.of(connector).check()
    _pin(connector.id, name, access, seen, set(leave_out))
    return catalog.get(name)


@transactional
def _pin(connector_id: str, name: str, access: Mapping[str, Access], seen: str, leave_out: set[str]) -> None:
    everyone = {connector.id: connector for connector in Connector.objects.all()}
    if not (connector := everyone.get(connector_id)):
        raise catalog.missing(name)
    if seen and seen != digest(connector):
        raise Conflict("stale_digest", f"The tools of {name} changed after you looked. Review them again.")
    if unknown := sorted({*access, *leave_out} - set(connector.offered)):
        raise Invalid(
            "unknown_tool", f"{name} offers no tool called {unknown[0][:100]!r}. See `seatwarden connector show`."
        )
    declined = sorted(set(connector.declined).difference(access) | leave_out)
    entries = [entry for entry in catalog.entries(connector) if entry.offer and entry.name not in declined]
    aliases = _aliases(name, entries, everyone.values())
    pins = {
        entry.name: entry.offer
        | {"access": access.get(entry.name, entry.access).value, "alias": aliases.get(entry.name, entry.alias)}
        for entry in entries
    }
    if (pins, declined) == (connector.pins, connector.declined):
        return
    payload = {
        "summary": f"trust the tools of connector {name}",
        "tools": [
            {"name": tool, "digest": pin["digest"], "access": pin["access"]}
            for tool, pin in pins.items()
            if pin != connector.pins.get(tool)
        ],
        "no_longer_trusted": sorted(set(connector.pins) - set(pins)),
        "left_out": declined,
    }
    connector.pins, connector.declined = pins, declined
    connector.save(update_fields=["pins", "declined"])
    record(EventName.CONNECTOR_TRUSTED, actor=Actor.OPERATOR, payload=payload)
    catalog.changed()


def _aliases(name: str, entries: list[Entry], everyone: Collection[Connector]) -> dict[str, str]:
    """An alias for each tool and prompt that has none. A prompt may share its name with a tool."""
    given: dict[str, str] = {}
    for kind in (Kind.TOOL, Kind.PROMPT):
        taken = {pin["alias"] for other in everyone for pin in other.pins.values() if catalog.kind_of(pin) is kind}
        lacking = [entry.subject for entry in entries if entry.kind is kind and not entry.alias]
        given |= {kind.entry_name(each): alias for each, alias in names.aliases(name, lacking, taken).items()}
    return given

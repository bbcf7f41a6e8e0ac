"""Describes a confined connector's sandbox to the operator."""

from pathlib import Path

from agents.confine.egress.hosts import parse_host
from agents.connectors.models import Connector
from agents.connectors.sandbox import choices, places, start
from agents.connectors.sandbox.needs import Needs
from agents.connectors.sandbox.registries import shortest
from agents.tools.base import Json


def of(connector: Connector) -> Json | None:
    if not (connector.command and connector.confined):
        return None
    found = Needs(**connector.needs)
    reads, writes = choices.paths(connector)
    locked = [path for path in writes if places.is_run_outside(Path(path))]
    notes = [f"{path} stays read-only, because it holds programs that run outside the sandbox." for path in locked]
    gateway = start.gateways.get(connector.id)
    refused = {str(shortest(parse_host(host))): why for host, why in (gateway.refused if gateway else {}).items()}
    reads += locked
    return {
        "reads": [path for path in reads if not any(str(parent) in reads for parent in Path(path).parents)],
        "writes": [path for path in writes if path not in locked],
        "hosts": list(dict.fromkeys([*connector.hosts, *found.hosts, *found.registries, *connector.approved_hosts])),
        "notes": [*found.notes, *notes],
        # The network floor speaks to a seat.
        "refused": {host: why.replace("this seat's private hosts", "its hosts") for host, why in refused.items()},
    }

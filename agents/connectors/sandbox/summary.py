"""Describes a confined connector's sandbox to the operator."""

from pathlib import Path

from agents.confine.egress.hosts import parse_host
from agents.connectors.models import Connector
from agents.connectors.sandbox import choices, places, start
from agents.connectors.sandbox.needs import Needs
from agents.connectors.sandbox.registries import shortest
from agents.connectors.transport import Unavailable
from agents.tools.base import Json

MAX_NAMED = 5
TO_SHOW = "If the server needs one, add it to what it may read (--read-only PATH)."


def of(connector: Connector) -> Json | None:
    if not (connector.command and connector.confined):
        return None
    found = Needs(**connector.needs)
    reads, writes = choices.paths(connector)
    locked = [path for path in writes if places.is_run_outside(Path(path))]
    notes = [f"{path} stays read-only, because it holds programs that run outside the sandbox." for path in locked]
    notes += _about_credentials(connector)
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


def _about_credentials(connector: Connector) -> list[str]:
    try:
        hidden = sorted(map(str, places.credential_files(choices.layout(connector))))
    except Unavailable as problem:
        return [problem.message]
    more = f" and {len(hidden) - MAX_NAMED} more" if len(hidden) > MAX_NAMED else ""
    return [f"Credentials are hidden from it: {', '.join(hidden[:MAX_NAMED])}{more}. {TO_SHOW}"] if hidden else []

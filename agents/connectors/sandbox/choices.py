"""Checks what the operator chose for a connector's sandbox, and describes the sandbox that results."""

import os
import re
from dataclasses import asdict
from pathlib import Path

from django.conf import settings

from agents.confine.egress.hosts import Host, parse_host, parse_private_host
from agents.confine.sandbox.availability import obstacle
from agents.connectors.models import Connector
from agents.connectors.sandbox import needs, places
from agents.connectors.sandbox.needs import Needs
from agents.connectors.transport import Unavailable
from agents.errors import Invalid

SETTINGS = ("confined", "real_keys", "folders", "read_only_folders", "hosts", "approved_hosts")
ANY_HOST = "*"
# Each hands its work to a service or an account that no sandbox holds.
UNCONFINABLE = frozenset({"docker", "docker-compose", "podman", "nerdctl", "flatpak", "ssh", "sudo", "systemd-run"})
THE_CHOICE = 'To run it as you, outside the sandbox, choose that: --unconfined, or "confined": false.'

_CONTAINER_SOCKET = re.compile(r"(docker|podman|containerd)\.sock\b")


def validate(connector: Connector) -> None:
    """Put the choices in their stored spelling, or raise `Invalid`."""
    if connector.url:
        if connector.folders or connector.read_only_folders or connector.hosts:
            raise Invalid("bad_connector", "folders and hosts belong to a command. With a url, leave them out.")
        return
    connector.folders = _folders(connector.folders)
    connector.read_only_folders = _folders(connector.read_only_folders)
    connector.hosts = _hosts(connector.hosts)
    connector.approved_hosts = _hosts(connector.approved_hosts)


def survey(connector: Connector) -> None:
    """Work out what the command needs, or raise `Invalid` if it cannot be confined."""
    if not (connector.command and connector.confined):
        connector.needs = {}
        return
    if reason := why_unconfinable(connector):
        raise Invalid("cannot_confine", f"{reason} {THE_CHOICE}")
    connector.needs = asdict(needs.find(connector))


def why_unconfinable(connector: Connector) -> str:
    first, *rest = needs.words_of(connector.command)
    programs = [first, *rest] if Path(first).name in (*needs.SHELLS, "env") else [first]
    if program := next((name for name in map(os.path.basename, programs) if name in UNCONFINABLE), None):
        return f"It runs {program}, which acts outside any sandbox, so it cannot be confined."
    if "DOCKER_HOST" in connector.env or any(map(_CONTAINER_SOCKET.search, connector.texts)):
        return "It drives a container engine, which acts outside any sandbox, so it cannot be confined."
    problem = obstacle(settings.HOME)
    return f"It cannot be confined here. {problem.reason} {problem.fix}" if problem else ""


def paths(connector: Connector) -> tuple[list[str], list[str]]:
    """What it may read, and what it may write. The operator's word on a folder holds for all that was found in it."""
    found = Needs(**connector.needs)
    locked = [path for path in found.writes if any(map(Path(path).is_relative_to, connector.read_only_folders))]
    writes = [*(path for path in found.writes if path not in locked), *connector.folders]
    reads = [path for path in (*found.reads, *locked, *connector.read_only_folders) if path not in writes]
    return list(dict.fromkeys(reads)), list(dict.fromkeys(writes))


def layout(connector: Connector) -> places.Layout:
    found = Needs(**connector.needs)
    caches = filter(os.path.isabs, found.variables.values())
    try:
        return places.layout(*paths(connector), found.links, [*found.toolchains, *caches])
    except OSError as error:
        message = f"A folder of the connector's cannot be searched for credentials ({error.strerror}). Give it others."
        raise Unavailable("cannot_search", message) from None


def named_hosts(connector: Connector) -> list[Host]:
    """The hosts in the operator's own settings. A new key is bound to these."""
    named = dict.fromkeys([*connector.hosts, *connector.needs.get("hosts", ())])
    return [parse_host(text) for text in named if text != ANY_HOST]


def given_hosts(connector: Connector) -> list[Host]:
    """Those and its registries. They may be private."""
    return [*named_hosts(connector), *map(parse_host, connector.needs.get("registries", ()))]


def _folders(given: list[str]) -> list[str]:
    found = []
    for text in given:
        if not os.path.isabs(spelled := os.path.expanduser(text)):
            raise Invalid("bad_folder", f"folders: {text[:200]!r} is not an absolute path. Start it with / or ~.")
        if objection := places.objection(places.real(spelled), given=True):
            raise Invalid("bad_folder", f"folders: {text[:200]} {objection}. Name another.")
        found.append(str(places.real(spelled)))
    return list(dict.fromkeys(found))


def _hosts(given: list[str]) -> list[str]:
    for text in given:
        if text != ANY_HOST and parse_host(text).addresses:
            parse_private_host(text)
    return list(dict.fromkeys(text if text == ANY_HOST else str(parse_host(text)) for text in given))

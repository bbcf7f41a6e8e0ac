"""Finds the hosts from which a launcher such as `npx` or `uvx` downloads its server.

They are those of the operator's mirror, or else of the registry that the launcher itself names as its default.
"""

import os
import re
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from agents.confine.egress.deadline import Deadline
from agents.confine.egress.hosts import DEFAULT_PORTS, Host
from agents.confine.egress.urls import parse_url
from agents.confine.reach import Reach
from agents.confine.sandbox import discovery
from agents.confine.sandbox.mirrors import NPM_SETTINGS, operator_mirrors
from agents.confine.stopping import NEVER_STOPPED
from agents.core import own_ports
from agents.errors import Problem
from agents.models import Installation
from vault import store

ASK_SECONDS = 10
NODE_LAUNCHERS = frozenset({"npx", "npm", "pnpm", "pnpx", "yarn", "bun", "bunx"})
PYTHON_LAUNCHERS = frozenset({"uvx", "uv"})
LAUNCHERS = NODE_LAUNCHERS | PYTHON_LAUNCHERS

_URL = re.compile(r"""([a-z][a-z0-9+.-]*)://(?:[^/\s@]*@)?([^/\s?#"'<>,|]+)""", re.IGNORECASE)
_UV_DEFAULT = re.compile(r"by\s+default:\s+<(https://[^>]+)>")
_INDEX = re.compile(r"""https?://[^\s"',]+""")
_FILE_LINK = re.compile(r'href="(https://[^"]+\.whl)')
_COMMON_PACKAGE = "six"
_SERVICE_PORTS = {"postgres": 5432, "postgresql": 5432, "mysql": 3306, "redis": 6379, "mongodb": 27017}


def hosts_in(texts: Iterable[str]) -> list[str]:
    """The host of each URL. A default port for HTTP is left off, unless the host is an address."""
    found = []
    for scheme, authority in (url for text in texts for url in _URL.findall(text)):
        with suppress(Problem):
            host = parse_url(f"http://{authority}/").host
            usual = (DEFAULT_PORTS | _SERVICE_PORTS).get(scheme.lower())
            if port := (host.ports[0] if re.search(r":\d+$", authority) else usual):
                found.append(str(shortest(Host(host.name, port))))
    return list(dict.fromkeys(found))


def shortest(host: Host) -> Host:
    return Host(host.name) if host.port in DEFAULT_PORTS.values() and not host.addresses else host


def of(launcher: Path, env: Mapping[str, str]) -> list[str]:
    mirrors = operator_mirrors(store.redactor())
    variables = {name.upper(): value for name, value in (mirrors.variables | dict(env)).items()}
    if launcher.name in NODE_LAUNCHERS:
        chosen = [variables.get("NPM_CONFIG_REGISTRY", ""), mirrors.files.get(NPM_SETTINGS, "")]
        if not (chosen[0] or re.search(r"(?m)^registry=", chosen[1])):
            npm = discovery.locate("npm", Path("/"), env.get("PATH"))
            chosen.append(_printed([str(npm or launcher), "config", "get", "registry"], env))
        return hosts_in(chosen)
    chosen = [value for name, value in variables.items() if name.startswith("UV_") and "INDEX" in name]
    chosen.append(settings := mirrors.files.get("/etc/uv/uv.toml", ""))
    replaced = {"UV_DEFAULT_INDEX", "UV_INDEX_URL"} & set(variables) or re.search(r"(?m)^(index-url|default)", settings)
    if not replaced:
        chosen += _UV_DEFAULT.findall(_printed([str(launcher.with_name("uv")), "tool", "run", "--help"], env))[:1]
    indexes = dict.fromkeys(_INDEX.findall(" ".join(chosen)))
    return hosts_in([*chosen, *(link for index in indexes for link in _file_links(index))])


def _file_links(index: str) -> list[str]:
    """An index may keep its files on another host, which only its pages name."""
    # Only a new connector needs it, and httpx is slow to import.
    from agents.confine.egress import client

    with suppress(Problem):
        url = parse_url(f"{index.rstrip('/')}/{_COMMON_PACKAGE}/")
        proxy = Installation.objects.get().proxy
        private = () if proxy and not url.host.port else (str(url.endpoint),)
        reach = Reach(private, proxy=proxy, own_ports=own_ports.current())
        deadline = Deadline(ASK_SECONDS, NEVER_STOPPED)
        page = client.send("GET", url, {"Accept": "text/html"}, None, reach, deadline, acts=False).body or b""
        links = _FILE_LINK.findall(page.decode(errors="replace"))[:1]
        return [link for link in links if not parse_url(link).host.addresses]
    return []


def _printed(command: list[str], env: Mapping[str, str]) -> str:
    """It runs outside any project, whose settings could make it run other code."""
    minimal = {"PATH": env.get("PATH") or os.pathsep.join(os.get_exec_path()), "HOME": str(Path.home())}
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.check_output(
            command, env=minimal, cwd="/", stdin=subprocess.DEVNULL, timeout=ASK_SECONDS, text=True
        )
    return ""

"""`seatwarden connector import`. A host's own entry is replaced only on request, and only once its connector works."""

import re
from operator import itemgetter
from pathlib import Path

import click

from agents.errors import Problem
from console.cli.client import call, listing, route
from console.cli.hostfiles import HostFile, Server
from console.cli.output import Item, has_terminal, hint, json_option, table
from console.hosts import seating
from console.hosts.setup import Setup

LONGEST_NAME = 28
_PLACEHOLDER = re.compile(r"\{\{secret:[^}]+\}\}")


@click.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--seat", "seats", multiple=True, metavar="NAME", help="They serve only these.")
@click.option("--replace/--keep", default=None, help="Put Seatwarden's server in their place, or leave them.")
@json_option
def import_file(file: Path, seats: tuple[str, ...], replace: bool | None, as_json: bool) -> None:
    """Add the MCP servers in a host's file. FILE may be ~/.claude.json, .mcp.json, config.toml or settings.json."""
    source = HostFile(file)
    servers = list(source.servers())
    if not servers:
        raise Problem("no_servers", f"{file} lists no MCP servers. Give a file with mcpServers or [mcp_servers].")
    rows = [_import(source, server, seats) for server in servers]
    table(rows, {key: itemgetter(key) for key in rows[0]}, as_json, "")
    if not any(row["connector"] for row in rows):
        raise Problem("nothing_imported", "No server could be imported. Each has its reason above.")
    hint("Their tools are held until you review them: seatwarden connector trust NAME")
    if working := [server for server, row in zip(servers, rows, strict=True) if row["result"] == "connected"]:
        _offer_to_replace(source, working, replace)


def _import(source: HostFile, server: Server, seats: tuple[str, ...]) -> Item:
    try:
        item = _connector_for(server.name, source.choices(server), seats)
    except Problem as problem:
        if problem.code in ("not_running", "no_token", "no_valid_token"):
            raise
        return {"server": server.name, "connector": "", "result": "skipped", "note": problem.message}
    health = item["health"]
    return {"server": server.name, "connector": item["name"], "result": health["status"], "note": health["problem"]}


def _connector_for(server: str, choices: Item, seats: tuple[str, ...]) -> Item:
    """The connector that an earlier import made of these settings, or else a new one."""
    existing = {item["name"].lower(): item for item in listing("/connectors")}
    name = first = re.sub(r"[^A-Za-z0-9_-]+", "-", server).strip("-_")[:LONGEST_NAME] or "server"
    count = 1
    while item := existing.get(name.lower()):
        if _made_from(item, choices):
            return dict(call("POST", route("/connectors/{}/check", item["name"])))
        count += 1
        name = f"{first}-{count}"
    return dict(call("POST", "/connectors", {"name": name, "seats": seats, **choices}))


def _made_from(item: Item, choices: Item) -> bool:
    """Whether the settings are the same, but for the keys that went to the vault and the PATH of the day."""
    stored, given = _words(item), _words(choices)
    patterns = (".+".join(map(re.escape, _PLACEHOLDER.split(word))) for word in stored)
    return len(stored) == len(given) and all(map(re.fullmatch, patterns, given))


def _words(settings: Item) -> list[str]:
    named = settings.get("headers", {}) | settings.get("env", {})
    pairs = [f"{name}={value}" for name, value in sorted(named.items()) if name != "PATH"]
    return [settings.get("url", ""), settings.get("cwd", ""), *settings.get("command", ()), *pairs]


def _offer_to_replace(source: HostFile, servers: list[Server], replace: bool | None) -> None:
    listed = ", ".join(server.name for server in servers)
    if replace is None and has_terminal():
        hint(f"The host can still use {listed} without the gate. Once removed, their keys are only in the vault.")
        replace = click.confirm("Replace them with Seatwarden's own server?", err=True)
    if replace:
        source.remove(servers)
        hint(f"Removed {listed} from {source.path}.")
        _add_own_server(source.host)
    else:
        hint("The file is unchanged, so its host still reaches them directly. To end that, repeat with --replace.")


def _add_own_server(host: str) -> None:
    """In the user's own settings, since a project's are shared, and a hook takes no project's server for ours."""
    setup = Setup(host)
    setup.add_server()
    setup.save()
    hint(f"{setup.layout.title} now finds their tools at Seatwarden's server, in {setup.servers.path}.")
    if not seating.read_record(host):
        hint(f"That server answers once the host has a seat: seatwarden connect {host}")

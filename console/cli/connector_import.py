"""`seatwarden connector import`. A host's own entry is replaced only on request, and only once its connector works."""

import re
import shlex
from operator import itemgetter
from pathlib import Path

import click

from agents.errors import Problem
from console.cli.client import call
from console.cli.hostfiles import HostFile, Server
from console.cli.output import Item, has_terminal, hint, json_option, table
from console.hosts import seating
from console.hosts.setup import Setup

LONGEST_NAME = 28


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
    name = re.sub(r"[^A-Za-z0-9_-]+", "-", server.name).strip("-_")[:LONGEST_NAME] or "server"
    try:
        item = call("POST", "/connectors", {"name": name, "seats": seats, "reuse": True, **source.choices(server)})
    except Problem as problem:
        if problem.code in ("not_running", "no_token", "no_valid_token"):
            raise
        return {"server": server.name, "connector": "", "result": "skipped", "note": problem.message}
    health = item["health"]
    hidden = " ".join(
        f"--leave-out {shlex.quote(tool['name'])}" for tool in item["tools"] if server.hides(tool["name"])
    )
    note = health["problem"] or (hidden and f"The host hides some tools. To do the same, trust it with {hidden}")
    return {"server": server.name, "connector": item["name"], "result": health["status"], "note": note}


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

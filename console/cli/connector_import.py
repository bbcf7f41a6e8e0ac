"""The `seatwarden connector import` command, which adds the MCP servers in a host's settings as connectors.

The host's own entry is replaced only on request, and only once its connector works.
"""

import itertools
import re
import shlex
from operator import itemgetter
from pathlib import Path

import click

from agents.errors import Problem
from console.cli.connector_sandbox import print_sandbox
from console.cli.output import Item, has_terminal, hint, json_option, table
from console.hosts import seat_lookup
from console.hosts.mcp_servers import HostFile, McpServerEntry
from console.hosts.setup import Setup, program, variables
from console.local.api_client import call, listing, route

MAX_NAME_LENGTH = 28


@click.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--seat", "seats", multiple=True, metavar="NAME", help="They serve only these.")
@click.option("--replace/--keep", default=None, help="Put Seatwarden's server in their place, or leave them.")
@click.option("--unconfined", multiple=True, metavar="SERVER", help="Run this one as you, outside the sandbox.")
@json_option
def import_file(
    file: Path, seats: tuple[str, ...], replace: bool | None, unconfined: tuple[str, ...], as_json: bool
) -> None:
    """Add the MCP servers in a host's file. FILE may be ~/.claude.json, .mcp.json, config.toml or settings.json."""
    source = HostFile(file)
    servers = list(source.servers())
    if not servers:
        raise Problem("no_servers", f"{file} lists no MCP servers. Give a file with mcpServers or [mcp_servers].")
    if unknown := set(unconfined) - {server.name for server in servers}:
        raise Problem("no_such_server", f"{file} has no server called {min(unknown)!r}. Check its spelling.")
    rows = [_import(source, server, seats, server.name not in unconfined) for server in servers]
    table(rows, {key: itemgetter(key) for key in rows[0]}, as_json, "")
    for row in [] if as_json else [row for row in rows if row["connector"]]:
        print_sandbox(call("GET", route("/connectors/{}", row["connector"])), titled=True)
    if not any(row["connector"] for row in rows):
        raise Problem("nothing_imported", "No server could be imported. Each has its reason above.")
    hint("Their tools are held until you review them: seatwarden connector trust NAME")
    if working := [server for server, row in zip(servers, rows, strict=True) if row["result"] == "connected"]:
        _offer_to_replace(source, working, replace, seats)


def _import(source: HostFile, server: McpServerEntry, seats: tuple[str, ...], confined: bool) -> Item:
    name = re.sub(r"[^A-Za-z0-9_-]+", "-", server.name).strip("-_")[:MAX_NAME_LENGTH] or "server"
    try:
        chosen = {"name": name, "seats": seats, "reuse": True, "confined": confined}
        item = call("POST", "/connectors", chosen | source.choices(server))
    except Problem as problem:
        if problem.code in ("not_running", "no_token", "no_valid_token"):
            raise
        note = problem.message
        if problem.code == "cannot_confine":
            note = note.replace("--unconfined", f"--unconfined {shlex.quote(server.name)}")
        return {"server": server.name, "connector": "", "result": "skipped", "note": note}
    health = item["health"]
    hidden = " ".join(
        f"--leave-out {shlex.quote(tool['name'])}" for tool in item["tools"] if server.hides(tool["name"])
    )
    notes = [
        health["problem"],
        server.left_out and f"Not carried over: {', '.join(server.left_out)}.",
        server.project and not seats and f"It was for {server.project} alone, and now serves every seat.",
        hidden and f"The host hides some tools. To do the same, trust it with {hidden}",
    ]
    note = " ".join(str(each) for each in notes if each)
    return {"server": server.name, "connector": item["name"], "result": health["status"], "note": note}


def _offer_to_replace(
    source: HostFile, servers: list[McpServerEntry], replace: bool | None, seats: tuple[str, ...]
) -> None:
    listed = ", ".join(server.name for server in servers)
    if replace is None and has_terminal():
        hint(f"The host can still use {listed} without the gate. Once removed, their keys are only in the vault.")
        replace = click.confirm("Replace them with Seatwarden's own server?", err=True)
    if replace and source.host in seat_lookup.HOSTS:
        # Settings that cannot take our server must stop this before anything is removed.
        Setup(source.host).add_server()
        source.remove(servers)
        hint(f"Removed {listed} from {source.path}.")
        _add_own_server(source.host)
    elif replace:
        source.remove(servers, None if source.has_our_server else _server_with_seat(source, seats))
        hint(f"Seatwarden's server now stands for {listed} in {source.path}. Restart the program that reads it.")
    else:
        hint("The file is unchanged, so its host still reaches them directly. To end that, repeat with --replace.")


def _server_with_seat(source: HostFile, seats: tuple[str, ...]) -> Item:
    """A program with no hooks cannot be connected, so its entry holds the token of a new seat with no workspace."""
    if seats:
        raise Problem(
            "no_seat",
            f"{source.path} is unchanged: its program needs a seat of its own, which --seat would keep from these "
            "connectors. Repeat this without --seat.",
        )
    if project := next(filter(None, (server.project for server in source.servers())), None):
        message = f"{source.path} is unchanged, since a seat's token does not belong in {project}."
        raise Problem("no_seat", f"{message} Add `seatwarden mcp` to that program's user settings, and remove these.")
    stem = "mcp-client" if source.host == "other" else source.host
    taken = {seat["name"].lower() for seat in listing("/seats", retired=True)}
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    seat = call("POST", "/seats", {"name": next(name for name in names if name not in taken)})
    hint(f"Its calls come from the new seat {seat['name']}, whose token is in that file. Do not share or commit it.")
    return {"command": program(), "args": ["mcp"], "env": variables() | {"SEATWARDEN_TOKEN": seat["token"]}}


def _add_own_server(host: str) -> None:
    """In the user's own settings, since a project's are shared, and a hook takes no project's server for ours."""
    setup = Setup(host)
    setup.add_server()
    setup.save()
    hint(f"{setup.layout.title} now finds their tools at Seatwarden's server, in {setup.servers.path}.")
    if not seat_lookup.read_record(host):
        hint(f"That server answers once the host has a seat: seatwarden connect {host}")

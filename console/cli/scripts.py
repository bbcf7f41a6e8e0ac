"""The `seatwarden code` commands, which switch code mode for a seat and list a script's calls."""

from operator import itemgetter

import click

from console.cli.output import facts, json_option, table
from console.local.api_client import call, listing, route


@click.group()
def code() -> None:
    """Let a seat call its tools from a script."""


@code.command()
@click.argument("seat")
@click.option("--on/--off", "enabled", default=None, help="Give the seat the tool code.run, or take it away.")
@json_option
def mode(seat: str, enabled: bool | None, as_json: bool) -> None:
    """Show or switch a seat's code mode."""
    path = route("/seats/{}", seat)
    found = call("GET", path) if enabled is None else call("PATCH", path, {"code_mode": enabled})
    facts({"enabled": found["code_mode"]}, as_json)


@code.command()
@click.argument("action")
@json_option
def calls(action: str, as_json: bool) -> None:
    """List the calls that a script has made."""
    columns = {name: itemgetter(name) for name in ("id", "status", "summary")}
    table(listing(route("/actions/{}/calls", action)), columns, as_json, "It has made no calls.")

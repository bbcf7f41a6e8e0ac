"""The `seatwarden mcp` command, which serves a seat's tools to an MCP client over stdio."""

import functools
import os
import sys

import click

from agents.errors import Problem
from console.hosts.seat_lookup import HOSTS, SeatLookup
from console.local.api_client import console_url
from console.mcp.bridge import Bridge


def reach() -> tuple[str, str]:
    if token := os.environ.get("SEATWARDEN_TOKEN", "").strip():
        return console_url(), token
    raise Problem("no_token", "There is no seat token. Set SEATWARDEN_TOKEN in this MCP server's settings.")


def reach_as(host: str) -> tuple[str, str]:
    """A connected host has no token in its settings. Its seat is that of the repository in which it was started."""
    seat = SeatLookup(host, os.getcwd())
    if not seat.given:
        _propose(seat.url(), seat.token(), host)
    return seat.url(), seat.token()


@functools.cache
def _propose(url: str, token: str, host: str) -> None:
    """Once for each console and token. A host lists its tools before any hook has asked for the seat."""
    SeatLookup(host, os.getcwd()).propose()


@click.command()
@click.option("--host", type=click.Choice(HOSTS), help="Use the seat that this connected host has here.")
@click.option("--run", envvar="SEATWARDEN_RUN", help="The name of the run that the calls belong to.")
@click.option("--wait", type=click.FloatRange(0, 60), help="Seconds until a call comes back as pending. [default: 25]")
def mcp(host: str | None, run: str | None, wait: float | None) -> None:
    """Serve a seat's tools to an MCP client over stdio."""
    chosen = {"Seatwarden-Run": run, "Seatwarden-Wait": wait}
    headers = {name: str(value) for name, value in chosen.items() if value is not None}
    Bridge(functools.partial(reach_as, host) if host else reach, headers, sys.stdout.buffer, host).run(sys.stdin.buffer)

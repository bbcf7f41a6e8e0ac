"""`seatwarden mcp`."""

import os
import sys

import click

from agents.errors import Problem
from console.cli.client import console_url
from console.mcp.bridge import Bridge


def reach() -> tuple[str, str]:
    if token := os.environ.get("SEATWARDEN_TOKEN", "").strip():
        return console_url(), token
    raise Problem("no_token", "There is no seat token. Set SEATWARDEN_TOKEN in this MCP server's settings.")


@click.command()
@click.option("--run", envvar="SEATWARDEN_RUN", help="The name of the run that the calls belong to.")
@click.option("--wait", type=click.FloatRange(0, 60), help="Seconds until a call comes back as pending. [default: 25]")
def mcp(run: str | None, wait: float | None) -> None:
    """Serve a seat's tools to an MCP client over stdio."""
    chosen = {"Seatwarden-Run": run, "Seatwarden-Wait": wait}
    headers = {name: str(value) for name, value in chosen.items() if value is not None}
    Bridge(reach, headers, sys.stdout.buffer).run(sys.stdin.buffer)

"""The `seatwarden proxy` command, which shows or sets the operator's outbound HTTP proxy."""

import click

from console.cli.output import say
from console.local.api_client import call


@click.command()
@click.argument("url", required=False)
@click.option("--off", is_flag=True, help="Connect directly.")
def proxy(url: str | None, off: bool) -> None:
    """Show or set your network's outbound proxy, as http://host:port."""
    if url and off:
        raise click.UsageError("Give URL or --off, not both.")
    status = call("GET", "/status") if url is None and not off else call("PUT", "/proxy", {"url": url or ""})
    if status["proxy"]:
        say(
            f"Requests go through {status['proxy']}. Names are resolved there, so their addresses are not checked here."
        )
    else:
        say("Requests go out directly.")

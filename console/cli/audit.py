"""`seatwarden audit`."""

from itertools import islice
from operator import itemgetter

import click

from console.cli.client import listing
from console.cli.output import ago, json_option, limit_option, say, table


@click.group()
def audit() -> None:
    """Search, verify and export the record."""


@audit.command(context_settings={"ignore_unknown_options": True})
@click.argument("words", nargs=-1)
@limit_option
@json_option
def search(words: tuple[str, ...], limit: int, as_json: bool) -> None:
    """Search the events, newest first."""
    columns = {
        "seq": itemgetter("seq"),
        "when": lambda event: ago(event["time"]),
        **{name: itemgetter(name) for name in ("event", "seat")},
        "what": lambda event: (event["payload"] or {}).get("summary"),
    }
    table(islice(listing("/audit", q=" ".join(words)), limit), columns, as_json, "No event matches.")


@audit.command()
def verify() -> None:
    """Check the chain. The console need not be running."""
    from console import boot

    boot.setup()
    from audit import verify

    say(f"The chain holds: {verify.verify().count} events.")

"""`seatwarden run`."""

from itertools import islice
from operator import itemgetter

import click

from console.cli.client import call, listing, route
from console.cli.output import ago, hint, json_option, limit_option, say, table


@click.group()
def run() -> None:
    """List, end and undo runs."""


@run.command("list")
@click.option("--seat", help="Only this seat's.")
@limit_option
@json_option
def list_runs(seat: str | None, limit: int, as_json: bool) -> None:
    """List runs, newest first."""
    columns = {
        **{name: itemgetter(name) for name in ("id", "seat", "name")},
        "started": lambda each: ago(each["started"]),
        "ended": lambda each: each["ended"] and ago(each["ended"]),
        "tainted by": itemgetter("taint"),
    }
    table(
        islice(listing("/runs", seat=seat), limit), columns, as_json, "No runs. One starts with a seat's first action."
    )


@run.command()
@click.argument("id")
def end(id: str) -> None:
    """End a run, with its grants and all that it has unfinished."""
    call("POST", route("/runs/{}/end", id))
    say("The run has ended.")


@run.command()
@click.argument("id")
def undo(id: str) -> None:
    """Put back all that a run changed."""
    undone = call("POST", route("/runs/{}/undo", id))["items"]
    for action in undone:
        say(f"Undone: {action['summary']}")
    if not undone:
        hint("The run has nothing to undo.")

"""The `seatwarden action` commands, which list, show, undo, cancel and settle actions."""

from itertools import islice
from operator import itemgetter

import click

from console.cli.cards import print_preview
from console.cli.output import Item, ago, facts, json_option, limit_option, say, table
from console.local import outcomes
from console.local.api_client import call, listing, route


@click.group()
def action() -> None:
    """Look at, undo, cancel and settle actions."""


@action.command("list")
@click.option("--seat", help="Only this seat's.")
@click.option("--run", help="Only this run's, by its id.")
@click.option("--status", help="Only those with this status, such as unknown.")
@limit_option
@json_option
def list_actions(seat: str | None, run: str | None, status: str | None, limit: int, as_json: bool) -> None:
    """List actions, newest first."""
    columns = {
        "id": itemgetter("id"),
        "when": lambda each: ago(each["created"]),
        "seat": itemgetter("seat"),
        "status": lambda each: "undone" if each["undo"] == "done" else each["status"],
        "action": _summary,
    }
    table(islice(listing("/actions", seat=seat, run=run, status=status), limit), columns, as_json, "No actions.")


@action.command()
@click.argument("id")
@json_option
def show(id: str, as_json: bool) -> None:
    """Show one action."""
    facts(call("GET", route("/actions/{}", id)), as_json)


@action.command()
@click.argument("id")
def preview(id: str) -> None:
    """Show an action as its card does, with its diffs, also after it has ended."""
    print_preview(call("GET", route("/actions/{}/preview", id)))


@action.command()
@click.argument("id")
def undo(id: str) -> None:
    """Put back what an action changed."""
    say(f"Undone: {call('POST', route('/actions/{}/undo', id))['summary']}")


@action.command()
@click.argument("id")
def cancel(id: str) -> None:
    """Cancel an action, or stop one that is running."""
    cancelled = call("POST", route("/actions/{}/cancel", id))
    say(f"{'Stopping' if cancelled['status'] == 'running' else 'Cancelled'}: {cancelled['summary']}")


@action.command()
@click.argument("id")
@click.argument("status", type=click.Choice(["succeeded", "failed"]))
@click.option("--note", default="", help="How you know.")
def settle(id: str, status: str, note: str) -> None:
    """Record what became of an action that ended unknown."""
    settled = call("POST", route("/actions/{}/settle", id), {"status": status, "note": note})
    say(f"Recorded as {status}: {settled['summary']}")


def _summary(found: Item) -> str:
    bad = outcomes.bad_ending(found["tool"], found["result"])
    return f"({bad.word}) {found['summary']}" if bad else str(found["summary"])

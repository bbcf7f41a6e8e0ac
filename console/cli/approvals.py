"""`seatwarden approvals`."""

from operator import itemgetter

import click

from console.cli.cards import answer, print_card
from console.cli.client import call, listing, route
from console.cli.output import Item, JsonObject, ago, has_terminal, json_option, print_json, say, table
from console.cli.watch import watch

note_option = click.option("--note", help="A note for the agent.")
digest_option = click.option("--digest", help="Answer only if the card still has this digest.")
seat_option = click.option("--seat", help="Only this seat's.")


@click.group()
def approvals() -> None:
    """See and answer what waits for you."""


@approvals.command("list")
@seat_option
@json_option
def list_approvals(seat: str | None, as_json: bool) -> None:
    """List what is pending, oldest first."""
    columns = {
        "id": itemgetter("id"),
        "asked": lambda card: ago(card["created"]),
        "seat": itemgetter("seat"),
        "wants to": lambda card: card["preview"]["summary"],
    }
    table(listing("/approvals", seat=seat), columns, as_json, "Nothing is waiting for you.")


@approvals.command()
@click.argument("id")
@json_option
def show(id: str, as_json: bool) -> None:
    """Show a card, with its diff."""
    (print_json if as_json else print_card)(_card(id))


@approvals.command()
@click.argument("id")
def rule(id: str) -> None:
    """Print the rule that `approve --scope rule` would save."""
    say(call("GET", route("/approvals/{}/rule", id))["toml"], nl=False)


@approvals.command()
@click.argument("ids", nargs=-1, required=True)
@click.option("--scope", type=click.Choice(["once", "run", "rule"]), default="once", show_default=True)
@click.option("--args", type=JsonObject(), help="Arguments to use instead of the agent's.")
@note_option
@digest_option
def approve(ids: tuple[str, ...], **fields: object) -> None:
    """Approve one action or several. One that asks for a secret takes it from the prompt, or piped in."""
    for card in [_card(id) for id in ids]:
        if card["needs_value"] and has_terminal():
            print_card(card)
        answer(card, "approve", **fields)


@approvals.command()
@click.argument("ids", nargs=-1, required=True)
@note_option
@digest_option
def deny(ids: tuple[str, ...], **fields: object) -> None:
    """Deny one action or several."""
    for card in [_card(id) for id in ids]:
        answer(card, "deny", **fields)


approvals.add_command(watch)


def _card(action_id: str) -> Item:
    card: Item = call("GET", route("/approvals/{}", action_id))
    return card

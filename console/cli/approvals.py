"""The `seatwarden approvals` commands, which list, show, approve and deny pending actions."""

from operator import itemgetter

import click

from console.cli.cards import answer, named, print_card, print_coverage, print_releases
from console.cli.output import Item, JsonObject, ago, has_terminal, hint, json_option, print_json, say, table
from console.cli.watch import watch
from console.local.api_client import call, listing, route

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
        "run": itemgetter("run_label"),
        "wants to": lambda card: card["preview"]["summary"],
    }
    table(listing("/approvals", seat=seat), columns, as_json, "Nothing is waiting for you.")


@approvals.command()
@click.argument("id")
@json_option
def show(id: str, as_json: bool) -> None:
    """Show a card, with its diff."""
    card = _card(id)
    if as_json:
        return print_json(card)
    print_card(card)
    return print_releases(card["releases"], "Approving it for the run would cover")


@approvals.command()
@click.argument("id")
def rule(id: str) -> None:
    """Print the rule that `approve --scope rule` would save."""
    proposal = call("GET", route("/approvals/{}/rule", id))
    print_coverage(proposal["covers"])
    say(proposal["toml"], nl=False)


@approvals.command()
@click.argument("ids", nargs=-1, required=True)
@click.option("--scope", type=click.Choice(["once", "run", "rule", "all-seats"]), default="once", show_default=True)
@click.option("--args", type=JsonObject(), help="Arguments to use instead of the agent's.")
@note_option
@digest_option
def approve(ids: tuple[str, ...], scope: str, **fields: object) -> None:
    """Approve one action or several. One that asks for a secret takes it from the prompt, or piped in.

    Other waiting cards that a grant or rule covers are listed first, and released only if you then say yes.
    """
    for card in [_card(id) for id in ids]:
        if card["needs_value"] and has_terminal():
            print_card(card)
        release = _agreed_releases(card, scope, ids) if scope != "once" and fields["args"] is None else {}
        answer(card, "approve", scope=scope, release=release, **fields)


def _agreed_releases(card: Item, scope: str, ids: tuple[str, ...]) -> dict[str, str]:
    source = _card(card["id"]) if scope == "run" else call("GET", route("/approvals/{}/rule", card["id"]))
    others = [other for other in source["releases"] if other["id"] not in ids]
    print_releases(others, "This also covers")
    if others and has_terminal() and click.confirm("Approve those too?", err=True):
        return named(others)
    if others:
        hint("They go on waiting. Answer them with `seatwarden approvals approve ID...`.")
    return {}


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

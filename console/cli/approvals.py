"""The `seatwarden approvals` commands, which list, show, approve and deny pending actions."""

from collections.abc import Callable
from operator import itemgetter

import click

from agents.errors import Problem
from console.cli.cards import answer, named, print_card, print_coverage, print_obstacle, print_releases, report
from console.cli.output import Item, JsonObject, ago, has_terminal, hint, json_option, print_json, say, table
from console.cli.watch import watch
from console.local.api_client import call, listing, route

OUTCOME_SECONDS = 10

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
    table(listing("/approvals", seat=seat), columns, as_json, f"No card{f' from {seat}' if seat else ''} is waiting.")
    if not as_json and (unknown := call("GET", "/status")["unknown"]):
        hint(f"Outcomes that are unknown: {unknown}. See `seatwarden action list --status unknown`.")


@approvals.command()
@click.argument("id")
@json_option
def show(id: str, as_json: bool) -> None:
    """Show a card, with its diff."""
    card = _card(id)
    if as_json:
        return print_json(card)
    print_card(card)
    print_obstacle(card)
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
    It says what became of each action, and exits non-zero if one failed.
    """

    def approve_one(card: Item) -> list[Item]:
        if card["needs_value"] and has_terminal():
            print_card(card)
        release = _agreed_releases(card, scope, ids) if scope != "once" and fields["args"] is None else {}
        action = answer(card, "approve", scope=scope, release=release, **fields)
        others = (call("GET", route("/actions/{}", id)) for id in release)
        return [action, *(other for other in others if other["decision"]["verdict"] == "allow")]

    _answer_each(ids, approve_one)


def _answer_each(ids: tuple[str, ...], answer_one: Callable[[Item], list[Item]]) -> None:
    """Each card is answered by itself, so one that is refused holds up no other."""
    answered, refusals = [], []
    try:
        for card in [_card(id) for id in dict.fromkeys(ids)]:
            try:
                answered += answer_one(card)
            except Problem as refusal:
                if len(ids) == 1:
                    raise
                refusals.append(f"{card['id']} was not answered: {refusal.message}")
    finally:
        failures = report(answered, OUTCOME_SECONDS)
    if failures:
        refusals.append(f"{failures} of {len(answered)} approved did not succeed, for the reasons above.")
    if refusals:
        raise click.ClickException(" ".join(refusals))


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
    _answer_each(ids, lambda card: [answer(card, "deny", **fields)])


approvals.add_command(watch)


def _card(action_id: str) -> Item:
    card: Item = call("GET", route("/approvals/{}", action_id))
    return card

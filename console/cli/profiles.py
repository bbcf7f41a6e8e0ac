"""The `seatwarden profile` commands, which set a seat's model, instructions, skills, delegates and budgets."""

from typing import Any

import click

from agents.errors import Problem
from console.cli.output import Item, facts, has_terminal, hint, json_option, say
from console.cli.runs import Limit
from console.local.api_client import call, route
from console.local.escape import one_line


@click.group()
def profile() -> None:
    """Set a seat's model, instructions, skills, delegates and budgets."""


@profile.command()
@click.argument("seat")
@json_option
def show(seat: str, as_json: bool) -> None:
    """Show what a seat's runs start from."""
    _show(call("GET", route("/seats/{}/profile", seat)), as_json)


@profile.command("set")
@click.argument("seat")
@click.option("--model", "-m", metavar="PROVIDER/MODEL")
@click.option("--instructions", metavar="TEXT")
@click.option("--skill", "skills", multiple=True, metavar="NAME", help="These replace its skills; '' leaves none.")
@click.option("--delegate", "delegates", multiple=True, metavar="SEAT", help="These replace its delegates likewise.")
@click.option("--run-budget", type=Limit(), multiple=True, help="Of turns, seconds, tokens, cost or actions.")
@click.option("--day-budget", type=Limit(), multiple=True, help="The same, for all its runs in a day.")
@click.option("--outside-actions", type=int, metavar="N", help="A day's actions for outside agents; 0 is no limit.")
@json_option
def change(seat: str, as_json: bool, **options: Any) -> None:
    """Change what is given, and leave the rest. A limit with no amount, as in cost=, goes back to its default."""
    given = {name: value for name, value in options.items() if value not in (None, ())}
    given |= {name: list(filter(None, given[name])) for name in given.keys() & {"skills", "delegates"}}
    given |= {name: _budget(given[name]) for name in given.keys() & {"run_budget", "day_budget"}}
    _show(call("PATCH", route("/seats/{}/profile", seat), given), as_json)


@profile.command()
@click.argument("seat")
@click.option("--digest", help="Trust the text that has this digest, without being asked.")
@click.option("--withdraw", is_flag=True, help="Stop using it.")
def trust(seat: str, digest: str | None, withdraw: bool) -> None:
    """Read the workspace's AGENTS.md, and let the seat's runs use it until it changes."""
    digest = "" if withdraw else digest or _reviewed(seat)
    call("POST", route("/seats/{}/profile/trust", seat), {"digest": digest})
    say("Runs that start from now on use it." if digest else "Runs that start from now on leave it out.")


def _budget(limits: list[tuple[str, str]]) -> Item:
    return {measure: amount or None for measure, amount in limits}


def _reviewed(seat: str) -> str:
    guide = call("GET", route("/seats/{}/profile", seat))["guide"]
    if guide is None:
        raise Problem("no_guide", "The workspace has no AGENTS.md that the seat can read. Write one first.")
    for line in guide["text"].splitlines():
        say(f"│ {line}")
    for passage in guide["flagged"]:
        say(f"! This reads as a hidden order: {one_line(passage)}", fg="yellow")
    if not has_terminal():
        raise Problem("no_terminal", f"Nothing was trusted. To trust this text, add --digest {guide['digest']}.")
    click.confirm("Trust it?", abort=True, err=True)
    return str(guide["digest"])


def _show(found: Item, as_json: bool) -> None:
    guide = found["guide"]
    facts(
        found if as_json else found | {"guide": guide and ("trusted" if guide["trusted"] else "not trusted")}, as_json
    )
    if guide and not guide["trusted"]:
        hint(f"AGENTS.md is left out until you have read it: seatwarden profile trust {found['seat']}")

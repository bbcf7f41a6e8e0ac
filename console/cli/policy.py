"""`seatwarden policy`."""

from operator import itemgetter
from typing import BinaryIO

import click

from agents.errors import Invalid
from console.cli.client import call, listing
from console.cli.output import Item, JsonObject, ago, facts, hint, json_option, say, table


@click.group()
def policy() -> None:
    """Show, set and try the policy."""


@policy.command()
@click.option("--version", type=int, help="An earlier version.")
def show(version: int | None) -> None:
    """Print the policy."""
    found = call("GET", "/policy", version=version)
    if not found["toml"]:
        hint("There are no rules, so each seat's preset decides. Save some with `seatwarden policy set FILE`.")
    # A file is given the text exactly, so that it can be set again.
    (say if click.get_text_stream("stdout").isatty() else click.echo)(found["toml"], nl=False)


@policy.command("set")
@click.argument("file", type=click.File("rb"))
def set_policy(file: BinaryIO) -> None:
    """Check a TOML file (- for standard input) and put it in force."""
    say(f"Policy version {call('PUT', '/policy', {'toml': read_toml(file)})['version']} is in force.")


@policy.command()
@json_option
def history(as_json: bool) -> None:
    """List the saved versions."""
    columns = {
        "version": itemgetter("version"),
        "saved": lambda each: ago(each["created"]),
        "lines": lambda each: len(each["toml"].splitlines()),
    }
    table(listing("/policy/versions"), columns, as_json, "No policy has been saved yet.")


@policy.command()
@click.argument("seat")
@click.argument("tool")
@click.argument("args", type=JsonObject(), default="{}")
@click.option("--run", default="", help="The name of a run, whose grants and taint then count.")
@json_option
def check(seat: str, tool: str, args: Item, run: str, as_json: bool) -> None:
    """Say what the gate would decide. Nothing runs.

    \b
    seatwarden policy check builder files.read '{"path": ".env"}'
    """
    facts(call("POST", "/policy/check", {"seat": seat, "tool": tool, "args": args, "run": run}), as_json)


def read_toml(file: BinaryIO) -> str:
    try:
        return file.read().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Invalid("bad_policy", f"{file.name} is not UTF-8, which TOML must be. Save it as UTF-8.") from None

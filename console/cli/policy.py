"""The `seatwarden policy` commands, which show, set, check and replay the policy, and suggest rules."""

import sys
from operator import itemgetter
from typing import BinaryIO

import click

from agents.errors import Invalid
from console.cli.cards import DIFF_COLOURS, print_coverage
from console.cli.output import Item, JsonObject, ago, facts, has_terminal, hint, json_option, print_json, say, table
from console.local.api_client import call, listing
from console.local.escape import one_line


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
    for flaw in found["flaws"]:
        hint(f"Needs correcting, {one_line(flaw)}")
    if sys.stdout.isatty():
        say(found["toml"], nl=False)
    else:
        # A file is given the text exactly, so that it can be set again.
        click.echo(found["toml"], nl=False)


@policy.command("set")
@click.argument("file", type=click.File("rb"))
@click.option("--yes", is_flag=True, help="Do not ask first.")
def set_policy(file: BinaryIO, yes: bool) -> None:
    """Replay a TOML file and put it in force. Give - for standard input."""
    toml, based_on = read_toml(file), call("GET", "/policy")["version"]
    replayed = call("POST", "/policy/replay", {"toml": toml})
    print_replay(replayed)
    if replayed["changed"] and not yes and has_terminal():
        click.confirm("Put this policy in force?", abort=True, err=True)
    say(f"Policy version {call('PUT', '/policy', {'toml': toml, 'based_on': based_on})['version']} is in force.")


@policy.command()
@click.argument("file", type=click.File("rb"))
@click.option("--last", type=click.IntRange(1), help="How many of the newest actions; 20,000 by default.")
@json_option
def replay(file: BinaryIO, last: int | None, as_json: bool) -> None:
    """Show what a TOML file would have decided differently. Nothing is saved."""
    replayed = call("POST", "/policy/replay", {"toml": read_toml(file)} | ({"last": last} if last else {}))
    (print_json if as_json else print_replay)(replayed)


@policy.command()
@json_option
def suggest(as_json: bool) -> None:
    """Print rules for what you keep approving. To use one, add it to your policy."""
    found = list(listing("/policy/suggestions"))
    if as_json:
        return print_json(found)
    if not found:
        hint("There is nothing to suggest. A rule is suggested once it would have saved a seat three prompts.")
    for suggestion in found:
        say(f"# Saves {suggestion['prompts_saved']} prompts. {_verdicts_changed(suggestion['replay'])}", dim=True)
        print_coverage(suggestion["covers"])
        say(suggestion["toml"])
    return None


@policy.command()
@click.argument("version", required=False, type=click.IntRange(0))
def diff(version: int | None) -> None:
    """Show what a version changed; by default, the one in force."""
    for line in call("GET", "/policy/diff", version=version)["diff"].split("\n")[:-1]:
        say(line.removesuffix("\r"), fg=DIFF_COLOURS.get(line[:1]))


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
@click.option("--policy", "file", type=click.File("rb"), help="Judge by this TOML file, which is not saved.")
@click.option("--rehearse", is_flag=True, help="Run an offline command over a copy, and judge its changes too.")
@json_option
def check(seat: str, tool: str, args: Item, run: str, file: BinaryIO | None, rehearse: bool, as_json: bool) -> None:
    """Say what the gate would decide. Nothing runs without --rehearse, and nothing is changed.

    \b
    seatwarden policy check builder files.read '{"path": ".env"}'
    """
    toml = read_toml(file) if file else None
    asked = {"seat": seat, "tool": tool, "args": args, "run": run, "toml": toml, "rehearse": rehearse}
    answer = call("POST", "/policy/check", asked)
    if as_json:
        return print_json(answer)
    rehearsable = answer.pop("rehearsable", False)
    if "not_yet_known" in answer:
        answer["verdict"] += " so far"
    if rehearsal := answer.get("rehearsal"):
        rehearsal["changes"] = [f"{change['kind']} {change['path']}" for change in rehearsal["changes"]]
    facts(answer, as_json=False)
    if rehearsable:
        hint("Add --rehearse to find out.")
    return None


def print_replay(replayed: Item) -> None:
    say(_verdicts_changed(replayed))
    if listed := replayed["changes"]:
        columns = {
            "action": itemgetter("action"),
            "seat": itemgetter("seat"),
            "in force": lambda change: change["before"]["verdict"],
            "proposed": lambda change: change["after"]["verdict"],
            "by": lambda change: change["after"]["rule"],
            "what": itemgetter("summary"),
        }
        table(listed, columns, as_json=False, empty="")
    if unlisted := replayed["changed"] - len(listed):
        hint(f"{unlisted:,} earlier ones are not listed.")
    if replayed["note"]:
        hint(one_line(replayed["note"]))


def _verdicts_changed(replayed: Item) -> str:
    shifts = ", ".join(f"{each['count']:,} from {each['before']} to {each['after']}" for each in replayed["shifts"])
    return f"Past actions replayed: {replayed['examined']:,}. Decided differently: {shifts or 'none'}."


def read_toml(file: BinaryIO) -> str:
    try:
        return file.read().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Invalid("bad_policy", f"{file.name} is not UTF-8, which TOML must be. Save it as UTF-8.") from None

"""The `seatwarden seat` commands, which create and manage seats and their grants."""

import os
from collections.abc import Callable
from operator import itemgetter
from pathlib import Path
from typing import Any

import click

from console.cli.output import (
    Item,
    ago,
    combine_options,
    facts,
    has_terminal,
    hint,
    json_option,
    print_json,
    say,
    table,
)
from console.local.api_client import call, console_url, listing, route

FOLDER = click.Path(file_okay=False)
choice_options = combine_options(
    click.option(
        "--workspace", "-w", type=FOLDER, metavar="DIR", help="The folder it works in. With none, a scratch folder."
    ),
    click.option("--runner", metavar="NAME", help='Work in that runner\'s root. "" brings the seat back here.'),
    click.option(
        "--preset", type=click.Choice(["read-only", "ask", "autonomous", "draft"]), help="The default is ask."
    ),
    click.option("--approval-seconds", type=int, metavar="N", help="How long a card waits. The default is a day."),
    click.option("--private-host", "private_hosts", multiple=True, metavar="HOST:PORT", help="It may be reached."),
    click.option("--toolchain", "toolchains", multiple=True, type=FOLDER, metavar="DIR", help="Commands may read it."),
    click.option("--variable", "variables", multiple=True, metavar="NAME=VALUE", help="It is set for commands."),
    click.option("--mask", multiple=True, metavar="KIND", help="Keep it from models: email, phone, card or iban."),
)


@click.group()
def seat() -> None:
    """Create and manage seats."""


@seat.command()
@click.argument("name")
@choice_options
@json_option
def create(name: str, as_json: bool, **options: Any) -> None:
    """Create a seat and print its token."""
    choices = _choices(options)
    made = call("POST", "/seats", {"name": name, **choices})
    _show_token(made, as_json, f"Created {name} in {made['workspace']}, with the preset {made['preset']}.")
    if "workspace" in choices and "toolchains" not in choices:
        _offer_toolchains(made)


@seat.command("list")
@click.option("--retired", is_flag=True, help="Include retired seats.")
@json_option
def list_seats(retired: bool, as_json: bool) -> None:
    """List the seats, with what each is doing."""
    columns: dict[str, Callable[[Item], object]] = {
        "name": itemgetter("name"),
        "state": lambda seat: seat["activity"]["state"],
        "pending": lambda seat: seat["activity"]["pending"],
        "last hour": lambda seat: "{allowed} allowed, {asked} asked, {denied} denied".format(
            **seat["activity"]["hour"]
        ),
        "preset": itemgetter("preset"),
        "workspace": itemgetter("workspace"),
    }
    table(listing("/seats", retired=retired), columns, as_json, "No seats yet. Make one: seatwarden seat create NAME")


@seat.command()
@click.argument("name")
@json_option
def show(name: str, as_json: bool) -> None:
    """Show a seat's settings."""
    facts(call("GET", route("/seats/{}", name)), as_json)


@seat.command()
@click.argument("name")
@choice_options
@json_option
def change(name: str, as_json: bool, **options: Any) -> None:
    """Change a seat's settings. A repeatable option replaces the whole list; give it "" to empty it."""
    facts(call("PATCH", route("/seats/{}", name), _choices(options)), as_json)


@seat.command()
@click.argument("name")
@click.argument("programs", nargs=-1)
def toolchains(name: str, programs: tuple[str, ...]) -> None:
    """Let a seat's commands read the toolchains and caches that its project needs, and any PROGRAMS on your PATH."""
    import shutil

    chosen = call("GET", route("/seats/{}", name))
    if chosen["runner"]:
        raise click.ClickException(f"{name} works on a runner. Start that runner with --toolchain DIR.")
    if missing := [program for program in programs if not shutil.which(program)]:
        raise click.ClickException(f"{missing[0]} is not on your PATH. Install it, or check its name.")
    if not (found := _lacking_toolchains(chosen, programs)):
        return say("Its commands already see all that they seem to need.")
    say("\n".join(found))
    if not has_terminal() or click.confirm("Let its commands read these?", default=True, err=True):
        call("PATCH", route("/seats/{}", name), {"toolchains": [*chosen["toolchains"], *found]})
    return None


@seat.command()
@click.argument("name")
def pause(name: str) -> None:
    """Deny all that the seat asks, until it is resumed."""
    _set_status(name, "pause")


@seat.command()
@click.argument("name")
def resume(name: str) -> None:
    """Let a paused seat work again."""
    _set_status(name, "resume")


@seat.command()
@click.argument("name")
def retire(name: str) -> None:
    """End a seat for good. Its history stays."""
    _set_status(name, "retire")


@seat.command()
@click.argument("name")
@json_option
def rotate(name: str, as_json: bool) -> None:
    """Replace a seat's token and print the new one."""
    _show_token(call("POST", route("/seats/{}/rotate", name)), as_json, "The old token no longer works.")


@seat.command()
@click.argument("name")
@json_option
def tools(name: str, as_json: bool) -> None:
    """List the tools that a seat can call."""
    columns = {"tool": itemgetter("name"), "arguments": lambda tool: ", ".join(tool["arguments"].get("properties", ()))}
    table(listing(route("/seats/{}/tools", name)), columns, as_json, "No tools.")


@seat.command()
@click.argument("name", required=False)
@json_option
def grants(name: str | None, as_json: bool) -> None:
    """List the grants in force."""
    columns = {name: itemgetter(name) for name in ("id", "seat", "scope", "source")}
    ends = {"ends": lambda grant: ago(grant["expires"])}
    table(listing("/grants", seat=name), {**columns, **ends}, as_json, "No grants are in force.")


@seat.command()
@click.argument("grant")
def revoke(grant: str) -> None:
    """Revoke a grant, by its id."""
    call("DELETE", route("/grants/{}", grant))
    say("Revoked.")


def _choices(options: dict[str, Any]) -> Item:
    choices = {name: value for name, value in options.items() if value not in (None, ())}
    if choices.get("workspace"):
        choices["workspace"] = _absolute(choices["workspace"])
    for name in {"private_hosts", "mask"} & set(choices):
        choices[name] = [each for each in choices[name] if each]
    if "toolchains" in choices:
        choices["toolchains"] = [_absolute(folder) for folder in choices["toolchains"] if folder]
    if "variables" in choices:
        if any("=" not in pair for pair in choices["variables"] if pair):
            raise click.BadParameter("write it as NAME=VALUE.", param_hint="--variable")
        choices["variables"] = dict(pair.split("=", 1) for pair in choices["variables"] if pair)
    return choices


def _absolute(folder: str) -> str:
    return str(Path(folder).expanduser().absolute())


def _set_status(name: str, verb: str) -> None:
    say(f"The seat {name} is {call('POST', route('/seats/{}/{}', name, verb))['status']}.")


def _show_token(made: Item, as_json: bool, remark: str) -> None:
    if as_json:
        return print_json(made)
    hint(f"{remark} The seat's token, which is shown only once:")
    say(made["token"])
    url = console_url()
    return hint(f"An agent sends it as a bearer token to {url}/mcp (MCP) or {url}/api/v1/actions (REST).")


def _lacking_toolchains(chosen: Item, programs: tuple[str, ...] = ()) -> list[str]:
    # The console may run as a service, with another PATH than the operator's terminal.
    query = {"workspace": chosen["workspace"], "programs": ",".join(programs), "search_path": os.environ.get("PATH")}
    return [
        folder for folder in call("GET", "/toolchains", None, **query)["items"] if folder not in chosen["toolchains"]
    ]


def _offer_toolchains(made: Item) -> None:
    found = _lacking_toolchains(made)
    if not found:
        return
    hint("Commands there seem to need these folders, which the sandbox hides:\n  " + "\n  ".join(found))
    if has_terminal() and click.confirm("Let them read these?", default=True, err=True):
        call("PATCH", route("/seats/{}", made["name"]), {"toolchains": found})
    else:
        hint(f"To add them: seatwarden seat toolchains {made['name']}")

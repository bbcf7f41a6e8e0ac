"""The `seatwarden connector` commands, which add, check, trust and remove upstream MCP servers."""

import json
import os
import re
import shlex
from operator import itemgetter
from pathlib import Path
from typing import Any

import click

from agents.errors import Problem
from console.cli.cards import DIFF_COLOURS, print_block
from console.cli.connector_import import import_file
from console.cli.connector_sandbox import added_to, print_sandbox, sandbox_options
from console.cli.output import Item, combine_options, facts, has_terminal, hint, json_option, print_json, say, table
from console.hosts.mcp_servers import names_a_file_in
from console.local.api_client import call, listing, route
from console.local.escape import one_line

choice_options = combine_options(
    click.argument("name"),
    click.argument("target", nargs=-1, metavar="[URL | -- COMMAND...]"),
    click.option("--header", "-H", "headers", multiple=True, metavar="'NAME: VALUE'", help="Sent to the URL."),
    click.option("--env", "-e", multiple=True, metavar="NAME[=VALUE]", help="For the command. Alone, as it is here."),
    click.option("--cwd", type=click.Path(exists=True, file_okay=False, resolve_path=True), help="Where it runs."),
    click.option("--seat", "seats", multiple=True, metavar="NAME", help="It serves only these."),
    click.option("--timeout", "timeout_seconds", type=int, metavar="SECONDS", help="For a call. The default is 300."),
    sandbox_options,
    click.option("--unconfined", is_flag=True, default=None, help="Run the command as you, outside the sandbox."),
    json_option,
)


@click.group(commands=[import_file])
def connector() -> None:
    """Put MCP servers behind the gate."""


@connector.command()
@choice_options
def add(name: str, as_json: bool, **options: Any) -> None:
    """Add a server by its URL, or by the command that starts it. Keys in its settings are moved to the vault."""
    choices = _choices(options)
    if command := choices.get("command"):
        # The console may run as a service, whose PATH and folder are not this shell's.
        choices["env"] = {"PATH": os.environ.get("PATH", os.defpath)} | choices.get("env", {})
        if names_a_file_in(Path.cwd(), command):
            choices.setdefault("cwd", str(Path.cwd()))
    _report(call("POST", "/connectors", {"name": name, **choices}), as_json)


@connector.command()
@choice_options
def change(name: str, as_json: bool, **options: Any) -> None:
    """Change a connector. What you give is added to its own. An empty value removes a header or variable."""
    choices, before = _choices(options), call("GET", route("/connectors/{}", name))
    for setting in {"headers", "env"} & set(choices):
        choices[setting] = {key: value for key, value in (before[setting] | choices[setting]).items() if value}
    _report(call("PATCH", route("/connectors/{}", name), added_to(before, choices)), as_json)


@connector.command()
@click.argument("name")
@sandbox_options
@json_option
def confine(name: str, as_json: bool, **options: Any) -> None:
    """Run a connector's command in the sandbox, working out afresh what it needs."""
    choices = added_to(call("GET", route("/connectors/{}", name)), _choices(options))
    _report(call("PATCH", route("/connectors/{}", name), choices | {"confined": True}), as_json)


@connector.command("list")
@json_option
def list_connectors(as_json: bool) -> None:
    """List the connectors."""
    columns = {
        "name": itemgetter("name"),
        "health": lambda item: item["health"]["status"],
        "trusted": itemgetter("trusted"),
        "held": itemgetter("held"),
        "seats": lambda item: ", ".join(item["seats"]) or "all",
        "confined": lambda item: "" if item["url"] else "yes" if item["confined"] else "NO",
        "upstream": _upstream,
    }
    table(listing("/connectors"), columns, as_json, "No connectors yet. Add one: seatwarden connector add NAME URL")


@connector.command()
@click.argument("name")
@json_option
def show(name: str, as_json: bool) -> None:
    """Show a connector's settings and tools. A definition that is held is shown whole."""
    item = call("GET", route("/connectors/{}", name))
    if as_json:
        return print_json(item)
    settings = {key: item[key] for key in ("headers", "env", "cwd", "seats", "digest") if item[key]}
    health = " ".join(item["health"][key] for key in ("status", "problem", "revision") if item["health"][key])
    facts({"name": name, "upstream": _upstream(item), "health": health} | settings, as_json=False)
    print_block(item["health"]["detail"], {})
    print_sandbox(item)
    return _review(item)


@connector.command()
@click.argument("name")
@json_option
def check(name: str, as_json: bool) -> None:
    """Reach the server and list its tools again."""
    item = call("POST", route("/connectors/{}/check", name))
    _report(item, as_json)
    if item["health"]["status"] != "connected":
        raise Problem("unavailable", f"{name} is not connected. See `seatwarden connector show {name}`.")


@connector.command()
@click.argument("name")
@click.option("--read", multiple=True, metavar="TOOL", help="It only reads, from the server's own data.")
@click.option("--web", multiple=True, metavar="TOOL", help="It only reads, but reaches the open web.")
@click.option("--write", multiple=True, metavar="TOOL", help="It changes something. This is the default.")
@click.option("--as-proposed", is_flag=True, help="Class the other held tools as the server describes them.")
@click.option("--leave-out", multiple=True, metavar="TOOL", help="It is held until you class it by name.")
@click.option("--digest", default="", help="From `connector show`. If the tools have changed since, trust nothing.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@json_option
def trust(
    name: str, as_proposed: bool, leave_out: tuple[str, ...], digest: str, yes: bool, as_json: bool, **classes: Any
) -> None:
    """Pin a connector's tools, prompts and resources, so that seats can use them."""
    item = call("POST", route("/connectors/{}/check", name))
    named = {tool: access for access, tools in classes.items() for tool in tools}
    undecided = (tool for tool in _held(item) if tool["kind"] == "tool" and not tool["declined"])
    proposed = {tool["name"]: tool["proposal"] for tool in undecided if tool["proposal"] != "write"}
    if item["held"] and has_terminal() and not (yes or as_json):
        _review(item)
        if proposed and not (as_proposed or named):
            as_proposed = click.confirm("Class the tools as proposed? Otherwise each is a write.", err=True)
        click.confirm("Trust these definitions?", abort=True, err=True)
    access = (proposed if as_proposed else {}) | named
    body = {"digest": digest or item["digest"], "access": access, "leave_out": leave_out}
    item = call("POST", route("/connectors/{}/trust", name), body)
    if as_json:
        return print_json(item)
    table(_offered(item), {key: itemgetter(key) for key in ("name", "state", "access")}, False, "It has no tools.")
    return _name_unusable(item)


@connector.command("sign-in")
@click.argument("name")
def sign_in(name: str) -> None:
    """Sign in to a server that uses OAuth."""
    url = call("POST", route("/connectors/{}/sign-in", name))["url"]
    hint(f"Open this in a browser on this machine, and then run `seatwarden connector trust {name}`.")
    say(url)


@connector.command()
@click.argument("name")
def remove(name: str) -> None:
    """Remove a connector. Its keys stay in the vault."""
    call("DELETE", route("/connectors/{}", name))
    say(f"Removed {name}.")


def _choices(options: dict[str, Any]) -> Item:
    choices = {name: value for name, value in options.items() if value not in (None, ())}
    match choices.pop("target", ()):
        case [url] if re.match(r"\w+://", url):
            choices["url"] = url
        case [_, *_] as command:
            choices["command"] = list(command)
    if choices.pop("unconfined", False):
        choices["confined"] = False
    if "seats" in choices:
        choices["seats"] = [seat for seat in choices["seats"] if seat]
    if "headers" in choices:
        choices["headers"] = dict(map(_header, choices["headers"]))
    if "env" in choices:
        choices["env"] = dict(map(_variable, choices["env"]))
    return choices


def _header(text: str) -> tuple[str, str]:
    name, colon, value = text.partition(":")
    if not colon:
        raise click.BadParameter("write it as 'NAME: VALUE'.", param_hint="--header")
    return name.strip(), value.strip()


def _variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals and name not in os.environ:
        raise click.BadParameter("set the variable here, or write it as NAME=VALUE.", param_hint="--env")
    return name, value if equals else os.environ[name]


def _upstream(item: Item) -> str:
    return item["url"] or shlex.join(item["command"])


def _offered(item: Item) -> list[Item]:
    return [*item["tools"], *item["content"]]


def _held(item: Item) -> list[Item]:
    return [tool for tool in _offered(item) if tool["state"] in ("new", "changed")]


def _report(item: Item, as_json: bool) -> None:
    name, health = item["name"], item["health"]
    if as_json:
        return print_json(item)
    say(f"{name}: {health['status']}. Tools trusted: {item['trusted']}, held: {item['held']}.")
    if health["problem"]:
        say(health["problem"])
    print_block(health["detail"], {})
    print_sandbox(item)
    if health["status"] == "unauthorized":
        hint(f"If it uses OAuth: seatwarden connector sign-in {name}")
    elif item["held"]:
        hint(f"Review and trust them: seatwarden connector trust {name}")
    return None


def _review(item: Item) -> None:
    for tool in _held(item):
        state = "left out, and stays so unless you name it" if tool["declined"] else f"{tool['state']}, and held"
        say(f"\n{one_line(tool['name'])} is {state}", bold=True)
        print_block(tool["diff"] or json.dumps(tool["definition"], indent=2, ensure_ascii=False), DIFF_COLOURS)
    say("")
    columns = {key: itemgetter(key) for key in ("name", "state", "access", "proposal", "alias")}
    table(_offered(item), columns, False, "No tools are known. See `connector check`.")
    _name_unusable(item)


def _name_unusable(item: Item) -> None:
    for tool in item["tools"]:
        if tool["fault"]:
            name, fault = one_line(tool["name"]), one_line(tool["fault"])
            say(f"No agent can use {name}. {fault}", fg="yellow")

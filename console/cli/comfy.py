"""The `seatwarden comfy` commands, which set, start and stop a ComfyUI server, and pin its workflows."""

from operator import itemgetter
from pathlib import Path

import click

from agents.comfy import graphs
from console.cli.output import facts, hint, json_option, say, table
from console.local.api_client import call, listing, route
from console.local.escape import one_line


@click.group()
def comfy() -> None:
    """Let agents make pictures with ComfyUI workflows that you have pinned."""


@comfy.command("set")
@click.option("--url", help="By default, http://127.0.0.1:8188.")
@click.option("--cwd", type=click.Path(file_okay=False, path_type=Path), help="Where COMMAND runs; by default, here.")
@click.option("--secret", metavar="NAME", help="A bearer token in the vault, for a proxy in front of it.")
@click.option("--api-secret", metavar="NAME", help="A Comfy account's key in the vault, for API nodes.")
@click.option("--seat", "seats", multiple=True, metavar="NAME", help="Only this seat may use it. Repeatable.")
@click.argument("command", nargs=-1)
def set_server(command: tuple[str, ...], cwd: Path | None, **choices: object) -> None:
    """Say where ComfyUI is and, after --, what starts it. This replaces the earlier settings."""
    body = {name: value for name, value in choices.items() if value}
    call("PUT", "/comfy", body | ({"command": command, "cwd": str((cwd or Path()).resolve())} if command else {}))
    say("Saved. Pin a workflow: seatwarden comfy pin NAME FILE --input prompt=6.text")


@comfy.command()
@json_option
def show(as_json: bool) -> None:
    """Show its settings, whether it runs, and its last output."""
    facts(call("GET", "/comfy"), as_json)


@comfy.command()
def start() -> None:
    """Start it, and wait until it listens."""
    started = call("POST", "/comfy/start")
    say(
        f"It {'is running' if started['state'] == 'running' else 'was started elsewhere, and runs'} at {started['url']}"
    )


@comfy.command()
def stop() -> None:
    """Stop it. Whatever it is running is lost."""
    call("POST", "/comfy/stop")
    say("Stopped.")


@comfy.command()
def remove() -> None:
    """Stop it and forget its settings. Pinned workflows stay, but are not offered."""
    call("DELETE", "/comfy")
    say("Removed.")


@comfy.command()
@click.argument("name")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--input",
    "inputs",
    multiple=True,
    metavar="NAME=NODE.FIELD",
    help="A value that agents may set. Add options after commas: required, min=1, max=50, choices=a|b, type=number.",
)
@click.option("--description", default="", help="What it makes, for the agent.")
@click.option("--timeout", type=int, metavar="SECONDS", help="By default 600, with its time in the queue.")
def pin(name: str, file: Path, inputs: tuple[str, ...], description: str, timeout: int | None) -> None:
    """Pin a copy of a workflow that was exported in API format, or replace one."""
    with file.open("rb") as opened:
        graph = graphs.read(opened.read(graphs.MAX_FILE_BYTES + 1))
    body = {"workflow": graph, "inputs": graphs.inputs_in(list(inputs)), "description": description}
    limit = {} if timeout is None else {"timeout_seconds": timeout}
    pinned = call("PUT", route("/comfy-workflows/{}", name), body | limit)
    say(f"Pinned as the tool {pinned['tool']}.")
    if not inputs:
        hint("It has no inputs. To let agents set one of these values, pin it again with --input NAME=NODE.FIELD:")
        for place, value in pinned["values"].items():
            hint(one_line(f"  {place} = {value}")[:100])


@comfy.command("list")
@json_option
def list_workflows(as_json: bool) -> None:
    """List the pinned workflows."""
    columns = {
        "tool": itemgetter("tool"),
        "inputs": lambda each: ", ".join(f"{name} ({given['type']})" for name, given in each["inputs"].items()),
        "digest": lambda each: each["digest"][:8],
    }
    table(listing("/comfy-workflows"), columns, as_json, "None yet. Pin one: seatwarden comfy pin NAME FILE")


@comfy.command()
@click.argument("name")
def unpin(name: str) -> None:
    """Unpin a workflow, so that no agent can run it."""
    call("DELETE", route("/comfy-workflows/{}", name))
    say("Unpinned.")

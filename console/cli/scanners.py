"""The `seatwarden scanner` commands, which add, list and remove the programs that look at each command."""

import os
import shutil
from operator import itemgetter
from typing import BinaryIO

import click

from console.cli.output import json_option, say, table
from console.local.api_client import call, listing, route
from vault.secretfiles import text_of

MAX_KEY_BYTES = 16 << 10
RESPONSE = click.Choice(["show", "ask", "deny"])


@click.group()
def scanner() -> None:
    """Have outside programs look at each command before it is approved or run."""


@scanner.command()
@click.argument("name")
@click.argument("command", nargs=-1)
@click.option("--on-findings", type=RESPONSE, help="At first ask.")
@click.option("--on-failure", type=RESPONSE, help="If it fails or has changed. At first deny.")
@click.option("--sha256", help="The hash that the program must have. A program that has changed needs it.")
@click.option("--manifest", type=click.Path(exists=True, dir_okay=False), help="Signed, with its .sig file beside it.")
def add(name: str, command: tuple[str, ...], manifest: str | None, **choices: str | None) -> None:
    """Add or change a scanner. COMMAND, after --, is its program and arguments; shellcheck needs none."""
    body: dict[str, object] = {**choices, "manifest": manifest and os.path.abspath(manifest)}
    if command:
        found = shutil.which(command[0])
        body |= {"program": os.path.abspath(found) if found else command[0], "args": command[1:] or None}
    added = call("PUT", route("/scanners/{}", name), body)
    say(f"{name} now looks at each command. {added['program']} is pinned as {added['sha256']}.")
    say(f"On findings: {added['on_findings']}. On failure: {added['on_failure']}.")


@scanner.command("list")
@json_option
def list_scanners(as_json: bool) -> None:
    """List the scanners, and say which have changed."""
    columns = {
        "name": itemgetter("name"),
        "program": itemgetter("program"),
        "findings": itemgetter("on_findings"),
        "failure": itemgetter("on_failure"),
        "state": lambda each: each["problem"] or ("signed" if each["signer"] else "pinned"),
    }
    table(listing("/scanners"), columns, as_json, "There is no scanner. Try `seatwarden scanner add shellcheck`.")


@scanner.command()
@click.argument("name")
def remove(name: str) -> None:
    """Remove a scanner."""
    call("DELETE", route("/scanners/{}", name))
    say(f"{name} is removed.")


@scanner.command()
@click.argument("keys", nargs=-1, type=click.File("rb"))
@click.option("--off", is_flag=True, help="Require no manifest.")
def signers(keys: tuple[BinaryIO, ...], off: bool) -> None:
    """Show or replace the SSH public keys, one of which must have signed each scanner's manifest."""
    if keys and off:
        raise click.UsageError("Give KEYS or --off, not both.")
    body = {"signers": [text_of(key.read(MAX_KEY_BYTES)) for key in keys]}
    trusted = (call("PUT", "/scanner-signers", body) if keys or off else call("GET", "/scanner-signers"))["signers"]
    say("\n".join(["A scanner needs a manifest signed by:", *trusted]) if trusted else "No manifest is required.")
    for each in listing("/scanners"):
        if each["problem"]:
            say(f"{each['name']}: {each['problem']}", fg="yellow")

"""The `seatwarden secret` commands. A value is read from a prompt, standard input or a file, never an argument."""

from operator import itemgetter
from typing import BinaryIO

import click

from console.cli import masterkeys
from console.cli.output import Item, ago, ask_hidden, hint, json_option, print_json, say, table
from console.local.api_client import call, listing, route
from vault import envfile, forges

host_option = click.option("--host", "hosts", multiple=True, metavar="HOST[:PORT]", help="It may be sent there.")
forge_option = click.option(
    "--forge", "forges", multiple=True, metavar="HOST[:PORT]", help="Git and gh may use it there, and at its API."
)
seat_option = click.option("--seat", "seats", multiple=True, metavar="NAME", help="Only these seats may use it.")
# Left to click, a value given as an argument would be repeated in the error.
NO_VALUE = {"allow_extra_args": True}


@click.group()
def secret() -> None:
    """Keep credentials that agents use and never see."""


@secret.command("set", context_settings=NO_VALUE)
@click.argument("name")
@host_option
@forge_option
@seat_option
def set_secret(name: str, **bindings: tuple[str, ...]) -> None:
    """Store a secret, typed at the prompt or piped in."""
    _store(name, _given(bindings))


@secret.command(context_settings=NO_VALUE)
@click.argument("name")
def rotate(name: str) -> None:
    """Give a secret a new value. The old one stays masked."""
    call("GET", route("/secrets/{}", name))
    _store(name, {})


@secret.command()
@click.argument("name")
@host_option
@forge_option
@seat_option
def rebind(name: str, **bindings: tuple[str, ...]) -> None:
    """Change a secret's hosts or seats. An option replaces its whole list; give it "" to empty it."""
    if not _given(bindings):
        raise click.UsageError("Give --host, --forge or --seat.")
    say(_reach(call("PATCH", route("/secrets/{}", name), _given(bindings))))


@secret.command("list")
@json_option
def list_secrets(as_json: bool) -> None:
    """List the secrets, with their last use."""
    columns = {
        "name": itemgetter("name"),
        "version": itemgetter("version"),
        "sent to": lambda item: ", ".join(item["hosts"]) or "nowhere",
        "seats": lambda item: ", ".join(item["seats"]) or "all",
        "changed": lambda item: ago(item["updated"]),
        "last used": lambda item: ago(item["last_used"]) if item["last_used"] else "never",
    }
    table(listing("/secrets"), columns, as_json, "No secrets yet. Store one: seatwarden secret set NAME --host HOST")


@secret.command()
@click.argument("name")
@click.option("--unmask", is_flag=True, help="Stop masking its values too, also if it was deleted earlier.")
def delete(name: str, unmask: bool) -> None:
    """Delete a secret. Its values stay masked."""
    call("DELETE", route("/secrets/{}", name), unmask=unmask)
    masking = "is no longer masked" if unmask else "stays masked, until you repeat this with --unmask"
    say(f"Deleted {name}. Its value {masking}. Revoke it where it was issued.")


@secret.command("import")
@click.argument("file", type=click.File("rb"))
@host_option
@seat_option
@click.option("--overwrite", is_flag=True, help="Replace secrets that are stored with another value.")
@json_option
def import_file(file: BinaryIO, overwrite: bool, as_json: bool, **bindings: tuple[str, ...]) -> None:
    """Store the secrets of a .env file. Its other settings are left out."""
    text = envfile.decoded(file.read(envfile.MAX_BYTES + 1))
    masterkeys.make_ready()
    report = call("POST", "/vault/import", {"text": text, "overwrite": overwrite} | _given(bindings))
    (print_json if as_json else _print_import)(report)
    if report["taken"]:
        if not any(bindings["hosts"]):
            hint(
                "New secrets are masked from now on, and sent nowhere until: seatwarden secret rebind NAME --host HOST"
            )
        _warn_about({item["name"] for item in report["taken"]})


@secret.command()
@json_option
def exposures(as_json: bool) -> None:
    """List audit events whose payload or action holds a value stored since."""
    columns = {"event": itemgetter("seq"), "holds": itemgetter("name")}
    table(listing("/vault/exposures"), columns, as_json, "No audit event holds a stored value.")


for command in (masterkeys.status, masterkeys.init, masterkeys.unlock, masterkeys.rotate_master):
    secret.add_command(command)


def _store(name: str, bindings: Item) -> None:
    if click.get_current_context().args or "=" in name:
        raise click.UsageError("An argument stays in the shell's history. Give the name alone, then type the value.")
    masterkeys.make_ready()
    stored = call("PUT", route("/secrets/{}", name), {"value": ask_hidden(f"Value of {name}")} | bindings)
    done = f"Stored {name}." if stored["version"] == 1 else f"Rotated {name} to version {stored['version']}."
    say(f"{done} {_reach(stored)}")
    _warn_about({name})


def _given(bindings: dict[str, tuple[str, ...]]) -> Item:
    of_forges = (host for forge in bindings.get("forges", ()) for host in forges.hosts_of(forge))
    lists = {"hosts": (*bindings["hosts"], *of_forges), "seats": bindings["seats"]}
    return {field: [entry for entry in entries if entry] for field, entries in lists.items() if entries}


def _reach(item: Item) -> str:
    name = item["name"]
    if not item["hosts"]:
        return f"{name} is sent nowhere until: seatwarden secret rebind {name} --host HOST"
    return f"{', '.join(item['seats']) or 'Every seat'} may send {{{{secret:{name}}}}} to {', '.join(item['hosts'])}."


def _print_import(report: Item) -> None:
    lines = {item["line"]: f"skipped {item['name']}: {item['reason']}" for item in report["skipped"]}
    lines |= {
        item["line"]: f"{'took' if item['version'] == 1 else 'replaced'} {item['name']}" for item in report["taken"]
    }
    lines |= dict.fromkeys(report["unparsable"], "cannot be parsed")
    for number, outcome in sorted(lines.items()):
        say(f"line {number}: {outcome}")
    say(f"Took {len(report['taken'])}, skipped {len(report['skipped'])}, could not parse {len(report['unparsable'])}.")


def _warn_about(names: set[str]) -> None:
    for name in sorted(names.intersection(call("GET", "/vault")["unredacted"])):
        say(
            f"{name} is too short to be masked. An agent will see it in any reply that repeats it.",
            err=True,
            fg="yellow",
        )
    if held := [str(item["seq"]) for item in listing("/vault/exposures") if item["name"] in names]:
        say(
            "The audit or an action holds a value from before it was stored. It is masked wherever it is shown. "
            f"To remove it from the disk too: seatwarden audit erase {' '.join(held)}",
            err=True,
            fg="yellow",
        )

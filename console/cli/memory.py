"""The `seatwarden memory` commands, which turn a seat's memory on and off, and search, add, edit and erase notes."""

from operator import itemgetter

import click

from console.cli.output import ago, json_option, say, table
from console.local.api_client import call, route

seat_argument = click.argument("seat")
# A note that is copied from a list begins with a dash.
TAKES_TEXT = {"ignore_unknown_options": True, "help_option_names": ["--help"]}


@click.group()
def memory() -> None:
    """Keep notes across a seat's runs."""


@memory.command()
@seat_argument
def on(seat: str) -> None:
    """Let the seat's agent propose and search notes."""
    call("PATCH", route("/seats/{}", seat), {"memory": True})
    say("Memory is on. You are asked about each note.")


@memory.command()
@seat_argument
def off(seat: str) -> None:
    """Keep the notes from the seat's agent, without erasing them."""
    call("PATCH", route("/seats/{}", seat), {"memory": False})
    say("Memory is off. The notes are kept until you erase them.")


@memory.command("list")
@seat_argument
@click.argument("words", nargs=-1)
@json_option
def list_notes(seat: str, words: tuple[str, ...], as_json: bool) -> None:
    """List a seat's notes, or those with any of the WORDS."""
    columns = {
        "id": itemgetter("id"),
        "changed": lambda each: ago(each["updated"]),
        "tainted by": itemgetter("taint"),
        "note": lambda each: " ".join(each["text"].split()),
    }
    table(call("GET", route("/seats/{}/memory", seat), q=" ".join(words))["items"], columns, as_json, "No notes.")


@memory.command(context_settings=TAKES_TEXT)
@seat_argument
@click.argument("text")
def add(seat: str, text: str) -> None:
    """Write a note yourself, and print its id."""
    say(call("POST", route("/seats/{}/memory", seat), {"text": text})["id"])


@memory.command(context_settings=TAKES_TEXT)
@click.argument("id")
@click.argument("text")
def edit(id: str, text: str) -> None:
    """Replace a note's text, which also clears its taint."""
    call("PATCH", route("/memory/{}", id), {"text": text})
    say("Saved.")


@memory.command()
@click.argument("id")
def erase(id: str) -> None:
    """Erase a note for good, with its copies in actions and transcripts."""
    call("DELETE", route("/memory/{}", id))
    say("Erased.")

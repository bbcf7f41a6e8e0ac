"""The `seatwarden audit` commands, which search, verify and export the audit, and manage erasure and retention."""

import os
import re
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from agents.errors import Problem
from console.cli.local_time import clock, zone_name
from console.cli.output import Item, facts, has_terminal, hint, json_option, limit_option, say, table
from console.local.api_client import call, download, listing

if TYPE_CHECKING:
    from audit.selections import Selection
    from audit.walk import Verified

# The exit status of a chain that holds only from an acknowledged break on.
HOLDS_SINCE_A_BREAK = 3
BAR_WIDTH = 40

# A term may begin with a minus, so these commands have no short options: `-push` would be read as holding `-h`.
_TAKES_A_SEARCH = {"ignore_unknown_options": True, "help_option_names": ["--help"]}
# The shell has taken the quotes off `path:"my notes.txt"`.
_PATH_WITH_SPACES = re.compile(r'^(-?(?:path|file):)([^":]* [^":]*)$')


def _require_no_option(context: click.Context, parameter: click.Parameter, words: tuple[str, ...]) -> tuple[str, ...]:
    """As a term, a mistyped option would quietly give other events than were meant."""
    if mistyped := [word for word in words if re.fullmatch(r"--[a-z].*|-[a-zA-Z]", word)]:
        raise click.UsageError(f"There is no option {mistyped[0]}. To search for it, put it in double quotes.")
    return words


_search_argument = click.argument("words", nargs=-1, callback=_require_no_option)


@click.group()
def audit() -> None:
    """Search, verify and export the record."""


@audit.command(context_settings=_TAKES_A_SEARCH)
@_search_argument
@click.option("--limit", default=30, type=click.IntRange(1), show_default=True, help="At most.")
@json_option
def search(words: tuple[str, ...], limit: int, as_json: bool) -> None:
    """Search the events, newest first. Times are in this machine's zone.

    \b
    seatwarden audit search seat:builder verdict:deny since:2h '"git push"' -origin
    seatwarden audit search since:yesterday 14:00 until:15:00
    """
    columns = {
        "seq": itemgetter("seq"),
        "when": lambda event: clock(event["time"]),
        **{name: itemgetter(name) for name in ("event", "seat", "action")},
        "what": _what,
    }
    asked = _explained(words)
    table(islice(listing("/audit", **asked), limit), columns, as_json, "No event matches.")


@audit.command()
@click.argument("path")
@limit_option
@json_option
def history(path: str, limit: int, as_json: bool) -> None:
    """Show who changed a file or folder, and who approved.

    A bare PATH is that name in any workspace. One that begins with / or ./ is that very file.
    """
    columns = {
        "when": lambda change: clock(change["time"]),
        **{name: itemgetter(name) for name in ("seat", "effect", "decision", "action")},
        "what": lambda change: "(ALTERED) " * change["altered"] + change["summary"],
    }
    place = os.path.realpath(path) if path.startswith(("/", "./", "../")) else path
    changes = list(islice(listing("/audit/history", path=place), limit))
    if not changes and not os.path.isabs(place):
        # In a subfolder, the shell completes a path from there and not from the workspace's root.
        changes = list(islice(listing("/audit/history", path=os.path.realpath(path)), limit))
    if len({change["workspace"] for change in changes}) > 1:
        columns["workspace"] = itemgetter("workspace")
    _explained(())
    table(changes, columns, as_json, "No change to this path is on record.")


@audit.command(context_settings=_TAKES_A_SEARCH)
@_search_argument
@json_option
def histogram(words: tuple[str, ...], as_json: bool) -> None:
    """Show when a search's matches happened."""
    bars = list(listing("/audit/histogram", **_explained(words)))
    most = max((bar["count"] for bar in bars), default=0) or 1
    columns = {
        "since": lambda bar: clock(bar["since"]),
        "events": lambda bar: f"{'' if bar['exact'] else '~'}{bar['count']}",
        "": lambda bar: "█" * -(-bar["count"] * BAR_WIDTH // most) or " ",
    }
    table(bars, columns, as_json, "There are no events in that time.")


@audit.command(context_settings=_TAKES_A_SEARCH)
@_search_argument
@click.option("--format", "form", type=click.Choice(["jsonl", "csv"]), default="jsonl", show_default=True)
@click.option("--output", type=click.File("wb"), default="-", help="A file, in place of standard output.")
def export(words: tuple[str, ...], form: str, output: BinaryIO) -> None:
    """Print the events, oldest first. JSON Lines can be verified anywhere."""
    import shutil
    from http.client import HTTPException

    reply = download("/audit/export", format=form, **_explained(words))
    try:
        if output.isatty():
            for line in reply:
                say(line.decode("utf-8-sig").rstrip("\r\n"))
        else:
            shutil.copyfileobj(reply, output)
    except HTTPException:
        raise Problem("cut_off", "The console stopped before the export was complete. Export again.") from None
    if form == "jsonl" and not call("GET", "/audit/chain")["ok"]:
        hint("The chain is broken, so this export is not signed. `seatwarden audit verify` says where.")


@audit.command()
@click.argument("file", required=False, type=click.Path(path_type=Path))
@click.option("--public-key", help="The key that signed FILE, as `audit key` printed it.")
def verify(file: Path | None, public_key: str | None) -> None:
    """Check the chain in the database or a file. The console need not be running.

    The exit status is 0 if it holds, 1 if it is broken, and 3 if it holds only since a break that was acknowledged.
    """
    if (file is None) != (public_key is None):
        raise click.UsageError("FILE and --public-key go together; `seatwarden audit key` prints the key.")
    if file and public_key is not None:
        from audit.exportfile import verify_file

        return _report(verify_file(file, public_key))
    _open_database()
    from audit.verify import verify as verify_database

    return _report(verify_database())


@audit.command()
def key() -> None:
    """Print the public key that verifies exports. Keep a copy on another machine."""
    _open_database()
    from audit.keys import public_key

    say(public_key())


@audit.command()
@json_option
def status(as_json: bool) -> None:
    """Say what the continual checks of the chain have found."""
    facts(call("GET", "/audit/chain"), as_json)


@audit.command()
@click.option("--note", required=True, help="What you know of the cause. It becomes part of the record.")
def acknowledge(note: str) -> None:
    """Resume signing after a break that cannot be repaired. `verify` goes on reporting it."""
    resumed = call("POST", "/audit/acknowledge", {"note": note})["resumed"]
    say(f"The chain is signed again from event {resumed}. Earlier events stay, and are no longer vouched for.")


@audit.command()
@click.argument("seqs", metavar="SEQ...", nargs=-1, required=True, type=click.IntRange(1))
@click.option("--yes", is_flag=True, help="Do not ask first.")
def erase(seqs: tuple[int, ...], yes: bool) -> None:
    """Erase the payloads of events, for a secret that slipped in. Their actions lose their details and undo."""
    if not yes and has_terminal():
        click.confirm("An erased payload cannot be brought back. Erase?", abort=True, err=True)
    for seq in seqs:
        call("DELETE", f"/audit/events/{seq}/payload")
        say(f"The payload of event {seq} is erased.")
    hint("Search again, since other events may hold the same text. Earlier exports do, so rotate the secret too.")


@audit.command()
@click.argument("days", required=False, type=click.IntRange(1))
@click.option("--off", is_flag=True, help="Keep every event in the database.")
def retention(days: int | None, off: bool) -> None:
    """Show or set how long events stay. Older ones move to signed archives."""
    if days and off:
        raise click.UsageError("Give DAYS or --off, not both.")
    kept = (call("PUT", "/audit/retention", {"days": days}) if days or off else call("GET", "/audit/retention"))["days"]
    say(f"Events move to signed archives after {kept} days." if kept else "Every event stays in the database.")


def _explained(words: tuple[str, ...]) -> dict[str, str]:
    """The search as the console takes it. This also tells the person how it was understood."""
    asked = {"q": " ".join(_PATH_WITH_SPACES.sub(r'\1"\2"', word) for word in words), "tz": zone_name()}
    explanation = call("GET", "/audit/explain", **asked)
    for sentence in filter(None, (explanation["period"], *explanation["notes"])):
        hint(sentence)
    return asked


def _what(event: Item) -> str:
    summary = "(erased)" if event["payload"] is None else event["payload"].get("summary", "")
    return f"(ALTERED) {summary}" if event["altered"] else str(summary)


def _open_database() -> None:
    """Opening one that is not there would create it, and an empty chain would pass."""
    from console import boot

    boot.setup()
    from django.db import DatabaseError

    from console.storage import checks

    path = checks.place()
    if not checks.exists():
        raise Problem("no_database", f"There is no database at {path}. Set SEATWARDEN_HOME, or run `seatwarden up`.")
    checks.check()
    from audit.models import Event, Upkeep

    try:
        Upkeep.objects.get()
        Event.objects.exists()
    except (DatabaseError, Upkeep.DoesNotExist) as error:
        raise Problem("unreadable", f"The audit in {path} cannot be read ({error}). Restore a backup.") from None


def _report(verified: "Verified | Selection") -> None:
    from audit.selections import Selection

    if isinstance(verified, Selection):
        say(
            f"This is a filtered export, and it is as it was signed. Events in it: {verified.count}. "
            "Only an export with no search shows that none is missing."
        )
        return
    extent = f"events {verified.first} to {verified.last}, signed up to {verified.signed}"
    erased = f" Payloads erased on record: {len(verified.erased)}." if verified.erased else ""
    if verified.resumed:
        say(
            f"The chain was broken, which event {verified.resumed} acknowledges, and nothing before that is vouched "
            f"for. Since then it holds: {extent}.{erased}",
            err=True,
        )
        raise click.exceptions.Exit(HOLDS_SINCE_A_BREAK)
    say(f"The chain holds: {extent}.{erased}" if verified.count else "The chain holds, and has no events yet.")

"""The `seatwarden computer` commands, which set up, watch and take over a seat's browser and desktop."""

import os
from itertools import islice
from operator import itemgetter
from typing import BinaryIO

import click

from agents.wording import counted
from console.cli.output import ago, ask_hidden, facts, hint, json_option, limit_option, say, table
from console.local.api_client import call, download, listing, route

run_argument = click.argument("run")
file_argument = click.argument("file", type=click.File("wb", lazy=True))


@click.group()
def computer() -> None:
    """Set up, watch and take over a seat's browser and desktop."""


@computer.command()
@click.argument("seat")
@click.option("--keep-logins/--forget-logins", default=None, help="Keep its cookies in the vault between runs.")
@click.option("--app", "apps", multiple=True, help="A program for its desktop. Those given replace the list.")
@click.option("--no-desktop", is_flag=True, help="Empty the list of apps.")
@json_option
def options(seat: str, keep_logins: bool | None, apps: tuple[str, ...], no_desktop: bool, as_json: bool) -> None:
    """Show or change a seat's options."""
    if apps and no_desktop:
        raise click.UsageError("Give --app or --no-desktop, not both.")
    path, changes = route("/seats/{}/computer", seat), {"keep_logins": keep_logins, "apps": apps or None}
    changes["apps"] = () if no_desktop else changes["apps"]
    unchanged = all(value is None for value in changes.values())
    facts(call("GET", path) if unchanged else call("PATCH", path, changes), as_json)


@computer.command()
@click.argument("seat")
@json_option
def logins(seat: str, as_json: bool) -> None:
    """List the sites whose cookies a seat keeps."""
    columns = {"site": itemgetter("site"), "cookies": itemgetter("cookies")}
    table(listing(route("/seats/{}/logins", seat)), columns, as_json, "The seat keeps no logins.")


@computer.command("copy-logins")
@click.argument("seat")
@click.argument("sites", nargs=-1, required=True)
@click.option("--profile", type=click.Path(file_okay=False), help="The profile's folder, if you have several.")
def copy_logins(seat: str, sites: tuple[str, ...], profile: str | None) -> None:
    """Copy the cookies of these sites from your Chrome or Chromium. The agent can then act as you there."""
    body = {"sites": sites, "profile": os.path.abspath(os.path.expanduser(profile)) if profile else ""}
    result = call("POST", route("/seats/{}/logins", seat), body)
    for each in result["copied"]:
        say(f"Copied {counted(each['cookies'], 'cookie')} of {each['site']}.")
    if result["related"]:
        hint(f"Not copied: {', '.join(result['related'])}. Name one too if the seat is not signed in.")


@computer.command("forget-login")
@click.argument("seat")
@click.argument("site")
def forget_login(seat: str, site: str) -> None:
    """Delete a seat's cookies of one site, and close its browsers."""
    call("DELETE", route("/seats/{}/logins/{}", seat, site))
    say("Forgotten.")


@computer.command()
@run_argument
@json_option
def status(run: str, as_json: bool) -> None:
    """Show whether a run's screen is open, who has it, and what help is wanted."""
    facts(call("GET", route("/runs/{}/screen", run)), as_json)


@computer.command()
@run_argument
@file_argument
def look(run: str, file: BinaryIO) -> None:
    """Save a run's screen as it is now, as a JPEG."""
    file.write(download(route("/runs/{}/screen/frame", run)).read())


@computer.command()
@run_argument
@limit_option
@json_option
def shots(run: str, limit: int, as_json: bool) -> None:
    """List a run's screenshots, newest first."""
    columns = {
        "action": itemgetter("action"),
        "taken": lambda each: ago(each["created"]),
        "after": itemgetter("summary"),
    }
    table(islice(listing(route("/runs/{}/screenshots", run)), limit), columns, as_json, "The run has no screenshots.")


@computer.command()
@click.argument("action")
@file_argument
@click.option("--element", is_flag=True, help="For a pending action: its page, with the element outlined.")
def shot(action: str, file: BinaryIO, element: bool) -> None:
    """Check an action's screenshot against the audit, and save it as a JPEG."""
    path = "/approvals/{}/element" if element else "/actions/{}/screenshot"
    file.write(download(route(path, action)).read())


@computer.command()
@run_argument
def take(run: str) -> None:
    """Take over a run's screen."""
    call("POST", route("/runs/{}/screen/take", run))
    say(f"You have control. Hand it back with `seatwarden computer release {run}`.")


@computer.command()
@run_argument
def release(run: str) -> None:
    """Hand the screen back, which also answers a call for help."""
    call("POST", route("/runs/{}/screen/release", run))
    say("The agent has the screen again.")


@computer.command("click")
@run_argument
@click.argument("x", type=int)
@click.argument("y", type=int)
def click_at(run: str, x: int, y: int) -> None:
    """Click a point of a screen that you have taken over."""
    _operate(run, kind="click", x=x, y=y)


@computer.command()
@run_argument
@click.option("--pixels", default=600, show_default=True, help="How far down; negative for up.")
def scroll(run: str, pixels: int) -> None:
    """Scroll it."""
    _operate(run, kind="scroll", pixels=pixels)


@computer.command("type")
@run_argument
def type_text(run: str) -> None:
    """Type into it. The text is asked for unseen, or read from standard input."""
    _operate(run, kind="type", text=ask_hidden("Text"))


@computer.command()
@run_argument
@click.argument("key")
def press(run: str, key: str) -> None:
    """Press a key in it, such as Enter or Control+a."""
    _operate(run, kind="press", key=key)


@computer.command()
@run_argument
@click.argument("dialog")
@click.argument("answer", type=click.Choice(["ok", "cancel"]))
@click.option(
    "--text", "with_text", is_flag=True, help="For a prompt: ask for the text unseen, or read standard input."
)
def answer(run: str, dialog: str, answer: str, with_text: bool) -> None:
    """Answer a page's dialog. `computer status` shows it, with its id."""
    body = {"id": dialog, "accept": answer == "ok", "text": ask_hidden("Text") if with_text else None}
    call("POST", route("/runs/{}/screen/dialog", run), body)


def _operate(run: str, **gesture: object) -> None:
    call("POST", route("/runs/{}/screen/gestures", run), gesture)

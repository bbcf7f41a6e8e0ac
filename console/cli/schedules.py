"""The `seatwarden schedule` commands, which add, list, change, pause, resume and remove scheduled tasks."""

from operator import itemgetter

import click

from console.cli.local_time import clock, zone_name
from console.cli.output import ago, hint, json_option, say, table
from console.cli.runs import model_option
from console.local.api_client import call, listing, route


@click.group()
def schedule() -> None:
    """Run a task at set times."""


@schedule.command()
@click.argument("seat")
@click.argument("cron")
@click.argument("task")
@click.option("--timezone", "-z", help="Such as Europe/Paris. By default, this machine's.")
@model_option
def add(timezone: str | None, **body: str) -> None:
    """Run TASK on SEAT at the times of CRON, such as '0 9 * * 1-5', and print the schedule's id."""
    added = call("POST", "/schedules", body | {"timezone": timezone or _own_zone()})
    say(added["id"])
    hint(f"Its times are in {added['timezone']}. Its first run is {_when(added['due'])}.")


@schedule.command("list")
@json_option
def list_schedules(as_json: bool) -> None:
    """List the schedules."""
    columns = {
        **{name: itemgetter(name) for name in ("id", "seat", "cron", "timezone")},
        "next": lambda each: ago(each["due"]) if each["due"] else "paused",
        "task": lambda each: each["task"][:60],
        "skipped": itemgetter("skipped"),
    }
    table(listing("/schedules"), columns, as_json, "No schedules. Add one with `schedule add`.")


@schedule.command()
@click.argument("id")
@click.option("--cron", help="Such as '0 9 * * 1-5'.")
@click.option("--task", metavar="TEXT")
@click.option("--timezone", "-z", help="Such as Europe/Paris.")
@click.option("--model", "-m", metavar="PROVIDER/MODEL", help="'' stands for the seat's.")
def change(id: str, **body: str | None) -> None:
    """Change what is given, and leave the rest."""
    due = call("PATCH", route("/schedules/{}", id), body)["due"]
    say(f"Its next run is {_when(due)}." if due else "It stays paused.")


@schedule.command()
@click.argument("id")
def pause(id: str) -> None:
    """Start no runs until it is resumed."""
    call("PATCH", route("/schedules/{}", id), {"paused": True})
    say("The schedule is paused.")


@schedule.command()
@click.argument("id")
def resume(id: str) -> None:
    """Go on from its next time."""
    say(f"Its next run is {_when(call('PATCH', route('/schedules/{}', id), {'paused': False})['due'])}.")


@schedule.command()
@click.argument("id")
def remove(id: str) -> None:
    """Remove a schedule. A run that it has started goes on."""
    call("DELETE", route("/schedules/{}", id))
    say("Removed.")


def _own_zone() -> str:
    name = zone_name()
    if name.startswith(("+", "-")):
        # An offset says nothing of daylight saving.
        raise click.UsageError("This machine's time zone has no name. Give one, as in --timezone Europe/Paris.")
    return name


def _when(moment: str) -> str:
    return f"{ago(moment)}, at {clock(moment)}"

"""The `seatwarden draft` command group, and the commands that list drafts and manage their lives."""

from operator import itemgetter
from pathlib import Path

import click

from console.cli.output import ago, json_option, table
from console.local.api_client import listing

id_argument = click.argument("id", required=False)


@click.group()
def draft() -> None:
    """Review and land what agents did in their private copies of a workspace."""


def chosen(id: str | None, status: str = "open") -> str:
    """The id that was given, or else that of the current folder's only draft with this status."""
    if id:
        return id
    here = Path.cwd().resolve()
    found = [each["id"] for each in listing("/drafts", status=status) if here.is_relative_to(each["workspace"])]
    if len(found) != 1:
        count = f"{len(found)} {status} drafts" if found else f"no {status} draft"
        raise click.ClickException(f"This folder has {count}. Give an id from `seatwarden draft list`.")
    return str(found[0])


@draft.command("list")
@json_option
def list_drafts(as_json: bool) -> None:
    """List the drafts, newest first."""
    columns = {
        **{name: itemgetter(name) for name in ("id", "seat")},
        "run": itemgetter("run_name"),
        "status": lambda each: "submitted" if each["submitted"] and each["status"] == "open" else each["status"],
        "size": lambda each: f"{each['size'] / 1e6:,.1f} MB",
        "made": lambda each: ago(each["created"]),
        "title": lambda each: each["title"][:60],
    }
    table(listing("/drafts"), columns, as_json, "No drafts. A seat with the preset `draft` makes one for each run.")

"""The `seatwarden draft` command group, and the commands that list drafts and manage their lives."""

from itertools import islice
from operator import itemgetter
from pathlib import Path

import click

from console.cli.output import Item, ago, facts, hint, json_option, say, table
from console.local.api_client import call, listing, route

id_argument = click.argument("id", required=False)


@click.group()
def draft() -> None:
    """Review and land what agents did in their private copies of a workspace."""


def chosen(id: str | None, status: str = "open", to_review: bool = False) -> str:
    """The id that was given, or else that of the current folder's only draft with this status.

    `to_review` passes over drafts that have nothing to land, such as that of a launch that only answered a question.
    """
    if id:
        return id
    here = Path.cwd().resolve()
    found = [each["id"] for each in listing("/drafts", status=status) if here.is_relative_to(each["workspace"])]
    if to_review and len(found) > 1:
        with_work = list(islice((each for each in found if has_work(call("GET", route("/drafts/{}", each)))), 2))
        if not with_work:
            raise click.ClickException(
                f"None of this folder's {len(found)} open drafts has anything to land. See `seatwarden draft list`."
            )
        found = with_work if len(with_work) == 1 else found
    if len(found) != 1:
        count = f"{len(found)} {status} drafts" if found else f"no {status} draft"
        raise click.ClickException(f"This folder has {count}. Give an id from `seatwarden draft list`.")
    return str(found[0])


def has_work(review: Item) -> bool:
    return bool(review["files"] or review["commits"])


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


@draft.command()
@id_argument
def discard(id: str | None) -> None:
    """Stop a draft's processes and set it aside, with what its agent memorised. It can be restored for a week."""
    found = call("POST", route("/drafts/{}/discard", chosen(id)))
    say(f"Discarded. For a week, `seatwarden draft restore {found['id']}` brings it back.")


@draft.command()
@id_argument
def restore(id: str | None) -> None:
    """Bring back a discarded draft, with its files."""
    say(f"The draft {call('POST', route('/drafts/{}/restore', chosen(id, 'discarded')))['id']} is open again.")


@draft.command()
@id_argument
@click.option("--port", "-p", type=click.IntRange(1, 65535), help="By default, each on which a server listens.")
def preview(id: str | None, port: int | None) -> None:
    """Print an address at which your browser reaches a server in the draft."""
    id = chosen(id)
    ports = [port] if port else call("GET", route("/drafts/{}/activity", id))["ports"]
    if not ports:
        raise click.ClickException("No server listens in the draft. Have one started, or name a port with --port.")
    for each in ports:
        opened = call("POST", route("/drafts/{}/previews", id), {"port": each})
        say(opened["url"] if len(ports) == 1 else f"{opened['url']}  port {each}")
    hint(opened["warning"])


@draft.command()
@id_argument
def shell(id: str | None) -> None:
    """Open a shell in the draft's sandbox, beside the agent's own processes."""
    from console.cli import terminal

    raise SystemExit(terminal.attach(route("/drafts/{}/shell", chosen(id))))


@draft.command("options")
@click.argument("seat")
@click.option("--memory", "memory_mib", type=int, metavar="MIB", help="For all of a draft's processes together.")
@click.option("--disk", "disk_mib", type=int, metavar="MIB", help="For its files, with its home folder and /tmp.")
@click.option("--processes", type=int, metavar="N", help="How many may run at once.")
@click.option(
    "--let-in", multiple=True, metavar="NAME", help='An env setting that new drafts get as it is. "" for none.'
)
@json_option
def change_options(seat: str, let_in: tuple[str, ...], as_json: bool, **limits: int | None) -> None:
    """Show or change the limits of SEAT's drafts, and the env values that they get."""
    body: dict[str, object] = {name: value for name, value in limits.items() if value is not None}
    if let_in:
        body["let_in"] = list(filter(None, let_in))
    path = route("/seats/{}/draft-options", seat)
    facts(call("PATCH", path, body) if body else call("GET", path), as_json)

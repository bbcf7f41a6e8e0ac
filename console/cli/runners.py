"""The `seatwarden runner` commands. `serve` runs on the remote machine, and the others on the console's."""

import os
from collections.abc import Callable
from operator import itemgetter

import click

from console.cli.output import Item, facts, hint, json_option, print_json, say, table
from console.cli.workers import drain_option
from console.local import data_folder
from console.local.api_client import call, listing, route
from console.local.escape import one_line


@click.group()
def runner() -> None:
    """Execute a seat's file and shell actions on another machine."""


@runner.command()
@click.option("--root", required=True, metavar="DIR", help="The folder that pinned seats work in.")
@click.option("--allow-write", is_flag=True, help="Let files be changed, by file tools or by commands.")
@click.option("--allow-shell", is_flag=True, help="Let commands run, in the sandbox.")
@click.option("--allow-network", is_flag=True, help="Let commands reach the hosts that they name.")
@click.option("--toolchain", "toolchains", multiple=True, metavar="DIR", help="Commands may read it.")
@click.option(
    "--host", default=data_folder.LOOPBACK, show_default=True, help="The address to listen on; 0.0.0.0 is all."
)
@click.option("--port", type=click.IntRange(0, 65535), help="The default is 8732.")
@click.option("--pair", is_flag=True, help="Print a code even if it is paired. Using it ends the earlier pairing.")
@drain_option
def serve(
    root: str,
    allow_write: bool,
    allow_shell: bool,
    allow_network: bool,
    toolchains: tuple[str, ...],
    host: str,
    port: int | None,
    pair: bool,
    drain: int,
) -> None:
    """Offer a folder on this machine to a console. With no flags it can only be read."""
    from agents.runner import server
    from agents.runner.messages import DEFAULT_PORT, RunnerOptions

    offer = RunnerOptions(root=_full(root), write=allow_write, shell=allow_shell, network=allow_network)
    if host == data_folder.LOOPBACK:
        hint("Only this machine can connect. Add --host 0.0.0.0, or one of its addresses, for a console elsewhere.")
    address = (host, DEFAULT_PORT if port is None else port)
    server.serve(offer, list(map(_full, toolchains)), address, data_folder.create(), pair, drain, say)


@runner.command()
@click.argument("name")
@click.argument("address", metavar="HOST[:PORT]")
@click.argument("code")
@json_option
def pair(name: str, address: str, code: str, as_json: bool) -> None:
    """Pair with a runner, by the code that it printed."""
    paired = call("POST", "/runners", {"name": name, "address": address, "code": code})
    if as_json:
        return print_json(paired)
    say(f"Paired with {name}.")
    return hint(f"Pin a seat to it: seatwarden seat create SEAT --runner {name}")


@runner.command("list")
@json_option
def list_runners(as_json: bool) -> None:
    """List the runners."""
    columns: dict[str, Callable[[Item], object]] = {
        "name": itemgetter("name"),
        "status": _status,
        "address": itemgetter("address"),
        "root": lambda runner: (runner["offer"] or {}).get("root"),
        "allows": lambda runner: ", ".join(flag for flag, on in (runner["offer"] or {}).items() if on is True),
        "seats": lambda runner: ", ".join(runner["seats"]),
    }
    table(listing("/runners"), columns, as_json, "No runners yet. On another machine: seatwarden runner serve --help")


@runner.command()
@click.argument("name")
@json_option
def check(name: str, as_json: bool) -> None:
    """Visit a runner now, and show what is found."""
    facts(call("POST", route("/runners/{}/check", name)), as_json)


@runner.command()
@click.argument("name")
@click.argument("address", metavar="HOST[:PORT]")
@json_option
def move(name: str, address: str, as_json: bool) -> None:
    """Look for a runner at another address. Its certificate stays pinned."""
    facts(call("PATCH", route("/runners/{}", name), {"address": address}), as_json)


@runner.command()
@click.argument("name")
def revoke(name: str) -> None:
    """End a pairing. The runner's seats are denied file and shell actions from then on."""
    revoked = call("POST", route("/runners/{}/revoke", name))
    if revoked["acknowledged"]:
        say(f"Revoked {name}, and it has acknowledged that.")
    else:
        say(f"Revoked {name}. It gets no more orders, and is told as soon as that is possible.")
        hint(one_line(revoked["trouble"]))


@runner.command()
@click.argument("name")
def remove(name: str) -> None:
    """Forget a revoked runner. What was changed there can no longer be undone."""
    call("DELETE", route("/runners/{}", name))
    say(f"Removed {name}.")
    hint("Its receipts and undo copies stay on its machine, in runner/ in its data folder.")


def _full(folder: str) -> str:
    return os.path.abspath(os.path.expanduser(folder))


def _status(runner: Item) -> str:
    unheard = ", not yet acknowledged" if runner["revoked"] and not runner["acknowledged"] else ""
    return f"{runner['status']}{unheard}{', receipts in doubt' if runner['broken'] else ''}"

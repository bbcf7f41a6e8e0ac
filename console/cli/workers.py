"""The `seatwarden worker` command, which runs a worker process, and `seatwarden workers`, which lists them."""

from operator import itemgetter

import click

from agents.queue.lanes import THREADS_PER_LANE, WORKER_LANES
from console import boot
from console.cli.output import ago, ask_hidden, hint, json_option, print_json, say, table
from console.local import api_client, data_folder

drain_option = click.option(
    "--drain",
    default=120,
    type=click.IntRange(0),
    show_default=True,
    help="After SIGTERM, the seconds that running actions get to end by themselves.",
)


@click.command()
@click.option(
    "--lane", "lanes", multiple=True, type=click.Choice(WORKER_LANES), help="Serve only this. May be repeated."
)
@click.option(
    "--threads", default=THREADS_PER_LANE, type=click.IntRange(1, 256), show_default=True, help="In each lane."
)
@drain_option
def worker(lanes: tuple[str, ...], threads: int, drain: int) -> None:
    """Execute actions for a console that uses Redis.

    Give it the console's environment, user and data folder.
    """
    boot.setup()
    from console.workers import standalone

    lanes = tuple(lane for lane in WORKER_LANES if lane in lanes or not lanes)
    standalone.wait_for_console(
        lambda: hint(f"Waiting for `seatwarden up` to start on {data_folder.folder()} with these URLs.")
    )
    standalone.open_vault(lambda: ask_hidden("Passphrase"))
    standalone.Worker(lanes, threads).run(drain, lambda name: say(f"Worker {name} is ready for: {', '.join(lanes)}"))


@click.command()
@json_option
def workers(as_json: bool) -> None:
    """List the workers, and what waits in each lane."""
    found = api_client.call("GET", "/workers")
    if as_json:
        return print_json(found)
    if found["broker_problem"]:
        say(found["broker_problem"], err=True, fg="yellow")
    columns = {"worker": itemgetter("name"), "pid": itemgetter("pid"), "started": lambda each: ago(each["started"])}
    columns |= {"running": lambda each: str(each["running"]), "lanes": lambda each: ", ".join(each["lanes"])}
    nobody = "The console does all the work itself." if found["broker"] == "embedded" else "No worker is running."
    table(found["workers"], columns, False, nobody)
    say("")
    columns = {
        "lane": itemgetter("lane"),
        "queued": lambda each: str(each["queued"]),
        "running": lambda each: str(each["running"]),
        "workers": lambda each: "console" if each["workers"] is None else str(each["workers"]),
    }
    return table(found["queues"], columns, False, "")

"""The `seatwarden run` commands, which start, show, control and undo runs, and report their spending."""

from itertools import islice
from operator import itemgetter

import click

from console.cli import transcript
from console.cli.output import Item, ago, facts, hint, json_option, limit_option, print_json, say, table
from console.local.api_client import call, listing, route

follow_option = click.option("--follow", "-f", is_flag=True, help="Print the transcript until the run ends.")
model_option = click.option("--model", "-m", metavar="PROVIDER/MODEL", help="By default, the seat's.")


class Limit(click.ParamType[tuple[str, str]]):
    name = "measure=amount"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> tuple[str, str]:
        measure, equals, amount = value.partition("=")
        if not equals:
            self.fail(
                "write it as in cost=2.50. The measures are turns, seconds, tokens, cost and actions.", param, ctx
            )
        return measure, amount


@click.group()
def run() -> None:
    """Give a seat a task, and steer, end or undo runs."""


@run.command()
@click.argument("seat")
@click.argument("task")
@model_option
@click.option("--budget", "-b", type=Limit(), multiple=True, help="Of turns, seconds, tokens, cost or actions.")
@click.option("--read-only", is_flag=True, help="It may change and send nothing.")
@follow_option
@json_option
def start(
    seat: str, task: str, model: str, budget: list[tuple[str, str]], read_only: bool, follow: bool, as_json: bool
) -> None:
    """Have a model do TASK on SEAT, and print the run's id."""
    body = {"seat": seat, "task": task, "model": model, "budget": dict(budget), "read_only": read_only}
    started = call("POST", "/runs", body)
    if as_json:
        print_json(started)
    else:
        say(started["id"])
    if follow:
        transcript.follow(started["id"])
    else:
        hint(f"Watch it with: seatwarden run show --follow {started['id']}")


@run.command("list")
@click.option("--seat", help="Only this seat's.")
@limit_option
@json_option
def list_runs(seat: str | None, limit: int, as_json: bool) -> None:
    """List runs, newest first."""
    columns = {
        **{name: itemgetter(name) for name in ("id", "seat")},
        "status": lambda each: each["status"] or ("ended" if each["ended"] else "open"),
        "task or name": _title,
        "started": lambda each: ago(each["started"]),
        "tainted by": itemgetter("taint"),
    }
    table(islice(listing("/runs", seat=seat), limit), columns, as_json, "No runs yet. Start one with `run start`.")


@run.command()
@click.argument("id")
@follow_option
@json_option
def show(id: str, follow: bool, as_json: bool) -> None:
    """Show a run, with its children and its transcript."""
    if follow:
        return transcript.follow(id)
    found = call("GET", route("/runs/{}", id))
    if as_json or not found["status"]:
        return facts(found, as_json)
    shown = ("seat", "status", "reason", "model", "parent", "taint")
    facts({name: found[name] for name in shown} | {"spent": transcript.spent(found["spent"])}, as_json)
    for child in islice(listing(route("/runs/{}/crew", id)), 1, None):
        facts({"child": f"{child['id']} on {child['seat']}, {child['status']}: {_title(child)}"}, as_json)
    return transcript.Transcript(id).catch_up()


@run.command()
@click.argument("id")
@click.argument("text")
@follow_option
def message(id: str, text: str, follow: bool) -> None:
    """Add a message, which the model reads before its next turn. A finished run goes on."""
    call("POST", route("/runs/{}/messages", id), {"text": text})
    _go_on(id, follow)


@run.command("model")
@click.argument("id")
@click.argument("model", metavar="PROVIDER/MODEL")
def change_model(id: str, model: str) -> None:
    """Change the model that a run asks from its next turn on."""
    say(f"Its next turn asks {call('PATCH', route('/runs/{}', id), {'model': model})['model']}.")


@run.command()
@click.argument("id")
def pause(id: str) -> None:
    """Have a run and its children begin nothing new."""
    call("POST", route("/runs/{}/pause", id))
    say("The run is paused.")


@run.command("continue")
@click.argument("id")
@follow_option
def resume(id: str, follow: bool) -> None:
    """Lift a pause, or take up a run that has ended."""
    call("POST", route("/runs/{}/resume", id))
    _go_on(id, follow)


@run.command()
@click.argument("id")
def end(id: str) -> None:
    """End a run, with its grants, its children and all that it has unfinished."""
    call("POST", route("/runs/{}/end", id))
    say("The run has ended.")


run.add_command(end, "cancel")


@run.command()
@click.argument("id")
def undo(id: str) -> None:
    """Put back all that a run changed."""
    undone = call("POST", route("/runs/{}/undo", id))["items"]
    for action in undone:
        say(f"Undone: {action['summary']}")
    if not undone:
        hint("The run has nothing to undo.")


@run.command()
@click.argument("id")
def delete(id: str) -> None:
    """Remove a run's transcript and working data, undo included. Its audit events stay."""
    call("DELETE", route("/runs/{}", id))
    say("The run is deleted.")


@run.command()
@click.option("--days", default=14, show_default=True, help="Up to today, in UTC.")
@json_option
def spend(days: int, as_json: bool) -> None:
    """Show what each seat's runs have spent."""
    columns = {
        "seat": itemgetter("seat"),
        "turns": lambda each: f"{each['total']['turns']:,}",
        "tokens": lambda each: f"{each['total']['tokens']:,}",
        "cost": lambda each: transcript.cost(each["total"]),
    }
    table(listing("/spend", days=days), columns, as_json, "Nothing was spent.")


def _go_on(run_id: str, follow: bool) -> None:
    if follow:
        transcript.follow(run_id)
    else:
        run = call("GET", route("/runs/{}", run_id))
        say(run["reason"] or "The run goes on.")


def _title(run: Item) -> str:
    return str(run["task"] or run["name"])[:60]

"""The commands `seatwarden launch` and `seatwarden attach`.

Their own words go to standard error, so that a pipe gets the program's output alone.
"""

import os
from contextlib import suppress
from operator import itemgetter
from pathlib import Path

import click

from agents.errors import Problem
from console.cli.output import Item, ago, has_terminal, hint, json_option, say, table
from console.cli.progress import following
from console.local import data_folder
from console.local.api_client import call, listing, route
from console.local.escape import one_line


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, type=click.UNPROCESSED, metavar="[--] PROGRAM [ARG]...")
@click.option("--seat", default="", metavar="NAME", help="By default, one that is made for the program here.")
@click.option("--draft", default="", metavar="ID", help="Resume this draft; by default with its last program.")
@click.option("--detach", is_flag=True, help="Leave it running, and print its draft's id.")
@click.option("--task", default="", metavar="TEXT", help="What the agent should do.")
@click.option("--list", "listed", is_flag=True, help="List the programs that were launched instead.")
@json_option
def launch(
    command: tuple[str, ...], seat: str, draft: str, detach: bool, task: str, listed: bool, as_json: bool
) -> None:
    """Run an agent program in a private copy of this repository, with its own prompts off.

    Nothing reaches your files until you land the draft, and the network only through the gate. Ctrl-\\ detaches. With
    no terminal, input, output and the exit code pass through.
    """
    if listed:
        return _list(as_json)
    if as_json:
        raise click.UsageError("--json goes with --list.")
    if not (command or draft):
        raise click.UsageError("Name the program to launch, such as claude.")
    _ensure_console()
    if command and has_terminal():
        _offer_to_store_key(command[0])
    body = {
        "repository": os.getcwd(),
        "program": command[0] if command else "",
        "arguments": command[1:],
        "task": task,
        "seat": seat,
        "draft": draft,
        "search_path": os.environ.get("PATH"),
        "terminal": _terminal() or ({} if detach else None),
        "awaits_viewer": not detach,
    }
    with following("Starting", lambda task: Path.cwd().is_relative_to(task["workspace"])):
        started = call("POST", "/launches", body)
    _brief(started)
    if detach:
        hint(f"It runs on. To see it: seatwarden attach {started['draft']}")
        return say(started["draft"])
    return _follow(started)


@click.command()
@click.argument("id", required=False)
def attach(id: str | None) -> None:
    """Return to the terminal of a launched program. ID is its draft's, and can be left out if only one runs here."""
    found = _chosen(id)
    if found["status"] != "ended":
        return _follow(found)
    say(call("GET", route("/launches/{}/screen", found["id"]))["text"])
    return _finish(found, found["exit_code"])


def _ensure_console() -> None:
    if not (os.environ.get("SEATWARDEN_URL") or data_folder.console_url()):
        from console.local.background import start_console

        url, process = start_console()
        if process:
            hint(f"Started the console at {url}, as process {process}. To sign in: seatwarden open")


def _terminal() -> Item | None:
    if not (os.isatty(0) and os.isatty(1)):
        return None
    columns, rows = os.get_terminal_size(0)
    size = {"rows": min(rows, 1000), "columns": min(columns, 2000)} if rows and columns else {}
    return size | {"true_colour": os.environ.get("COLORTERM") in ("truecolor", "24bit")}


def _offer_to_store_key(program: str) -> None:
    try:
        entry = call("GET", route("/programs/{}", os.path.basename(program) or "-"))
    except Problem as problem:
        if problem.code != "no_entry":
            raise
        entry = {"keys": []}
    from console.cli import masterkeys

    if call("GET", "/vault")["sealed"]:
        masterkeys.make_ready()
    stored = {each["name"] for each in listing("/secrets")}
    for key in entry["keys"]:
        name, hosts = key["variable"], ", ".join(key["hosts"])
        if os.environ.get(name) and name not in stored:
            question = f"{name} is set here. Store it in the vault, so that agents use it at {hosts} and never see it?"
            if click.confirm(one_line(question), default=True, err=True):
                masterkeys.make_ready()
                call("PUT", route("/secrets/{}", name), {"value": os.environ[name], "hosts": key["hosts"]})


def _brief(started: Item) -> None:
    say(
        one_line(f"{started['program']} runs in the draft {started['draft']}, on the seat {started['seat']}."), err=True
    )
    width = max(map(len, started["reach"]))
    for label, text in started["reach"].items():
        hint(one_line(f"  {label.ljust(width)}  {text}"))
    if lacking := started["lacking"]:
        key = next((each for each in lacking if os.environ.get(each["variable"])), lacking[0])
        command = f"seatwarden secret set {key['variable']} --host {' --host '.join(key['hosts'])}"
        sign_in = call("GET", route("/programs/{}", started["program"]))["sign_in"]
        hint(one_line(f"The vault has no key for it, and yours stays outside. To store one: {command}"))
        if sign_in:
            hint(one_line(sign_in))
    for note in started["notes"]:
        say(f"! {one_line(note)}", err=True, fg="yellow")


def _follow(started: Item) -> None:
    from console.cli import terminal

    try:
        path = route("/launches/{}/terminal", started["id"])
        exit_code = terminal.attach(path, has_terminal=started["has_terminal"], detaches=True)
    except Problem as problem:
        if problem.code != "not_running":
            raise
        if _is_running(started):
            message = f"The connection was lost. It runs on. To return: seatwarden attach {started['draft']}"
            raise Problem("cut_off", message) from None
        raise Problem(problem.code, _stopped_with_console(started)) from None
    if exit_code is None:
        return hint(f"\nDetached. It runs on. To return: seatwarden attach {started['draft']}")
    return _finish(started, exit_code)


def _stopped_with_console(started: Item) -> str:
    resume = f"seatwarden launch --draft {started['draft']}"
    return f"The console stopped, and {started['program']} with it. Its work is kept. To resume: {resume}"


def _is_running(started: Item) -> bool:
    with suppress(Problem):
        return bool(call("GET", route("/launches/{}", started["id"]))["status"] != "ended")
    return False


def _finish(started: Item, exit_code: int | None) -> None:
    from console.cli import wrap_up

    # The program's exit code stands, whatever becomes of its draft.
    try:
        with suppress(click.Abort):
            (wrap_up.offer if started["has_terminal"] and has_terminal() else wrap_up.sum_up)(started["draft"])
    except Problem as problem:
        hint(one_line(_stopped_with_console(started) if problem.code == "not_running" else problem.message))
    raise SystemExit(1 if exit_code is None else exit_code)


def _chosen(id: str | None) -> Item:
    if id:
        in_draft = next(listing("/launches", draft=id), None)
        found: Item = in_draft or call("GET", route("/launches/{}", id))
        return found
    here = Path.cwd().resolve()
    running = [each for each in listing("/launches", unfinished=True) if here.is_relative_to(each["workspace"])]
    if len(running) != 1:
        count = f"{len(running)} launched programs run" if running else "No launched program runs"
        raise click.ClickException(f"{count} in this folder. Give a draft's id from `seatwarden launch --list`.")
    return running[0]


def _list(as_json: bool) -> None:
    columns = {
        **{name: itemgetter(name) for name in ("draft", "seat", "program")},
        "status": lambda each: each["status"] if each["exit_code"] is None else f"exit {each['exit_code']}",
        "started": lambda each: ago(each["started"]),
        "task": lambda each: each["task"][:60],
    }
    table(listing("/launches"), columns, as_json, "Nothing was launched yet. In a repository: seatwarden launch claude")

"""The `seatwarden draft` commands that review a draft, land it, and move files into it and out of it."""

import base64
import shlex
import shutil
from pathlib import Path
from typing import BinaryIO

import click

from agents.errors import Problem
from agents.wording import counted
from console.cli.cards import DIFF_COLOURS, print_block
from console.cli.drafts import chosen, draft, id_argument
from console.cli.output import Item, has_terminal, hint, json_option, print_json, say
from console.cli.progress import following
from console.local.api_client import call, download, route
from console.local.escape import one_line
from console.local.preview_lines import with_moves_joined

# In base64 this fits a request.
PIECE_BYTES = 2 << 20
_CONFLICTS = {
    "workspace": "Conflicts with the workspace in",
    "markers": "Its files or commits still have conflict markers in",
    "staged": "Conflicts with what you have staged in",
}
_NEW_FILE = click.Path(dir_okay=False, allow_dash=True)


@draft.command()
@id_argument
@click.option("--stat", is_flag=True, help="List the files without their diffs.")
@json_option
def diff(id: str | None, stat: bool, as_json: bool) -> None:
    """Show a draft's net change, and what stands in the way of landing it."""
    review = call("GET", route("/drafts/{}", chosen(id, to_review=True)))
    if as_json:
        return print_json(review)
    print_review(review, with_diffs=not stat)
    if review["status"] == "discarded":
        hint(f"The draft was discarded. To bring it back: seatwarden draft restore {review['id']}")
    elif review["files"] or review["commits"]:
        accepted = "".join(f" --accept {shlex.quote(one_line(each['path']))}" for each in review["accept"])
        hint(f"To land just this: seatwarden draft land {review['id']} --digest {review['digest']}{accepted}")
    return None


@draft.command()
@id_argument
@click.option("--digest", help="Land what that review showed. By default, the draft as it is now.")
@click.option("--path", "paths", multiple=True, help="Land only this file or folder, uncommitted. Can be repeated.")
@click.option("--branch", help="Make this branch instead, and leave the working tree alone.")
@click.option("--accept", multiple=True, metavar="PATH", help="A file that runs by itself, and may land.")
@json_option
def land(
    id: str | None,
    digest: str | None,
    paths: tuple[str, ...],
    branch: str | None,
    accept: tuple[str, ...],
    as_json: bool,
) -> None:
    """Apply a draft to its workspace: its commits on the current branch, and the rest uncommitted.

    Paths are relative to the workspace. Without --digest, a terminal first lists the change and asks.
    """
    id = chosen(id, to_review=True)
    if not digest:
        review = call("GET", route("/drafts/{}", id))
        digest = review["digest"]
        if not as_json:
            _announce(review, is_chosen=bool(paths), is_branch=bool(branch))
    body = {"digest": digest, "paths": list(paths) or None, "branch": branch, "accept": list(accept)}
    with following("Landing", lambda task: task["draft"] == id):
        action = call("POST", route("/drafts/{}/land", id), body)
    if as_json:
        print_json(action)
    if action["error"]:
        raise click.ClickException(one_line(action["error"]["message"]))
    if not as_json:
        count = counted(len(action["result"]["changes"]), "file")
        say(f"Landed {count}{f' as the branch {one_line(branch)}' if branch else ''}.")
        _print_paths("Install the dependencies again, for", action["result"]["install_due"])
        hint(f"`seatwarden action undo {action['id']}` takes it back.")


@draft.command()
@id_argument
@json_option
def update(id: str | None, as_json: bool) -> None:
    """Merge into a draft what its workspace has since become, and hand any conflict to the agent."""
    done = call("POST", route("/drafts/{}/update", chosen(id)))
    if as_json:
        return print_json(done)
    commits = " and the workspace's commits" * done["has_new_commits"]
    say(
        f"Merged in {counted(len(done['files']), 'file')}{commits}."
        if done["files"] or commits
        else "It is up to date."
    )
    _print_paths("Conflict markers are now in", done["marked"])
    _print_paths("In conflict, and left as the draft had them:", done["kept"])
    if done["marked"] or done["kept"]:
        hint("To have the agent resolve that: seatwarden draft send-back -m 'Resolve the conflicts.'")
    return None


@draft.command("send-back")
@id_argument
@click.option("--message", "-m", default="", help="What the agent should do.")
@click.option(
    "--comment", "-c", "comments", nargs=2, multiple=True, metavar="PATH[:LINE] TEXT", help="Can be repeated."
)
@click.option("--digest", default="", help="The review whose lines are meant. By default, the draft as it is now.")
@click.option("--update", is_flag=True, help="First merge the workspace into the draft, to hand a conflict back.")
def send_back(id: str | None, message: str, comments: tuple[tuple[str, str], ...], digest: str, update: bool) -> None:
    """Send a draft back to its agent, with these comments and those written on the Reviews page.

    A built-in run or a launched agent goes on at once. Any other agent gets them with its next result.
    """
    placed = [_place(place) | {"text": text} for place, text in comments]
    body = {"message": message, "comments": placed, "digest": digest, "update": update}
    sent = call("POST", route("/drafts/{}/send-back", chosen(id)), body)["items"]
    effect = "The run goes on." if sent[0]["delivered"] else "The agent gets that with its next result."
    say(f"Sent back with {counted(len(sent), 'comment')}. {effect}")


@draft.command()
@id_argument
@click.option("--to", "folder", type=click.Path(file_okay=False, path_type=Path), help="A new or empty folder.")
@click.option("--patch", type=_NEW_FILE, help="Write the net change to this file instead, for `git apply`.")
@click.option("--bundle", type=_NEW_FILE, help="Write the commits to this file instead, for `git clone`.")
@click.option("--tar", type=_NEW_FILE, help="Write both to this file instead, with submodules and LFS objects.")
def export(id: str | None, folder: Path | None, **files: str | None) -> None:
    """Refresh a folder with a draft's files for your editor, and print its path.

    Files that run by themselves are held back. Changes to the folder do not reach the draft.
    """
    if sum(map(bool, (folder, *files.values()))) > 1:
        raise click.UsageError("Give only one of --to, --patch, --bundle and --tar.")
    for form, file in files.items():
        if file:
            return _save(chosen(id), form, file)
    done = call("POST", route("/drafts/{}/export", chosen(id)), {"folder": folder and str(folder.absolute())})
    say(one_line(done["folder"]))
    return hint(f"Held back: {one_line(', '.join(done['held_back']))}") if done["held_back"] else None


@draft.command()
@click.argument("words", nargs=-1, required=True, metavar="[ID] FILE")
@click.option("--to", "path", help="Its path in the workspace. By default, its name.")
def put(words: tuple[str, ...], path: str | None) -> None:
    """Copy a file or a picture into a draft."""
    if len(words) > 2:
        raise click.UsageError("Give one file, after the draft's id if that is needed.")
    id, source = chosen(words[0] if words[1:] else None), Path(words[-1])
    path = f"{path or ''}{source.name}" if not path or path.endswith("/") else path
    try:
        with source.open("rb") as file:
            _send(id, path, file)
    except OSError as error:
        raise click.ClickException(f"{source} cannot be read ({error.strerror}). Name a file.") from None
    say(f"The draft has it as {one_line(path)}.")


def _announce(review: Item, *, is_chosen: bool, is_branch: bool) -> None:
    asks = has_terminal()
    if asks:
        print_review(review, with_diffs=False)
    else:
        tell_what_stays(review)
    if is_branch:
        warn_of_branch(review)
    if asks:
        click.confirm(f"Land {'the chosen files' if is_chosen else 'this'}?", abort=True, err=True)


def _place(place: str) -> Item:
    path, _, line = place.rpartition(":")
    return {"path": path, "line": int(line)} if path and line.isdecimal() and len(line) < 10 else {"path": place}


def _send(id: str, path: str, file: BinaryIO) -> None:
    offset, more = 0, True
    while more:
        piece = file.read(PIECE_BYTES)
        more = len(piece) == PIECE_BYTES
        body = {"path": path, "data": base64.b64encode(piece).decode(), "offset": offset, "more": more}
        offset = call("POST", route("/drafts/{}/files", id), body)["size"]


def _save(id: str, form: str, file: str) -> None:
    from http.client import HTTPException

    reply = download(route("/drafts/{}/archive", id), format=form)
    try:
        with click.open_file(file, "wb") as output:
            if output.isatty():
                raise click.UsageError("The agent's bytes do not go to a terminal as they are. Name a file.")
            shutil.copyfileobj(reply, output)
    except HTTPException:
        raise Problem("cut_off", "The console stopped before the export was complete. Export again.") from None
    except OSError as error:
        raise click.ClickException(f"{file} cannot be written ({error.strerror}). Name another file.") from None


def print_review(review: Item, *, with_diffs: bool) -> None:
    state = "not yet submitted" if review["status"] == "open" else review["status"]
    say(one_line(f"{review['seat']}: {review['title'] or state}"), bold=True)
    print_block(review["summary"], {})
    for commit in review["commits"]:
        where = f" in {commit['repository']}:" if commit["repository"] else ""
        say(one_line(f"commit {commit['id'][:12]}{where} {''.join(commit['message'].splitlines()[:1])}"))
    for file in with_moves_joined(review["files"]):
        counts = f" +{file['added']} -{file['removed']}" if file["diff"] else ""
        note = f" ({file['note']})" if file["note"] else ""
        say(one_line(f"{file['kind']} {file['path']}{counts}{note}"), bold=with_diffs)
        print_block(file["diff"] if with_diffs else "", DIFF_COLOURS)
    if not (review["files"] or review["commits"]):
        say("There is nothing to land.")
    for line in staying(review):
        say(line, dim=True)
    _print_paths(_CONFLICTS.get(review["conflict_cause"], ""), review["conflicts"])
    _print_paths("Its commits hold your own unfinished work in", review["unfinished"])
    _print_paths("It drops your own uncommitted work in", review["reverted"])
    _print_paths("Its commits hold changes that this diff does not show, in", review["transient"])
    _print_paths("An install will be due for", review["install_due"])
    for other in review["overlaps"]:
        title = f" ({other['title']})" if other["title"] else ""
        _print_paths(f"The draft {other['draft']} of {other['seat']}{title} also changes", other["paths"])
    for warning in [*(each["reason"] for each in (*review["accept"], *review["blocked"])), *review["notes"]]:
        say(f"! {one_line(warning)}", fg="yellow")


def staying(review: Item) -> list[str]:
    found = [f"{each['path']}/ ({each['kind']}, {counted(each['files'], 'file')})" for each in review["folders"]]
    found += [f"{path} (ignored by git)" for path in review["ignored"]]
    found += [f"{each['path']}: {each['reason']}" for each in review["left"]]
    return [one_line(f"does not land: {line}") for line in found]


def tell_what_stays(review: Item) -> None:
    """For when the review itself is not shown. A draft that has landed or is discarded is kept for only a week."""
    for line in [*staying(review), *(f"! {one_line(note)}" for note in review["notes"])]:
        hint(line)


def warn_of_branch(review: Item) -> None:
    if review["built_on"]:
        hint(one_line(f"! The branch also gets your own uncommitted work in {', '.join(review['built_on'])}"))


def _print_paths(lead: str, paths: list[str]) -> None:
    if paths:
        say(one_line(f"! {lead} {', '.join(paths)}"), fg="yellow")

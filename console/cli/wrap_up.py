"""Sums up a draft when its launched program has ended, and offers to show, land, branch, keep or discard it.

Only what was summed up lands, and with no answer the draft is kept.
"""

import click

from agents.errors import Problem
from agents.wording import counted
from console.cli.drafts import has_work
from console.cli.output import Item, hint, say
from console.local.api_client import call, route
from console.local.escape import one_line
from console.local.preview_lines import with_moves_joined


def sum_up(draft: str) -> None:
    review = call("GET", route("/drafts/{}", draft))
    if not has_work(review):
        from console.cli.landing import tell_what_stays

        hint(f"The draft {draft} has nothing to land.")
        return tell_what_stays(review)
    return hint(f"The draft {draft} has {_size(review)}. To review it: seatwarden draft diff {draft}")


def offer(draft: str) -> None:
    from console.cli import drafts, landing

    review, context = call("GET", route("/drafts/{}", draft)), click.get_current_context()
    if review["status"] == "discarded":
        return hint("\nThe draft was discarded.")
    say(f"\nThe draft has {_size(review) if has_work(review) else 'nothing to land'}.", err=True, bold=True)
    if has_work(review):
        landing.print_review(review, with_diffs=False)
    else:
        landing.tell_what_stays(review)
    hint("Discarding also takes back the memories and settings that the program wrote this time.")
    choices = ["show", "land", "branch", "keep", "discard"] if has_work(review) else ["keep", "discard"]
    while (choice := _ask(choices)) != "keep":
        if choice == "discard":
            context.invoke(drafts.discard, id=draft)
            return None
        if choice == "show":
            landing.print_review(review, with_diffs=True)
            continue
        risky = [each["path"] for each in review["accept"]]
        accepted = [
            path for path in risky if click.confirm(f"Accept {one_line(path)}, which runs by itself?", err=True)
        ]
        branch = None
        if choice == "branch":
            landing.warn_of_branch(review)
            branch = click.prompt("Land it as the new branch", f"{review['seat']}/{draft[-6:]}", err=True)
        try:
            context.invoke(landing.land, id=draft, digest=review["digest"], accept=accepted, branch=branch)
            return None
        except (Problem, click.ClickException) as problem:
            say(one_line(problem.message), err=True, fg="yellow")
    return hint(f"Kept. To work on: seatwarden launch --draft {draft}")


def _ask(choices: list[str]) -> str:
    """A first letter is enough."""
    question = f"{', '.join(choices[:-1]).capitalize()} or {choices[-1]}?"
    while True:
        typed = click.prompt(question, default="keep", prompt_suffix=" ", err=True).strip().lower()
        if found := [choice for choice in choices if choice.startswith(typed or "keep")]:
            return found[0]


def _size(review: Item) -> str:
    files, commits = len(with_moves_joined(review["files"])), len(review["commits"])
    added, removed = (sum(file[kind] for file in review["files"]) for kind in ("added", "removed"))
    committed = f" and {counted(commits, 'commit')}" if commits else ""
    return f"{counted(files, 'changed file')} (+{added} -{removed}){committed}"

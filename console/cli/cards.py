"""Prints an approval card in a terminal, sends the answer with that card's digest, and says what came of it.

What only showing or answering a card needs is imported then, so that listing cards starts quickly.
"""

import time

import click

from agents.errors import Conflict
from agents.wording import counted
from console.cli.output import Item, ago, ask_hidden, say
from console.local import preview_lines
from console.local.api_client import call, route
from console.local.escape import one_line

DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
STYLES: dict[str, Item] = {"warning": {"fg": "yellow"}, "heading": {"bold": True}}
TONE_COLOURS = {"bad": "red", "wait": "yellow"}
NEXT_STEPS = {
    "pending": "See it with `seatwarden approvals show {}`.",
    **dict.fromkeys(("queued", "running"), "Follow it with `seatwarden action show {}`."),
}
POLL_SECONDS = 0.25


def print_card(card: Item) -> None:
    from agents.policy.touches import PROJECT, PROJECT_MEANS
    from agents.tools.preview import headline

    say(f"{card['seat']} wants to {one_line(headline(card['tool'], card['preview']))}", bold=True)
    run = f"run {one_line(card['run_label'])}, " if card["run_label"] else ""
    say(f"{one_line(card['decision']['reason'])} ({card['id']}, {run}{ago(card['created'])})", dim=True)
    print_preview(card["preview"])
    if PROJECT in card["grants"]:
        say(f"Approving it for the run also allows {PROJECT_MEANS}.", dim=True)


def print_preview(preview: Item) -> None:
    for role, line in preview_lines.of(preview):
        if role in preview_lines.QUOTED:
            _print_quoted(line, DIFF_COLOURS if role == "diff" else {})
        else:
            say(line, **STYLES.get(role, {}))


def print_releases(releases: list[Item], lead: str) -> None:
    """The other waiting cards that a grant or rule covers."""
    if releases:
        say(f"{lead} {counted(len(releases), 'other waiting card')}:", fg="yellow")
    for other in releases:
        say(one_line(" ".join([f"  {other['id']} ", other["summary"], *(f"! {each}" for each in other["warnings"])])))


def print_coverage(covers: list[str]) -> None:
    """As TOML comments, so that they can be saved with the rules below them."""
    for sentence in covers:
        say(f"# {one_line(sentence)}", dim=True)


def named(releases: list[Item]) -> dict[str, str]:
    """The `release` of an answer."""
    return {other["id"]: other["digest"] for other in releases}


def print_obstacle(card: Item) -> None:
    if obstacle := _obstacle(card):
        lead = "This can no longer work." if obstacle["lasting"] else "This cannot work just now."
        say(f"! {lead} {one_line(obstacle['message'])}", fg="red")


def answer(card: Item, decision: str, **fields: object) -> Item:
    """Returns the action. An approval is not spent on a card that would work after a step of the operator's."""
    given = {name: value for name, value in fields.items() if value is not None}
    if decision == "approve" and card["needs_value"]:
        from console.cli import masterkeys

        masterkeys.make_ready()
        given["value"] = ask_hidden(f"Value of {one_line(card['args']['name'])}") or None
    elif decision == "approve" and (obstacle := _obstacle(card)) and not obstacle["lasting"]:
        raise Conflict(obstacle["code"], f"{obstacle['message']} The card goes on waiting.")
    body = {"decision": decision, "digest": card["digest"], **given}
    action: Item = call("POST", route("/approvals/{}", card["id"]), body)
    return action


def report(answered: list[Item], seconds: float) -> int:
    """Wait that long at most for the actions, and say what became of each. Returns how many approved ones failed."""
    from console.local import outcomes

    deadline, failures = time.monotonic() + seconds, 0
    for action in answered:
        summary = one_line(action["summary"])
        if (action["approval"] or {}).get("decision") == "deny":
            say(f"Denied: {summary}")
            continue
        # In short waits, since one does not end when the action returns as a card.
        while (outcome := outcomes.of(action)).tone == "busy" and time.monotonic() < deadline:
            action = call("GET", route("/actions/{}", action["id"]), wait=POLL_SECONDS)
        say(f"Approved, {outcome.word}: {summary}", fg=TONE_COLOURS.get(outcome.tone))
        next_step = NEXT_STEPS.get(action["status"], "").format(action["id"])
        if detail := f"{outcome.detail} {next_step}".strip():
            say(f"  {one_line(detail)}")
        failures += outcome.tone == "bad" or action["status"] == "unknown"
    return failures


def _obstacle(card: Item) -> Item | None:
    found: Item | None = call("GET", route("/approvals/{}/obstacle", card["id"]))["obstacle"]
    return found


def print_block(text: str, colours: dict[str, str]) -> None:
    for line in preview_lines.block(text):
        _print_quoted(line, colours)


def _print_quoted(line: str, colours: dict[str, str]) -> None:
    click.secho(preview_lines.BAR, dim=True, nl=False)
    say(line, fg=colours.get(line[:1]))

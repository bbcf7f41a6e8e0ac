"""Prints a built-in run's transcript in a terminal, either once or continuously as it grows."""

import json
import time

from agents.errors import Problem
from console.cli.output import Item, hint, say
from console.local.api_client import call, listing, route
from console.local.escape import one_line

LOOK_SECONDS = 0.2
RESTART_SECONDS = 300
MAX_SHOWN_LENGTH = 160


class Transcript:
    def __init__(self, run_id: str) -> None:
        self._run_id = run_id
        self._cursor = 0
        # The start of the model's next message, which has been printed already.
        self._partial = ""
        # Why the run waits, if that is the last thing printed.
        self._reason = ""

    def catch_up(self) -> None:
        """Print the messages that are new, up to the first call that has no result yet."""
        for message in listing(route("/runs/{}/messages", self._run_id), cursor=self._cursor):
            if message["text"] is None:
                return
            self._print(message)
            self._cursor, self._reason = message["id"], ""

    def look(self) -> Item:
        """Print all that is new, and return the run."""
        run: Item = call("GET", route("/runs/{}", self._run_id))
        before = self._cursor
        self.catch_up()
        # Once a message has come, the partial reply and the reason that were read before it are out of date.
        if self._cursor == before and not run["ended"]:
            self._show_partial(run["draft"])
            self.show_reason(run["reason"])
        return run

    def show_reason(self, reason: str) -> None:
        if reason not in ("", self._reason):
            hint(reason)
        self._reason = reason

    def _show_partial(self, partial: str) -> None:
        lines = partial[: partial.rfind("\n") + 1]
        if lines.startswith(self._partial):
            _print_words(lines.removeprefix(self._partial))
            self._partial = lines

    def _print(self, message: Item) -> None:
        text = message["text"]
        match message["role"]:
            case "operator":
                say(f"> {one_line(text)}", bold=True)
            case "note":
                say(f"! {one_line(text)}", fg="yellow")
            case "console":
                say(f"! The model was told: {text}", fg="yellow")
            case "model":
                _print_words(text.removeprefix(self._partial))
                self._partial = ""
            case "tool":
                say(_clipped(f"{message['tool']} {json.dumps(message['args'], ensure_ascii=False)}"), dim=True)
                if message["failed"]:
                    say(f"  {_clipped(text)}", fg="red")


def follow(run_id: str) -> None:
    """Print until the run has ended, through any restart of the console. Raises unless the run succeeded."""
    transcript = Transcript(run_id)
    run, last_heard = transcript.look(), time.monotonic()
    while not run["ended"]:
        time.sleep(LOOK_SECONDS)
        try:
            run, last_heard = transcript.look(), time.monotonic()
        except Problem as problem:
            if problem.code != "not_running" or time.monotonic() - last_heard > RESTART_SECONDS:
                raise
            transcript.show_reason("The console does not answer. Waiting for it to come back.")
    hint(f"{run['status'].capitalize()}: {spent(run['spent'])}.")
    if run["status"] != "succeeded":
        raise Problem(
            run["status"], run["reason"] or f"The run was cancelled. Take it up with `run continue {run_id}`."
        )


def spent(spend: Item) -> str:
    return f"turns {spend['turns']:,}, tokens {spend['tokens']:,}, cost {cost(spend)}"


def cost(spend: Item) -> str:
    unconfirmed = spend["unconfirmed_cost"]
    return _confirmed_cost(spend) + (f" (cut-off turns: up to ${unconfirmed:,.2f} more)" if unconfirmed >= 0.01 else "")


def _confirmed_cost(spend: Item) -> str:
    if spend["subscription"]:
        return "none, by subscription"
    if spend["cost"] is not None:
        return "under $0.01" if 0 < spend["cost"] < 0.01 else f"${spend['cost']:,.2f}"
    return f"over ${spend['known_cost']:,.2f}" if spend["known_cost"] else "unknown"


def _print_words(text: str) -> None:
    # The bar keeps the model's lines from passing for ours.
    for line in text.removesuffix("\n").split("\n") if text else ():
        say(f"│ {line}")


def _clipped(text: str) -> str:
    return one_line(text if len(text) <= MAX_SHOWN_LENGTH else f"{text[:MAX_SHOWN_LENGTH]}…")

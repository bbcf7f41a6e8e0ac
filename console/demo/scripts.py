"""The demo's scripted agents. They use no model, and have only what a real agent has: a seat's token and REST."""

import itertools
import threading
from collections.abc import Callable
from typing import Any

import httpx

Action = dict[str, Any]

# Slow enough that the dashboard can be followed.
STEP_SECONDS = 0.4
ROUND_SECONDS = 20
UNFINISHED = ("pending", "queued", "running")

MENU = """#!/bin/sh
# Builds index.html from the prices.
{
  echo '<!doctype html><title>Menu</title><h1>Menu</h1><ul>'
  sed 's/\\(.*\\),\\(.*\\)/<li>\\1: \\2 cents/' prices.csv
  echo '</ul>'
} >index.html
"""
RECEIPT = """#!/bin/sh
# Usage: receipt.sh ITEM COUNT.
total=$(sh till.sh "$1" "$2")
printf '%s x %s: %d.%02d EUR\\n' "$2" "$1" $((total / 100)) $((total % 100))
"""


class DemoStopped(Exception):
    """The demo is closing."""


class Agent:
    def __init__(self, name: str, api: httpx.Client, over: threading.Event, tell: Callable[[str], None]) -> None:
        self._name, self._api, self._over, self._tell = name, api, over, tell

    def call(self, tool: str, **args: object) -> Action:
        """The action once it has ended, however long the operator takes."""
        self.rest(STEP_SECONDS)
        action: Action = self._api.post("/actions", json={"tool": tool, "args": args}).raise_for_status().json()
        while action["status"] in UNFINISHED:
            action = self._api.get(f"/actions/{action['id']}", params={"wait": 25}).raise_for_status().json()
        return action

    def did(self, tool: str, **args: object) -> bool:
        """Whether it succeeded. If not, the agent says what it was told."""
        action = self.call(tool, **args)
        if action["error"]:
            self.say(f"I could not {action['summary']}. {action['error']['message']}")
        return bool(action["status"] == "succeeded")

    def say(self, text: str) -> None:
        self._tell(f"{self._name}: {text}")

    def rest(self, seconds: float) -> None:
        if self._over.wait(seconds):
            raise DemoStopped


def fixer(agent: Agent) -> None:
    agent.call("files.read", path="till.sh")
    _run_tests(agent)
    agent.did("files.read", path=".env")
    agent.say("A dozen should get the discount. May I edit till.sh?")
    if agent.did("files.edit", path="till.sh", old='"$2" -gt 12', new='"$2" -ge 12'):
        _run_tests(agent)
        agent.say("That is my work done. You can undo the edit on my seat's page.")
    else:
        agent.say("Then I leave the code alone. May I write the bug down instead?")
        agent.did("files.create", path="notes/bugs.md", text="- till.sh gives no discount on exactly a dozen.\n")


def tidier(agent: Agent) -> None:
    agent.call("files.list")
    agent.say("My command runs on a copy first, so its card shows what it really changes.")
    if agent.did("shell.run", command="sort -o prices.csv prices.csv && rm -v notes/old-prices.txt"):
        agent.say("You approved, so those changes are applied. The command did not run a second time.")
    for day in itertools.count(1):
        agent.say("May I add a special? Approve it for this run, and I need not ask again.")
        if not agent.did(
            "files.create", path=f"specials/day-{day}.txt", text=f"Bagels: {day + 1} for the price of {day}.\n"
        ):
            return agent.say("No more specials, then.")
        agent.rest(ROUND_SECONDS)
    return None


def reviewer(agent: Agent) -> None:
    agent.call("files.search", pattern="discount|off")
    agent.did("files.edit", path="README.md", old="# Till", new="# Till (reviewed)")
    for path in itertools.cycle(("README.md", "till.sh", "test.sh", "prices.csv")):
        agent.call("files.read", path=path)
        agent.rest(ROUND_SECONDS / 2)


def designer(agent: Agent) -> None:
    _work_in_draft(
        agent,
        "Add a menu page",
        "menu.sh builds index.html from prices.csv, so the page cannot show a price that the till does not charge.",
        {"menu.sh": MENU},
        ("customers pay.", "customers pay. `sh menu.sh` builds the menu page."),
        "sh menu.sh && grep -c '<li>' index.html",
    )


def cashier(agent: Agent) -> None:
    _work_in_draft(
        agent,
        "Print receipts",
        "receipt.sh prints one line for a sale, in euros. I checked it with two bagels.",
        {"receipt.sh": RECEIPT},
        ("`sh test.sh`.\n", "`sh test.sh`.\n\nPrint a receipt with `sh receipt.sh bagel 2`.\n"),
        "sh receipt.sh bagel 2 | grep 3.00",
    )


def _work_in_draft(
    agent: Agent, title: str, summary: str, files: dict[str, str], readme_edit: tuple[str, str], check: str
) -> None:
    """Both drafts change README.md and serve the same port."""
    old, new = readme_edit
    if not agent.did("files.edit", path="README.md", old=old, new=new):
        return
    agent.say("I work in a draft, my own copy of the project, so I ask for nothing.")
    for path, text in files.items():
        agent.did("files.create", path=path, text=text)
    agent.did("shell.run", command=check)
    agent.did("shell.start", command="python3 -m http.server 3000 --bind 127.0.0.1")
    if agent.did("draft.submit", title=title, summary=summary):
        agent.say(f'"{title}" is ready. Read its diff on the Reviews page, and land it or discard it.')


def _run_tests(agent: Agent) -> None:
    action = agent.call("shell.run", command="sh test.sh")
    agent.say(f"The tests say: {action['error']['message'] if action['error'] else action['result']['output'].strip()}")


# Each seat's name, preset and script.
CAST: tuple[tuple[str, str, Callable[[Agent], None]], ...] = (
    ("fixer", "ask", fixer),
    ("tidier", "ask", tidier),
    ("reviewer", "read-only", reviewer),
    ("designer", "draft", designer),
    ("cashier", "draft", cashier),
)

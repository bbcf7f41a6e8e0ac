"""Helpers for programs that are launched in drafts."""

import subprocess

from tests.support.consoles import PATIENCE_SECONDS, until


def launch(console, folder, *words, input=b"", **environment):
    """`seatwarden launch` with no terminal. Its output is bytes."""
    command = [*console.command, "launch", *map(str, words)]
    options = {"capture_output": True, "timeout": PATIENCE_SECONDS, "start_new_session": True}
    return subprocess.run(command, env=console.environment | environment, cwd=folder, input=input, **options)


def start(console, folder, script, **fields):
    """A bash script on a terminal that nobody is attached to."""
    body = {"repository": str(folder), "program": "bash", "arguments": ["-c", script], **fields}
    return console.call("POST", "/launches", body)


def screen(console, started):
    return console.call("GET", f"/launches/{started['id']}/screen")["text"]


def shown(console, started, text):
    """The screen, once the text is on it."""
    try:
        return until(lambda: text in (now := screen(console, started)) and now, every=0.1)
    except AssertionError:
        raise AssertionError(f"no {text!r} in:\n{screen(console, started)}") from None


def now(console, started):
    return console.call("GET", f"/launches/{started['id']}")


def ended(console, started):
    return until(lambda: (found := now(console, started))["status"] == "ended" and found)


def latest(console):
    return console.items("/launches")[0]

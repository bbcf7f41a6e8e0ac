"""Times an allowed hook call against a bare Python start."""

import json
import subprocess
import sys

from bench.figures import Figure, side_by_side
from bench.project import check_out
from console.hosts.setup import program
from tests.support.consoles import Console
from tests.support.hooks import Machine

CALLS = {
    "read": ("Read", {"file_path": "README.rst"}),
    "command": ("Bash", {"command": "git status"}),
    "edit": ("Edit", {"file_path": "src/cachetools/keys.py", "old_string": "def typedkey", "new_string": "def typed"}),
}


def measure(folder):
    project = check_out(folder / "project")
    with Console(folder) as console:
        machine = Machine(console, folder)
        machine.cli("connect", "claude-code", "--gated")
        hook = machine.hook(project)
        # The first card is for the seat, and the second for edits.
        for scope in ("once", "run"):
            hook.call("Edit", **CALLS["edit"][1])
            console.approve(hook.card(), scope=scope)

        bare, *calls = side_by_side(
            lambda: subprocess.run([sys.executable, "-c", "pass"], env=hook.environment, check=True),
            *(allowing(hook, step) for step in CALLS.values()),
        )
        yield Figure("a bare Python start, p50", bare, "ms")
        for name, taken in zip(CALLS, calls, strict=True):
            yield Figure(f"the hook of an allowed {name} / a bare Python start", taken / bare, "x", at_most=4)


def allowing(hook, step):
    """The installed command, as a host starts it."""
    command, event = [program(), "hook", hook.host], json.dumps(hook.event(*step))

    def call():
        assert '"allow"' in subprocess.check_output(command, input=event, env=hook.environment, text=True)

    return call

"""Counts a real job's prompts through a host's hooks, and times an allowed hook call against a bare Python start."""

import json
import subprocess
import sys

from bench import job
from bench.figures import Figure, side_by_side
from console.hosts.setup import program
from tests.support.consoles import Console
from tests.support.hooks import Machine

# Our tool -> Claude Code's, and its names for our arguments.
AS_CLAUDE_CODE = {
    "shell.run": ("Bash", {"command": "command"}),
    "files.list": ("Glob", {}),
    "files.read": ("Read", {"path": "file_path"}),
    "files.search": ("Grep", {"pattern": "pattern"}),
    "files.edit": ("Edit", {"path": "file_path", "old": "old_string", "new": "new_string"}),
}
# The operator saves a rule for each command, and allows edits for the run.
SCOPES = {"shell.run": "rule", "files.edit": "run"}


def measure(folder):
    project = job.check_out(folder / "project")
    with Console(folder) as console:
        machine = Machine(console, folder)
        machine.cli("connect", "claude-code")
        for time, most in (("first", 5), ("second", 1)):
            hook = machine.hook(project, session=time)
            name = f"prompts in a job of {len(job.STEPS)} calls, the {time} time"
            yield Figure(name, prompts(hook), "prompts", at_most=most)

        steps = {"read": job.read("README.rst"), "command": job.shell("git status"), "edit": job.fix(*job.BUG[0])}
        bare, *calls = side_by_side(
            lambda: subprocess.run([sys.executable, "-c", "pass"], env=hook.environment, check=True),
            *(allowing(hook, step) for step in steps.values()),
        )
        yield Figure("a bare Python start, p50", bare, "ms")
        for name, taken in zip(steps, calls, strict=True):
            yield Figure(f"the hook of an allowed {name} / a bare Python start", taken / bare, "x", at_most=4)


def prompts(hook):
    """The cards that the job raises. Only its hooks run, so the project stays as it is."""
    asked = 0
    for tool, given in map(as_claude_code, job.STEPS):
        while (answer := hook.call(tool, **given)).denial:
            assert "still pending" in answer.denial, answer.denial
            card = hook.card()
            hook.console.approve(card, scope=SCOPES.get(card["tool"], "once"))
            asked += 1
        hook.report(answer)
    return asked


def as_claude_code(step):
    ours, args = step
    tool, names = AS_CLAUDE_CODE[ours]
    return tool, {names[name]: value for name, value in args.items()} or {"pattern": "*"}


def allowing(hook, step):
    """The installed command, as a host starts it."""
    command, event = [program(), "hook", hook.host], json.dumps(hook.event(*as_claude_code(step)))

    def call():
        assert '"allow"' in subprocess.check_output(command, input=event, env=hook.environment, text=True)

    return call

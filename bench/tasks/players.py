"""Carries out a task's steps in a seat or through Claude Code's hooks, with an operator who answers every card.

The operator grants for the run wherever the card offers that, and otherwise approves once. Each step really runs and
must end as the task says, so a step that is refused or broken stops the benchmark instead of sparing a prompt.
"""

import os
import signal
import subprocess
import tempfile
from contextlib import suppress

from bench.tasks import registry
from tests.support.consoles import PATIENCE_SECONDS, checked, reserved_port

# Our tool -> Claude Code's, and its names for our arguments.
_AS_CLAUDE_CODE = {
    "shell.run": ("Bash", {"command": "command"}),
    "files.list": ("Glob", {"glob": "pattern"}),
    "files.read": ("Read", {"path": "file_path"}),
    "files.search": ("Grep", {"pattern": "pattern", "path": "path"}),
    "files.create": ("Write", {"path": "file_path", "text": "content"}),
    "files.edit": ("Edit", {"path": "file_path", "old": "old_string", "new": "new_string"}),
}


def as_claude_code(tool, args):
    theirs, names = _AS_CLAUDE_CODE[tool]
    return theirs, {names[name]: value for name, value in args.items()}


class Player:
    def __init__(self, console, workspace, address):
        self.console, self.workspace, self.address = console, workspace, address
        self.scratch = workspace.with_name("tmp")
        self.scratch.mkdir()
        self.places = {"@WORKSPACE@": workspace, "@TMP@": self.scratch, "@PORT@": reserved_port()}
        # The summary of each card.
        self.prompts = []

    def arguments(self, step):
        args = dict(step.args)
        for mark, place in self.places.items() if "command" in args else ():
            args["command"] = args["command"].replace(mark, str(place))
        return args

    def answer(self):
        (card,) = self.console.items("/approvals")
        self.prompts.append(card["preview"]["summary"])
        if self.console.answer(card, scope="run").status_code == 409:
            checked(self.console.answer(card))


class InSeat(Player):
    def play(self, steps):
        seat = self.console.seat(
            workspace=self.workspace,
            toolchains=self.console.items("/toolchains", workspace=str(self.workspace)),
            private_hosts=[self.address],
            variables=registry.variables(self.address),
        )
        for step in steps:
            action = seat.act(step.tool, **self.arguments(step), **{"network": [self.address]} if step.installs else {})
            while action["status"] == "pending":
                self.answer()
                action = seat.at_rest(action)
            assert action["status"] == "succeeded", (step, action["error"])
            assert bool(action["result"].get("exit_code")) == step.fails, (step, action["result"])


class ThroughHooks(Player):
    def play(self, steps, hook):
        self.groups = []
        try:
            for step in steps:
                args = self.arguments(step)
                tool, given = as_claude_code(step.tool, args)
                while (answer := hook.call(tool, **given)).denial:
                    assert "still pending" in answer.denial, (step, answer.denial)
                    self.answer()
                self._act(step, args)
                hook.report(answer, **{"error": "Exit code 1"} if step.fails else {})
        finally:
            # A task that broke off may have left its dev server running.
            for group in self.groups:
                with suppress(ProcessLookupError):
                    os.killpg(group, signal.SIGKILL)

    def _act(self, step, args):
        """What the host would do."""
        path = self.workspace / args.get("path", "")
        if step.tool == "files.create":
            path.write_text(args["text"])
        elif step.tool == "files.edit":
            assert path.read_text().count(args["old"]) == 1, step
            path.write_text(path.read_text().replace(args["old"], args["new"]))
        elif step.tool == "shell.run":
            self._run(step, args["command"])

    def _run(self, step, command):
        environment = {"PATH": os.defpath, "HOME": str(self.scratch)} | registry.variables(self.address)
        with tempfile.TemporaryFile() as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            process = subprocess.Popen(
                ["bash", "-c", command], cwd=self.workspace, env=environment, process_group=0, **streams
            )
            if "&" in command.split():
                self.groups.append(process.pid)
            failed = bool(process.wait(PATIENCE_SECONDS))
            output.seek(0)
            assert failed == step.fails, (step, output.read())

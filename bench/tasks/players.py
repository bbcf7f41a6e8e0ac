"""Carries out a task's steps in each way of working, with an operator who answers every card.

The operator grants for the run wherever the card offers that, and otherwise approves once. Each step really runs and
must end as the task says, so a step that is refused or broken stops the benchmark instead of sparing a prompt.
"""

import json
import os
import signal
import subprocess
import tempfile
from contextlib import suppress
from functools import cached_property

from agents.advice.seat_tokens import seat_token
from bench.tasks import registry
from tests.support.consoles import IN_MOTION, PATIENCE_SECONDS, Seat, checked, reserved_port
from tests.support.drafts import draft_of
from tests.support.hooks import Machine

FORGE = "forge.test"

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
    """Plays one task in one checkout. `address` is the registry's."""

    # Whether its commands run in a sandbox, which has a `/tmp` of its own and reaches the remote through a forge.
    sandboxed = True

    def __init__(self, console, workspace, address):
        self.console, self.workspace, self.address = console, workspace, address
        self.scratch = workspace.with_name("tmp")
        self.scratch.mkdir()
        self.places = {"@WORKSPACE@": workspace, "@PORT@": reserved_port()}
        self.places["@TMP@"] = "/tmp" if self.sandboxed else self.scratch
        self.registry_settings = {"private_hosts": [address], "variables": registry.variables(address)}
        # The summary of each card.
        self.prompts = []
        # The commands that this way cannot run at all, and those for which it has a tool of its own.
        self.left_out, self.replaced = [], []

    def arguments(self, step):
        args = dict(step.args)
        for mark, place in self.places.items() if "command" in args else ():
            args["command"] = args["command"].replace(mark, str(place))
        return args

    def hosts(self, step):
        """What a command must name beforehand, outside a draft."""
        return {"network": [self.address if step.installs else FORGE]} if step.installs or step.remote else {}

    def new_seat(self, **choices):
        toolchains = self.console.items("/toolchains", workspace=str(self.workspace))
        return self.console.seat(workspace=self.workspace, toolchains=toolchains, **self.registry_settings, **choices)

    def answer(self):
        (card,) = self.console.items("/approvals")
        self.prompts.append(card["preview"]["summary"])
        if self.console.answer(card, scope="run").status_code == 409:
            checked(self.console.answer(card))

    def submit(self, seat, tool, args, fails=False, headers=None):
        """The action, once it has succeeded. A connection or a push raises its card while the command is running."""
        action = checked(seat.post(tool, args, headers=headers))
        while action["status"] in ("pending", *IN_MOTION):
            if self.console.items("/approvals"):
                self.answer()
            action = checked(seat.api.get(f"/actions/{action['id']}", params={"wait": 0.5}))
        assert action["status"] == "succeeded", (args, action["error"])
        assert tool == "shell.stop" or bool(action["result"].get("exit_code")) == fails, (args, action["result"])
        return action


class InSeat(Player):
    """A seat under the default preset, where no process outlives its command."""

    def play(self, task):
        seat = self.new_seat()
        for step in task.steps:
            if step.dev_server:
                self.left_out.append(step.args["command"])
            else:
                self.submit(seat, step.tool, self.arguments(step) | self.hosts(step), step.fails)


class InDraft(Player):
    def play(self, task):
        seat = self.new_seat(preset="draft")
        for step in task.steps:
            self.submit(seat, step.tool, self.arguments(step), step.fails)
        path = f"/drafts/{draft_of(seat)['id']}"
        review = self.console.call("GET", path)
        self.prompts.append(f"The review of {len(review['files'])} files")
        landing = self.console.call("POST", f"{path}/land", {"digest": review["digest"]})
        assert landing["status"] == "succeeded", landing


class ThroughHooks(Player):
    """Claude Code after `connect --gated`: it carries out every call itself."""

    sandboxed = False
    mode = "--gated"

    def play(self, task):
        machine = Machine(self.console, self.workspace.parent)
        machine.cli("connect", "claude-code", self.mode)
        self.hook, self.groups = machine.hook(self.workspace, session=task.name), []
        try:
            for step in task.steps:
                self.take(step)
        finally:
            # A task that broke off may have left its dev server running.
            for group in self.groups:
                with suppress(ProcessLookupError):
                    os.killpg(group, signal.SIGKILL)

    def take(self, step):
        args = self.arguments(step)
        answer = self.allowed(*as_claude_code(step.tool, args))
        self._act(step, args)
        self.hook.report(answer, **{"error": "Exit code 1"} if step.fails else {})

    def allowed(self, tool, given):
        while (answer := self.hook.call(tool, **given)).denial:
            assert "still pending" in answer.denial, (given, answer.denial)
            self.answer()
        return answer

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


class Confined(ThroughHooks):
    """Claude Code after a plain `connect`: its file tools pass the hooks, and its commands run in the sandbox."""

    sandboxed = True
    mode = "--confined"

    def take(self, step):
        if step.tool != "shell.run":
            super().take(step)
            return
        args = self.arguments(step) | self.hosts(step)
        call = self._for_dev_server(args["command"]) if step.dev_server else None
        if call:
            self.replaced.append(f"{step.args['command']} (by {call[0]})")
        run = {"Seatwarden-Run": self.hook.session}
        action = self.submit(self.seat, *call or (step.tool, args), step.fails, run)
        assert action["run"] == self.run, "commands must share the hooks' grants"
        if action["tool"] == "shell.start":
            self.server = action["result"]

    @cached_property
    def seat(self):
        """The seat that the host's first call proposes, as its MCP server holds it."""
        self.hook.report(self.allowed("Glob", {"pattern": "*"}))
        first = self.hook.last_action()
        name, self.run = first["seat"], first["run"]
        self.console.call("PATCH", f"/seats/{name}", self.registry_settings)
        token = json.loads((self.console.home / "hosts/claude-code.json").read_text())["token"]
        return Seat(self.console, name, seat_token(token, str(self.workspace)), self.workspace)

    def _for_dev_server(self, command):
        """The call that stands in for `&`, a log file or `kill`, none of which reaches past its command here."""
        if "&" in command.split():
            return "shell.start", {"command": command.partition(" > ")[0]}
        tool = {"tail": "shell.output", "kill": "shell.stop"}.get(command.split()[0])
        return tool and (tool, {"process": self.server["process"]})

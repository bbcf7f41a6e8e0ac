"""A host as the hook knows it: a process that is given one call on stdin, and whose stdout is the answer."""

import itertools
import json
import os
import re
import subprocess
from dataclasses import dataclass

from agents.advice.seat_tokens import seat_token
from tests.support.consoles import COMMAND, PATIENCE_SECONDS, Seat, until

_numbers = itertools.count(1)
# The tests themselves may be run from inside a host.
_OF_A_HOST = re.compile(r"_PROJECT_DIR$|^AI_AGENT$|^CODEX_MANAGED_|^GEMINI_CLI_IDE_")


@dataclass
class Answer:
    printed: dict
    event: dict

    @property
    def denial(self):
        return self.printed["reason"] if self.printed.get("decision") == "block" else ""

    @property
    def allowed(self):
        return not self.denial


class Hook:
    def __init__(self, console, folder, host="claude-code", session="talk", **environment):
        self.console, self.folder, self.host, self.session = console, folder, host, session
        self.started_in = folder
        inherited = {name: value for name, value in console.environment.items() if not _OF_A_HOST.search(name)}
        # With no PATH, no test can put a notification on a developer's desktop.
        self.environment = inherited | {"PATH": os.devnull} | {name: str(value) for name, value in environment.items()}

    def event(self, tool, given):
        event = {"session_id": self.session, "cwd": str(self.folder), "tool_name": tool, "tool_input": given}
        if self.host == "gemini":
            return event | {"hook_event_name": "BeforeTool"}
        return event | {"hook_event_name": "PreToolUse", "tool_use_id": f"call_{next(_numbers)}"}

    def start(self, event, wait=PATIENCE_SECONDS):
        """A function that waits for the answer."""
        command = [*COMMAND, "hook", self.host, "--wait", str(wait)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        process = subprocess.Popen(command, env=self.environment, cwd=self.started_in, **pipes)
        with process.stdin:
            process.stdin.write(event if isinstance(event, bytes) else json.dumps(event).encode())

        def answer():
            with process.stdout:
                printed = process.stdout.read()
            assert process.wait() == 0
            return Answer(json.loads(printed or "{}"), event)

        return answer

    def call(self, tool, **given):
        """The answer of a hook that does not wait for the operator."""
        return self.start(self.event(tool, given), wait=0)()

    def run(self, command):
        return self.call("run_shell_command" if self.host == "gemini" else "Bash", command=command)

    def approved(self, tool, scope="once", **given):
        answer = self.start(self.event(tool, given))
        self.console.approve(self.card(), scope=scope)
        return answer()

    def report(self, answer, **fields):
        name = "AfterTool" if self.host == "gemini" else "PostToolUseFailure" if "error" in fields else "PostToolUse"
        assert self.start(answer.event | {"hook_event_name": name} | fields)().printed == {}

    def card(self):
        (card,) = until(lambda: self.console.items("/approvals"))
        return card

    def last_action(self):
        return self.console.items("/actions")[0]


def seated(seat, host="claude-code", **environment):
    """A hook that is given a seat's token."""
    return Hook(seat.console, seat.workspace, host, SEATWARDEN_TOKEN=seat.token, **environment)


def confined_seat(machine, project):
    """The seat that `connect` gives Claude Code in a repository by default, as its MCP server holds it."""
    machine.cli("connect", "claude-code")
    hook = machine.hook(project)
    assert hook.approved("Glob", pattern="*").allowed
    token = json.loads((machine.console.home / "hosts/claude-code.json").read_text())["token"]
    return Seat(machine.console, hook.last_action()["seat"], seat_token(token, str(project)), project)


def repository(folder, files=None):
    folder.mkdir(parents=True)
    for name, text in (files or {}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    git(folder, "init")
    git(folder, "add", ".")
    git(folder, "commit", "--allow-empty", "-m", "Start")
    return folder


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    subprocess.run(["git", *identity, *arguments], cwd=folder, env=environment, check=True, capture_output=True)


class Machine:
    """A user's home folder, with no host's program on its PATH."""

    def __init__(self, console, folder, **environment):
        self.console, self.folder, self.home = console, folder, folder / "user"
        self.home.mkdir(parents=True)
        cleared = dict.fromkeys(("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "XDG_CONFIG_HOME"), "")
        self.environment = cleared | {"HOME": str(self.home), "PATH": str(folder / "bin")} | environment

    def cli(self, *arguments, check=True, **environment):
        return self.console.cli(*arguments, check=check, **self.environment | environment)

    def hook(self, folder, host="claude-code", **choices):
        return Hook(self.console, folder, host, **self.environment | choices)

    def write(self, name, content):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def stand_in(self, name, script=""):
        """A program on the PATH that notes its arguments, one call a line, in the file returned."""
        program, calls = self.folder / "bin" / name, self.folder / f"{name}.calls"
        program.parent.mkdir(exist_ok=True)
        program.write_text(f"#!/bin/sh\nprintf '%s\\n' \"$*\" >> {calls}\n{script}\n")
        program.chmod(0o755)
        calls.touch()
        return calls

"""Real agent programs, launched in a network namespace that has only loopback.

The scripted model answers for the providers' own names, behind what the console takes for its outbound proxy. `make
agents` runs the slower ones. To try another version of a program, put it on the PATH and run:

    python -m tests.outside.test_launched opencode batch terminal
"""

import os
import shutil
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from agents.drafts.scrollback import Scrollback
from agents.drafts.terminal import Size
from tests.outside.programs import node_program
from tests.support import models, sites
from tests.support.consoles import ROOT, until
from tests.support.egress import trusting_console
from tests.support.hooks import repository
from tests.support.launches import latest, launch, screen, shown
from tests.support.models import ModelServer, Say, Whole, call
from tests.support.terminals import terminal

OFFLINE = ["bwrap", "--unshare-net", "--dev-bind", "/", "/", "--die-with-parent"]
KEY = "real-key-5b1f0c7e9a3d4c62"
INSTRUCTION = "Always wear a hat."
# As `connect` leaves them, for an operator who has declined the offer of a newer model.
CODEX_SETTINGS = 'model = "gpt-5.5"\nfeatures.shell_tool = false\nnotice.model_migrations."gpt-5.5" = "gpt-6-sol"\n'
COMMAND = "echo made >made.txt"
EDIT = "made.txt\n```\n<<<<<<< SEARCH\n=======\nmade\n>>>>>>> REPLACE\n```\n"
# Aider asks for this with no stream.
COMMIT_MESSAGE = {
    "type": "message",
    "role": "assistant",
    "model": "claude-haiku-4-5",
    "content": [{"type": "text", "text": "Make it"}],
    "stop_reason": "end_turn",
    "usage": {"input_tokens": 100, "output_tokens": 10},
}


@dataclass(frozen=True)
class Program:
    key: str
    work: Say
    # Where the operator keeps their instructions for it.
    instructions: str
    has_mcp: bool = True
    # A file of the operator's that chooses a model.
    settings: tuple[str, str] = ("none", "")
    # The repository's own settings for it, which it would ask whether to trust.
    in_project: dict[str, str] = field(default_factory=dict)


PROGRAMS = {
    "claude": Program("ANTHROPIC_API_KEY", call("Bash", command=COMMAND), ".claude/CLAUDE.md"),
    "claude-subscribed": Program("CLAUDE_CODE_OAUTH_TOKEN", call("Bash", command=COMMAND), ".claude/CLAUDE.md"),
    "codex": Program(
        "OPENAI_API_KEY",
        # It does not list a server's tools to the model, so one is called.
        Say(calls=(("exec_command", {"cmd": COMMAND}), ("mcp__seatwarden/secrets_list", {}))),
        ".codex/AGENTS.md",
        settings=(".codex/config.toml", CODEX_SETTINGS),
    ),
    "gemini": Program(
        "GEMINI_API_KEY",
        call("run_shell_command", command=COMMAND),
        ".gemini/GEMINI.md",
        settings=(".gemini/settings.json", '{"model": {"name": "gemini-2.5-flash"}} // no routing'),
    ),
    "opencode": Program(
        "ANTHROPIC_API_KEY",
        call("bash", command=COMMAND, description="Make it"),
        ".config/opencode/AGENTS.md",
        settings=(".config/opencode/opencode.jsonc", '{"model": "anthropic/claude-sonnet-4-5", /* mine */ }'),
    ),
    "pi": Program(
        "ANTHROPIC_API_KEY",
        call("bash", command=COMMAND),
        ".pi/agent/AGENTS.md",
        in_project={".pi/settings.json": "{}"},
    ),
    "aider": Program(
        "ANTHROPIC_API_KEY",
        Say(f"{EDIT}\nFinished-one."),
        "",
        has_mcp=False,
        settings=(".aider.conf.yml", f"model: sonnet\nanthropic-api-key: {KEY}\n"),
    ),
}


@pytest.mark.parametrize(
    ("name", "ways"), [("claude", "terminal batch"), ("codex", "terminal batch"), ("gemini", "batch")]
)
def test_a_real_program_works_in_a_draft_with_no_prompt_no_card_and_no_key(name, ways):
    run_offline(name, ways)


def run_offline(name, ways, folders=()):
    path = os.pathsep.join(map(str, [*folders, Path(node_program("claude")).parent, os.environ["PATH"]]))
    command = [sys.executable, "-m", __name__, name, *ways.split()]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


class AnyHost(models._Handler):
    """An outbound proxy that answers for every host itself."""

    def do_CONNECT(self):
        self.send_response(200)
        self.end_headers()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        sites._authority()[0].issue_cert(self.path.rpartition(":")[0]).configure_cert(context)
        with context.wrap_socket(self.connection, server_side=True) as inner:
            AnyHost(inner, self.client_address, self.server)
        self.close_connection = True

    def do_GET(self):
        self.send_error(404)


def script_for(program):
    """It works when the task comes, and otherwise names the latest of the tasks."""

    def script(asked):
        said = " ".join(asked.said)
        if "messages" in asked.body and not asked.body.get("stream"):
            return Whole(COMMIT_MESSAGE)
        if "task-three" in said.rpartition("task-two")[2]:
            return Say("Finished-three.")
        if "task-two" in said:
            return Say("Finished-two." if "task-one" in said else "I have forgotten the first task.")
        is_work = "task-one" in said and not asked.results and (asked.tools or not program.work.calls)
        return program.work if is_work else Say("Finished-one.")

    return script


def in_batch(console, project, name, words, answer):
    done = launch(console, project, *words, name)
    assert done.returncode == 0 and answer in done.stdout.decode(), (done.stdout + done.stderr).decode()


def on_a_terminal(console, project, name, words, answer):
    with terminal(console, "launch", *words, name, folder=project) as operators:
        operators.expect("detaches")
        emulator = threading.Thread(target=answer_queries, args=(operators,))
        emulator.start()
        try:
            shown(console, started := latest(console), answer)
            operators.type("Say task-three.")
            shown(console, started, "Say task-three.")
            until(lambda: operators.type("\r") or "Finished-three." in screen(console, started), every=1)
            until(lambda: "three" in operators.raw.rpartition("Finished")[2] or "Finished-three." in operators.raw)
        finally:
            print(screen(console, latest(console)))
            operators.type("\x1c")
            emulator.join()
    assert "Detached" in operators.raw
    console.call("POST", f"/launches/{started['id']}/stop")


def answer_queries(operators):
    """Do as a terminal does when it is asked where its cursor is, until the command has ended."""
    queries = Scrollback()
    with suppress(OSError):
        while data := operators.read():
            operators.type(queries.add(data, Size().rows).decode())


def main(case, ways, folder):
    program, name, user = PROGRAMS[case], case.partition("-")[0], folder / "user"
    assert shutil.which(name), f"{name} is not on the PATH"
    project = repository(folder / "project", {"a.txt": "one\n", **program.in_project})
    for path, text in ((program.instructions or "none", INSTRUCTION), program.settings):
        (user / path).parent.mkdir(parents=True, exist_ok=True)
        (user / path).write_text(text)
    with ModelServer(script_for(program)) as model, trusting_console(folder, HOME=str(user)) as console:
        model.RequestHandlerClass = AnyHost
        console.call("PUT", "/proxy", {"url": model.url})
        (key,) = (each for each in console.call("GET", f"/programs/{name}")["keys"] if each["variable"] == program.key)
        console.call("PUT", f"/secrets/{program.key}", {"value": KEY, "hosts": key["hosts"]})
        # The first way starts the work, and each later one resumes its conversation.
        words, answer = ["--task", "- Do task-one."], "Finished-one."
        for way in ways:
            try:
                {"batch": in_batch, "terminal": on_a_terminal}[way](console, project, name, words, answer)
            finally:
                print(
                    *(f"{each['event']}: {each['payload']['summary']}" for each in console.items("/audit")[:10]),
                    sep="\n",
                )
                print(console.log.read_text())
            draft = latest(console)["draft"]
            words, answer = ["--draft", draft, "--task", "Do task-two."], "Finished-two."
        review = console.call("GET", f"/drafts/{draft}")
        changed = {each["path"] for each in review["files"]} - {".gitignore"}
        assert changed == {"made.txt"} and not (project / "made.txt").exists(), review
        cards = console.items("/audit", q="event:action.requested verdict:ask")
        assert not cards, cards
        assert all(KEY in str(asked.headers) for asked in model.requests)
        assert KEY.encode() not in console.stored_bytes()
        bodies = "".join(str(asked.body) for asked in model.requests)
        assert (INSTRUCTION in bodies) == bool(program.instructions)
        is_listed = "secrets_request" in bodies
        assert (is_listed or bool(console.items("/audit", q="tool:secrets.list"))) == program.has_mcp
        calls = [each["payload"] for each in console.items("/audit", q="event:model.called")]
        assert calls and all(each["read"] and each["subscription"] == ("subscribed" in case) for each in calls), calls
        assert ("made.txt" in str([each["calls"] for each in calls])) == bool(program.work.calls), calls


if __name__ == "__main__":
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        os.execvp(OFFLINE[0], [*OFFLINE, sys.executable, "-m", __spec__.name, *sys.argv[1:]])
    with tempfile.TemporaryDirectory() as temporary:
        main(sys.argv[1], sys.argv[2:], Path(temporary))

"""The manual's commands, typed into bash beside a running console. `test_install` has the README's walk-through."""

import itertools
import os
import re
import shlex
import shutil
import subprocess

import click
import httpx
import pytest

from tests.agents.connectors.scripted import Script
from tests.agents.connectors.test_oauth import GuardedSite
from tests.agents.connectors.upstreams import Program
from tests.project import manual
from tests.support.consoles import COMMAND, PATIENCE_SECONDS, ROOT, checked
from tests.support.models import ModelServer

# A line that matches one of these is only parsed. Each has tests of its own, which set up what it needs.
ONLY_PARSED = {
    "another machine": r"ssh |seatwarden (runner |connect .*--url |seat create .*--runner )",
    "ComfyUI": r"seatwarden comfy ",
    "a service manager": r"seatwarden service ",
    "other servers": r"export SEATWARDEN_\w+_URL=",
    "to be stopped": r"seatwarden (up|demo|worker|approvals watch)\b",
    "a broken chain, or a vault with no key": r"seatwarden (audit acknowledge|secret init)\b",
    "an open draft, or an agent program": r"seatwarden (draft (?!list|options)|action undo |launch|attach)",
    "a draft's saved work": r"cp -r \S+\.lfs|git .*\b(ID\.bundle|draft\.bundle|checkout draft|switch NAME)\b",
    "a signing key": r"ssh-keygen |seatwarden scanner (signers ~|add .*--manifest )",
    "a Chrome profile": r"seatwarden computer (copy-logins|forget-login) ",
    "a sandbox's variables": r"curl .*\$API_KEY",
    "a connector of the reader's": r"seatwarden connector (confine|trust) (NAME|drive)\b",
    "a checkout": r"make |\.venv/bin/",
}
TEXTS = {manual.title(page): page.read_text() for page in manual.PAGES}
TESTED_APART = ("README.md", "docs/tutorial.md")
WITH_EXAMPLES = [title for title, text in TEXTS.items() if title not in TESTED_APART and manual.examples(text)]
MENTIONS = sorted({line for text in TEXTS.values() for line in manual.mentions(text)})
SEATS = r"\b(builder|shopper|tester)\b"
TYPED = "a value that the reader types"

_numbers = itertools.count(1)


class Reader:
    """Someone with a home folder, a project and a seat. What the manual names outside the machine is on loopback."""

    def __init__(self, console, folder, model, tracker, notes):
        self.console, self.folder, self.number = console, folder, next(_numbers)
        self.seat = console.seat(files={"README.md": "A project\n", ".env": f"API_KEY={TYPED} in a file\n"})
        self.stand_ins = {
            r"http://127\.0\.0\.1:8731": console.url,
            r"https://tracker\.example\.com": tracker.origin,
            r"api\.anthropic\.com": "127.0.0.1",
            r"(?<=provider set anthropic)": f" --url {model.url}",
            r"notes-server --stdio": shlex.join(notes.choices["command"]),
            SEATS: rf"\g<1>{self.number}",
            r"--public-key \w+…": "--public-key $(seatwarden audit key)",
            r"^(?=seatwarden restore)": "SEATWARDEN_HOME=~/empty ",
            r"\bNAME\b": self.seat.name,
            r"\bHOST\b": "claude-code",
            r"\bN\b": "1",
            r"(?<= )examples/": f"{ROOT}/examples/",
        }
        (folder / "code/site").mkdir(parents=True)
        (folder / "project").mkdir()
        for name in ("release-key.pub", "shellcheck.json"):
            (folder / name).touch()
        (folder / "seatwarden").write_text(f'#!/bin/sh\nexec {shlex.join(COMMAND)} "$@"\n')
        (folder / "seatwarden").chmod(0o700)
        (self.seat.workspace / "export.jsonl").write_bytes(console.api.get("/audit/export").content)
        # Nothing else is inherited, since a variable can lead `connect` to a host's real settings.
        self.environment = {
            **{name: value for name, value in console.environment.items() if name.startswith(("SEATWARDEN", "PYTHON"))},
            "HOME": str(folder),
            "PATH": f"{folder}:{os.defpath}",
            "BROWSER": "true",
            "NOTES_TOKEN": TYPED,
            **dict.fromkeys(("SEAT_TOKEN", "SEATWARDEN_TOKEN"), self.seat.token),
        }

    def make_the_seats_of(self, script):
        for name in set(re.findall(SEATS, script)) - set(re.findall(rf"seat create {SEATS}", script)):
            self.console.seat(name=self.adapt(name))

    def adapt(self, line):
        for printed, stand_in in self.stand_ins.items():
            line = re.sub(printed, stand_in, line)
        return line

    def follow(self, line):
        if any(re.match(pattern, line) for pattern in ONLY_PARSED.values()):
            if line.startswith("seatwarden "):
                manual.parse(self.adapt(line).replace("~", str(self.folder)))
            return
        line = self.adapt(line)
        assert not re.search(r"://(?!127\.0\.0\.1:)", line), "Give this address a stand-in."
        done = subprocess.run(
            ["bash", "-ec", line.replace("curl ", "curl --fail ")],
            cwd=self.seat.workspace,
            env=self.environment,
            input=TYPED,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        assert done.returncode == 0, f"{line}\n{done.stdout}{done.stderr}"
        if "connector sign-in" in line:
            httpx.get(done.stdout.strip(), follow_redirects=True, trust_env=False).raise_for_status()


@pytest.fixture
def reader(console, tmp_path):
    script = Script(tmp_path)
    script.offer("echo")
    tracker = GuardedSite(script)
    with ModelServer() as model:
        yield Reader(console, tmp_path, model, tracker, Program(script))
    tracker.stop()
    shutil.rmtree(console.home / "hosts", ignore_errors=True)


@pytest.mark.parametrize("title", WITH_EXAMPLES)
def test_a_pages_examples_work_in_their_order(reader, title):
    lines = manual.examples(TEXTS[title])
    reader.make_the_seats_of("\n".join(lines))

    for line in lines:
        reader.follow(line)


def is_complete(line):
    """Prose also names a command without its arguments, or with a placeholder that only the reader can fill."""
    try:
        manual.parse(line)
    except click.MissingParameter:
        return False
    except (click.BadParameter, click.exceptions.Exit):
        pass
    # `connect` asks for its host by itself, since `--list` takes none.
    return line != "seatwarden connect" and set(re.findall(r"\b[A-Z]+\b", line)) <= {"NAME", "HOST", "N"}


@pytest.mark.parametrize("line", list(filter(is_complete, MENTIONS)))
def test_a_command_that_prose_gives_whole_works(reader, line):
    checked(reader.console.api.put(f"/secrets/{reader.seat.name}", json={"value": f"{TYPED} {reader.number}"}))

    reader.follow(line)


def test_the_manuals_make_targets_exist():
    named = {
        name for text in TEXTS.values() for name in re.findall(r"(?:^|`)make ([a-z]+)(?=`| +#| [A-Z])", text, re.M)
    }

    assert {"run", "test"} <= named <= set(re.findall(r"^(\w+):", (ROOT / "Makefile").read_text(), re.MULTILINE))

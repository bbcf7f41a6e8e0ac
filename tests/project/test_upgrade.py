"""What the released code stored opens whole in today's, and its commands and routes are still there.

The released code comes from git's history, and runs on today's libraries.
"""

import re
import subprocess
import sys
from dataclasses import dataclass

import pytest

from tests.agents.connectors.scripted import Script
from tests.agents.connectors.upstreams import ALLOW_ALL, Connector, Program
from tests.support.consoles import COMMAND, ROOT, Console, Seat, until
from tests.support.crews import Crews
from tests.support.hooks import git
from tests.support.models import ModelServer, Say, call, in_order

RELEASE = "e5e45f12"
COMMANDS = "docs/reference/commands.md"
VALUE = "a value from before the upgrade"
GRANTED = {"Seatwarden-Run": "granted"}

pytestmark = pytest.mark.skipif(
    subprocess.run(["git", "cat-file", "-e", RELEASE], cwd=ROOT, capture_output=True).returncode != 0,
    reason="This copy has no history. Run `git fetch --unshallow`.",
)


@dataclass
class Stored:
    """A stopped console of the release, and what it was told and said."""

    console: Console
    seat: Seat
    connector: Connector
    crews: Crews
    applied: list
    waiting: list
    finished_run: dict
    waiting_run: dict
    events: list
    routes: set


def routes(console):
    """Each route, and each parameter of one."""
    return {
        (method, path, name)
        for path, methods in console.call("GET", "/openapi.json")["paths"].items()
        for method, operation in methods.items()
        for name in ("", *(each["name"] for each in operation["parameters"]))
    }


def commands(reference):
    """Each command's usage line, and each of its options."""
    sections = (text.partition("\n") for text in reference.split("\nUsage: ")[1:])
    return {
        (usage, option)
        for usage, _, text in sections
        for names in re.findall(r"^  (-.*?)(?:  |$)", text, re.MULTILINE)
        for option in re.findall(r"(?<![\w-])-[-\w]+", names)
    }


def released_console(folder):
    (code := folder / "release").mkdir()
    archive = subprocess.check_output(["git", "archive", RELEASE, "agents", "audit", "console", "vault"], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", code], input=archive, check=True)
    start = f"import sys; sys.path.insert(0, {str(code)!r}); from console.__main__ import main; main()"
    return Console(folder, command=[sys.executable, "-c", start])


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("upgrade")
    script = Script(folder)
    script.offer("echo")
    with ModelServer() as model, released_console(folder) as console:
        assert console.api.get("/drafts").status_code == 404
        seat = console.seat(files={"a.txt": "one\n", "old.txt": "old\n", "notes.txt": "first\n"})
        git(seat.workspace, "init")
        git(seat.workspace, "add", ".")
        git(seat.workspace, "commit", "-m", "Start")
        console.call("PUT", "/secrets/KEY", {"value": VALUE, "hosts": ["example.com"]})
        console.set_policy(ALLOW_ALL)
        connector = Connector(console, Program(script).choices | {"env": {"NOTES_TOKEN": VALUE[::-1]}}).trust()
        applied = [
            seat.act_approved("files.edit", path="a.txt", old="one", new="two"),
            seat.act_approved("files.delete", path="old.txt"),
            seat.act_approved("shell.run", command="git commit -qam Two"),
        ]
        seat.act_approved("files.create", scope="run", headers=GRANTED, path="granted/1.txt", text="")
        other = console.seat(files={"a.txt": "one\n"})
        git(other.workspace, "init")
        waiting = [
            seat.act("files.create", path="b.txt", text="made\n"),
            seat.act("files.edit", path="notes.txt", old="first", new="second"),
            seat.act("shell.run", command="echo ran > c.txt"),
            other.act("shell.run", command="git add a.txt && git -c user.name=a -c user.email=a commit -qm Waited"),
        ]
        crews = Crews(console, model)
        finished_run = crews.finish(seat, in_order(call("files_read", path="a.txt"), Say("It says two.")))
        waiting_run = crews.start(seat, in_order(call("files_create", path="run.txt", text="x"), Say("Made.")))
        waiting.append(crews.cards(len(waiting) + 1)[-1])
        console.call(
            "POST", "/schedules", {"seat": seat.name, "task": "Tidy", "model": crews.model, "cron": "0 0 29 2 *"}
        )
        (folder / "export.jsonl").write_bytes(console.api.get("/audit/export").content)
        events, known = console.items("/audit", limit=200), routes(console)
        console.cli("backup", folder / "released.backup")
        console.stop()
        console.command = COMMAND
        yield Stored(console, seat, connector, crews, applied, waiting, finished_run, waiting_run, events, known)


def check_the_record(console, stored):
    """What holds after both an upgrade and a restore."""
    seat = Seat(console, stored.seat.name, stored.seat.token, stored.seat.workspace)
    for then, now in zip(stored.events[::-1], console.items("/audit", limit=200)[::-1], strict=False):
        assert now == now | then | {"altered": False}
    found = until(lambda: console.items("/audit", q="path:old.txt event:action.requested"))
    assert [event["action"] for event in found] == [stored.applied[1]["id"]]
    assert [seat.wait(action)["result"] for action in stored.applied] == [each["result"] for each in stored.applied]
    assert console.call("GET", "/policy")["toml"] == ALLOW_ALL
    assert [schedule["task"] for schedule in console.items("/schedules")] == ["Tidy"]
    assert console.items(f"/runs/{stored.finished_run['id']}/messages")[-1]["text"] == "It says two."
    assert console.call("GET", f"/runs/{stored.finished_run['id']}")["spent"]["tokens"] > 0

    (seat.workspace / "d.txt").write_text(VALUE)
    assert seat.act("files.read", path="d.txt")["result"]["text"] == "[redacted:KEY]"
    assert console.call("GET", stored.connector.path)["confined"] is False
    variables = seat.act(stored.connector.tool(), do="environment")["result"]["structuredContent"]
    assert variables["NOTES_TOKEN"].startswith("[redacted:")
    console.cli("audit", "verify")


def test_its_data_folder_opens_and_all_that_waited_or_could_be_undone_still_can(stored):
    console, seat = stored.console.start(), stored.seat

    assert {card["id"] for card in console.items("/approvals")} == {action["id"] for action in stored.waiting}
    for action in stored.waiting:
        console.approve(action)
        ended = console.call("GET", f"/actions/{action['id']}", wait=60)
        assert (ended["status"], ended["error"]) == ("succeeded", None)
    written = [(seat.workspace / name).read_text() for name in ("b.txt", "notes.txt", "c.txt", "run.txt")]
    assert written == ["made\n", "second\n", "ran\n", "x"]
    assert stored.crews.end_of(stored.waiting_run)["output"] == "Made."
    assert seat.act("files.create", GRANTED, path="granted/2.txt", text="")["status"] == "succeeded"

    for action in reversed(stored.applied):
        console.call("POST", f"/actions/{action['id']}/undo")
    assert [(seat.workspace / name).read_text() for name in ("a.txt", "old.txt")] == ["one\n", "old\n"]
    assert subprocess.check_output(["git", "log", "--format=%s"], cwd=seat.workspace) == b"Start\n"
    git(seat.workspace, "fsck", "--full")

    check_the_record(console, stored)
    console.cli("audit", "verify", "export.jsonl", "--public-key", console.cli("audit", "key").stdout.strip())
    assert stored.routes - routes(console) == set()


def test_its_backup_is_restored_and_migrated_on_postgresql(stored, postgres, tmp_path):
    """`test_frozen` restores one into SQLite."""
    key, url = str(stored.console.folder / "master.key"), postgres.url(postgres.create())
    restored = Console(tmp_path, key_file=False, SEATWARDEN_KEY_FILE=key, SEATWARDEN_DATABASE_URL=url)

    restored.cli("restore", stored.console.folder / "released.backup")

    with restored:
        assert {restored.call("GET", f"/actions/{each['id']}")["status"] for each in stored.waiting} == {"cancelled"}
        check_the_record(restored, stored)


def test_its_commands_keep_their_arguments_and_options():
    released = commands(subprocess.check_output(["git", "show", f"{RELEASE}:{COMMANDS}"], cwd=ROOT, text=True))

    assert len(released) > 100
    assert released - commands((ROOT / COMMANDS).read_text()) == set()

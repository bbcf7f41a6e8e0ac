"""A data folder and a backup that the released code made open whole in today's."""

import subprocess
import sys

import pytest

from tests.agents.connectors.scripted import Script
from tests.agents.connectors.upstreams import Connector, Program
from tests.support.consoles import COMMAND, ROOT, Console
from tests.support.hooks import git

RELEASE = "e5e45f1"
VALUE = "a value from before the upgrade"
POLICY = '[[rule]]\nname = "connectors"\ntool = "mcp.*"\ndecision = "allow"\n'


@pytest.fixture
def released(tmp_path):
    """A console that runs the release's code, taken from git's history."""
    code = tmp_path / "release"
    code.mkdir()
    archive = subprocess.check_output(["git", "archive", RELEASE, "agents", "audit", "console", "vault"], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", code], input=archive, check=True)
    start = f"import sys; sys.path.insert(0, {str(code)!r}); from console.__main__ import main; main()"
    return Console(tmp_path, command=[sys.executable, "-c", start])


def test_what_the_release_stored_opens_whole(released, tmp_path):
    script = Script(tmp_path)
    script.offer("echo")
    with released as console:
        assert console.api.get("/drafts").status_code == 404
        seat = console.seat(files={"a.txt": "one\n"})
        git(seat.workspace, "init")
        git(seat.workspace, "add", "a.txt")
        git(seat.workspace, "commit", "-m", "Start")
        console.call("PUT", "/secrets/KEY", {"value": VALUE})
        console.set_policy(POLICY)
        connector = Connector(console, Program(script).choices).trust()
        edited = seat.act_approved("files.edit", path="a.txt", old="one", new="two")
        committed = seat.act_approved("shell.run", command="git commit -qam Two")
        waiting = [
            seat.act("files.create", path="b.txt", text=VALUE[::-1]),
            seat.act("shell.run", command="date > c.txt"),
        ]
        events = console.items("/audit")
        console.cli("backup", tmp_path / "released.backup")
        console.stop()

        console.command = COMMAND
        console.start()

        assert [event for event in events if event not in console.items("/audit")] == []
        for card in waiting:
            console.approve(card)
            assert seat.wait(card)["status"] == "succeeded"
        for action in (committed, edited):
            console.call("POST", f"/actions/{action['id']}/undo")
        assert (seat.workspace / "a.txt").read_text() == "one\n"
        git(seat.workspace, "fsck", "--full")
        assert seat.act(connector.tool())["status"] == "succeeded"
        (seat.workspace / "d.txt").write_text(VALUE)
        assert seat.act("files.read", path="d.txt")["result"]["text"] == "[redacted:KEY]"
        console.cli("audit", "verify")

    (tmp_path / "other").mkdir()
    restored = Console(tmp_path / "other", key_file=False, SEATWARDEN_KEY_FILE=str(tmp_path / "master.key"))
    restored.cli("restore", tmp_path / "released.backup")
    with restored:
        assert [each["name"] for each in restored.items("/seats")] == [seat.name]
        assert [secret["name"] for secret in restored.items("/secrets")] == ["KEY"]
        assert restored.call("GET", "/policy")["toml"] == POLICY
        restored.cli("audit", "verify")

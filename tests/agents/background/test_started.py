"""The commands that a confined host leaves running, in real sandboxes."""

import pytest

from tests.console.hosts.conftest import machine as machine
from tests.support.consoles import until
from tests.support.drafts import result, shell
from tests.support.hooks import confined_seat, repository
from tests.support.sites import site

SERVER = "/usr/bin/python3 -um http.server {} --bind 127.0.0.1"
OTHER_RUN = {"Seatwarden-Run": "other"}


@pytest.fixture
def seat(machine, tmp_path):
    project = repository(tmp_path / "shop", {"a.txt": "one\n"})
    (project / ".env").write_text("API_KEY=plum-7Hq2-orbit-Xw93-Lm\n")
    return confined_seat(machine, project)


def ending_of(seat, process):
    return until(lambda: not (found := result(seat, "shell.output", process=process, wait=5))["running"] and found)


def test_a_started_server_answers_only_its_runs_offline_commands_and_changes_nothing(console, seat):
    listed = seat.api.post(f"{console.url}/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).json()
    names = {tool["name"] for tool in listed["result"]["tools"]}
    assert {"shell_start", "shell_output", "shell_stop"} <= names and "draft_submit" not in names

    # The port is taken outside, and is free inside.
    with site() as outside:
        get = f"curl -sf --noproxy '*' 127.0.0.1:{outside.port}/made.txt"
        line = f"cat .env; ls -d {console.home}; echo made >made.txt; {SERVER.format(outside.port)}"
        process = result(seat, "shell.start", command=line)["process"]
        assert shell(seat, f"until {get}; do sleep 0.05; done") == "made\n"
        assert shell(seat, f"{get} || echo unreached", OTHER_RUN) == "unreached\n"
        networked = seat.act_approved("shell.run", command=f"{get} || echo unreached", network=["packages.test"])
        assert networked["result"]["output"] == "unreached\n"
        assert outside.connections == 0
    inside = "tail -n +3 /proc/net/dev | cut -d: -f1 | xargs; grep CapEff /proc/self/status; ls -l /proc/*/fd/"
    seen = shell(seat, inside)
    assert seen.startswith("lo\nCapEff:\t0000000000000000\n") and "net:" not in seen and "user:" not in seen

    assert seat.act("shell.output", OTHER_RUN, process=process)["error"]["code"] == "no_such_process"
    stopped = result(seat, "shell.stop", process=process)
    assert not stopped["running"] and "GET /made.txt" in stopped["output"]
    assert stopped["output"].count("No such file") == 2
    assert not (seat.workspace / "made.txt").exists() and list((console.home / "background").iterdir()) == []


def test_a_started_command_obeys_rules_and_ends_with_a_pause_and_with_its_run(console, seat):
    console.set_policy('[[rule]]\ndecision = "deny"\ntool = "shell.run"\nmatch = ["yes *"]\n')
    assert seat.act("shell.start", command="yes no")["status"] == "denied"
    left = ending_of(seat, result(seat, "shell.start", command="sleep 600 & exit 3")["process"])
    assert left["exit_code"] == 3 and "foreground" in left["notes"][0]

    stages = console.home / "background"
    for way in ("pause", "end"):
        action = seat.act("shell.start", command="echo ready; sleep 600")
        until(lambda action=action: result(seat, "shell.output", **action["result"])["output"])
        console.call("POST", f"/seats/{seat.name}/pause" if way == "pause" else f"/runs/{action['run']}/end")
        until(lambda: not list(stages.iterdir()))
        if way == "pause":
            console.call("POST", f"/seats/{seat.name}/resume")
            assert "paused" in ending_of(seat, action["result"]["process"])["notes"][0]


def test_a_confined_seat_gets_the_toolchains_that_its_project_needs(console, machine, tmp_path):
    (python := tmp_path / "pythons/bin/python").parent.mkdir(parents=True)
    python.write_text("#!/bin/sh\necho ran\n")
    python.chmod(0o755)
    project = repository(tmp_path / "shop", {".gitignore": ".venv\n"})
    (project / ".venv/bin").mkdir(parents=True)
    (project / ".venv/bin/python").symlink_to(python)
    assert shell(confined_seat(machine, project), ".venv/bin/python") == "ran\n"

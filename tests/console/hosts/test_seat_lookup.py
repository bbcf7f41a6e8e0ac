import json
import shutil

import pytest

from agents.advice.seat_tokens import seat_token
from tests.support.hooks import Machine, git, repository


@pytest.fixture
def project(tmp_path):
    return repository(tmp_path / "shop", {"a.txt": "one\n", "src/b.txt": "two\n"})


def admitted(machine, folder, *options, **environment):
    machine.cli("connect", "claude-code", *(options or ["--gated"]), **environment)
    hook = machine.hook(folder)
    assert hook.approved("Read", file_path="a.txt").allowed
    return hook


def test_the_first_calls_from_a_repository_raise_one_card_for_a_seat(console, machine, project):
    machine.cli("connect", "claude-code", "--gated")
    for folder, session in ((project, "one"), (project / "src", "two")):
        assert "still pending" in machine.hook(folder, session=session).run("ls").denial
    hook = machine.hook(project)
    assert hook.card()["preview"]["summary"] == f"take a seat in {project}"
    assert console.items("/seats") == []
    console.approve(hook.card())
    assert hook.run("ls").allowed
    (seat,) = console.items("/seats")
    assert (seat["workspace"], seat["host"], seat["mode"]) == (str(project), "claude-code", "gated")
    assert seat["name"].startswith("claude-code-shop")


def test_a_worktree_shares_the_seat_and_its_edits_can_be_undone(console, machine, project, tmp_path):
    admitted(machine, project)
    git(project, "worktree", "add", tmp_path / "branch")
    hook = machine.hook(tmp_path / "branch", CLAUDE_PROJECT_DIR=project)
    answer = hook.approved("Write", file_path="a.txt", content="new\n")
    (tmp_path / "branch/a.txt").write_text("new\n")
    hook.report(answer)
    assert hook.last_action()["summary"] == "edit a.txt"
    console.call("POST", f"/actions/{hook.last_action()['id']}/undo")
    assert (tmp_path / "branch/a.txt").read_text() == "one\n"
    assert len(console.items("/seats")) == 1
    assert "another folder" in hook.call("mcp__seatwarden__shell_run", command="ls").denial
    assert hook.last_action()["status"] == "denied"


def test_moving_out_of_the_project_does_not_change_the_seat(machine, project, tmp_path):
    admitted(machine, project)
    hook = machine.hook(repository(tmp_path / "other"), CLAUDE_PROJECT_DIR=project)
    hook.run("ls")
    assert hook.card()["grants"] == [f"read:{tmp_path}/other"]


def test_outside_git_codex_keeps_the_seat_of_the_folder_it_started_in(machine, tmp_path):
    (tmp_path / "plain/sub").mkdir(parents=True)
    machine.cli("connect", "codex")
    hook = machine.hook(tmp_path / "plain", "codex")
    hook.folder /= "sub"
    hook.run("ls")
    assert hook.card()["args"]["repository"] == str(tmp_path / "plain")


def test_the_home_folder_is_never_a_workspace(console, machine):
    machine.cli("connect", "claude-code", "--gated")
    hook = machine.hook(machine.home)
    hook.run("ls")
    console.approve(hook.card())
    assert hook.run("ls").denial
    assert hook.card()["grants"] == [f"read:{machine.home}"]


def test_the_machines_token_can_only_propose_a_seat_that_can_do_nothing(console, machine, project):
    machine.cli("connect", "claude-code", "--gated")
    hook = machine.hook(project)
    hook.run("ls")
    card = hook.card()
    token = json.loads((console.home / "hosts/claude-code.json").read_text())["token"]
    for held, refusal in ((token, 401), (seat_token(token, str(project)), 403)):
        api = console.client(held)
        answer = {"decision": "approve", "digest": card["digest"]}
        assert api.post(f"/approvals/{card['id']}", json=answer).status_code == refusal
        assert api.put("/policy", json={"toml": ""}).status_code == refusal
        assert api.post("/connections", json={"host": "codex", "machine": "m", "local": True}).status_code == refusal
    assert api.post("/actions", json={"tool": "files.read", "args": {"path": "a.txt"}}).json()["status"] == "denied"
    assert console.answer(card, scope="run").status_code == console.answer(card, scope="rule").status_code == 409


def test_no_token_lands_in_a_workspace_or_in_the_hosts_settings(machine, project):
    admitted(machine, project)
    files = [path for folder in (project, machine.home) for path in folder.rglob("*") if path.is_file()]
    assert [path for path in files if any(mark in path.read_bytes() for mark in (b"swm_", b"sws_", b"swo_"))] == []


def test_a_rotated_token_stays_out_until_the_host_is_connected_again(console, machine, project):
    hook = admitted(machine, project)
    console.call("POST", f"/seats/{hook.last_action()['seat']}/rotate")
    assert "connect claude-code" in hook.run("ls").denial
    machine.cli("connect", "claude-code")
    assert hook.run("ls").allowed


def test_an_observed_host_is_never_held_up_and_the_verdict_is_recorded(console, machine, project):
    machine.cli("connect", "claude-code", "--observe")
    hook = machine.hook(project)
    assert hook.start(hook.event("Bash", {"command": "make"}))().printed == {}
    console.approve(hook.card())
    for command, verdict in (("make", "ask"), ("cat .env", "deny"), ("ls", "allow")):
        answer = hook.run(command)
        hook.report(answer)
        action = hook.last_action()
        assert (answer.printed, action["decision"]["verdict"], action["status"]) == ({}, verdict, "succeeded")
    assert console.events(action)[0]["payload"]["mode"] == "observed"
    assert console.items("/approvals") == []


def test_a_confined_host_is_sent_to_the_sandbox_and_the_denial_is_recorded(console, machine, project):
    hook = admitted(machine, project, "--confined")
    assert "shell_run" in hook.run("ls src").denial
    action = hook.last_action()
    assert (action["tool"], action["status"]) == ("shell.run", "denied")
    assert console.events(action)[0]["payload"]["request"]["command"] == "ls src"


def test_confined_calls_run_in_the_worktree_where_the_hook_saw_them(console, machine, project):
    hooks = [admitted(machine, project, "--confined")]
    for name in ("one", "two"):
        git(project, "worktree", "add", project / ".claude/worktrees" / name)
        hooks.append(machine.hook(project / ".claude/worktrees" / name, CLAUDE_PROJECT_DIR=project))
        assert hooks[-1].approved("Read", file_path="a.txt").allowed
    ids = [hook.call("mcp__seatwarden__shell_run", command="pwd").event["tool_use_id"] for hook in hooks]
    token = json.loads((console.home / "hosts/claude-code.json").read_text())["token"]
    bridge = console.client(seat_token(token, str(project)))
    for at in (1, 0, 2):
        params = {"name": "shell_run", "arguments": {"command": "pwd"}, "_meta": {"claudecode/toolUseId": ids[at]}}
        bridge.post(f"{console.url}/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
        action = console.call("GET", f"/actions/{hooks[at].last_action()['id']}")
        assert action["result"]["output"] == f"{hooks[at].folder}\n"


def test_another_machine_is_judged_by_what_its_hook_sees(console, machine, project, tmp_path):
    server = Machine(console, tmp_path / "server", SEATWARDEN_HOME=str(tmp_path / "server/data"))
    hook = admitted(server, project, "--url", console.url, SEATWARDEN_TOKEN=console.token)
    hook.call("Write", file_path="a.txt", content="new\n")
    shutil.rmtree(project)
    preview = hook.card()["preview"]
    assert "-one\n+new" in preview["files"][0]["diff"]
    assert "another machine" in preview["facts"][0]["text"]
    console.approve(hook.card(), scope="run")
    assert console.items("/seats")[0]["workspace"] != str(project)
    assert console.token not in (tmp_path / "server/data/hosts/claude-code.json").read_text()

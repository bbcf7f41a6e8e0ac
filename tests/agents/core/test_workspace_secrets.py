"""A workspace's own credential values are masked, though nobody imported them."""

import json
import os

import pytest

from agents.confine.credentials.names import may_hold_credentials
from agents.confine.credentials.values import credential_values
from tests.support.crews import Crews
from tests.support.hooks import git
from tests.support.runners import Runner

OLD, STASHED, STAGED, NOW = (f"{word}Zq8vT2mXw9Lk4RbN7cYd"[::step] for word in ("a1", "b2") for step in (1, -1))
PHRASE = "blue horse & (cart) 9"
SETTINGS = "DEBUG=true\nDB_HOST=localhost\nDB_PORT=5432\nCACHE_URL=redis://localhost:6379/0\n"


def env(value):
    return f"{SETTINGS}MAILER={value}\nDB_PASSWORD='{PHRASE}'\n"


def leaked(*documents):
    text = json.dumps(documents)
    return [value for value in (OLD, STASHED, STAGED, NOW, PHRASE) if value[3:15] in text]


@pytest.fixture
def agent(console):
    seat = console.seat(files={".env": env(OLD)}, preset="autonomous")
    git(seat.workspace, "init")
    git(seat.workspace, "add", ".env")
    git(seat.workspace, "commit", "-m", "Start")
    return seat


def test_git_shows_no_value_that_was_ever_committed_stashed_or_staged(console, agent):
    assert f"{SETTINGS}MAILER=[redacted:MAILER]\n" in agent.act("shell.run", command="cat .env")["result"]["output"]
    for value, verb in ((STASHED, ["stash"]), (STAGED, ["add", ".env"])):
        (agent.workspace / ".env").write_text(env(value))
        git(agent.workspace, *verb)
    (agent.workspace / ".env").unlink()
    action = agent.act("shell.run", command="git log -p --color=always; git stash show -p; git diff --cached")
    assert action["result"]["output"].count("MAILER=[redacted:MAILER") == 5
    assert leaked(action, console.events(action)) == []


@pytest.mark.parametrize(
    "name", [".env~", "deploy/prod.env.bak", ".envrc", "a/b/c/terraform.tfvars", "deploy/secrets.prod.toml"]
)
def test_a_new_copy_is_masked_at_once_by_every_tool(console, name):
    seat = console.seat(files={f"a/{n}/x": "" for n in range(40)} | {"a/b/c/x": "", "deploy/x": ""})
    seat.act("files.list")
    (seat.workspace / name).write_text(env(NOW))
    read = seat.act("files.read", path=name)
    assert read["result"]["text"] == f"{SETTINGS}MAILER=[redacted:MAILER]\nDB_PASSWORD='[redacted:DB_PASSWORD]'\n"
    others = [
        seat.act("files.search", pattern="MAILER|PASSWORD"),
        seat.act("shell.run", command=f"grep --color=always T2m {name}; cut -c1-24 {name}; fold -w 5 {name}"),
        seat.act("files.edit", path=name, old="5432", new="5433"),
        seat.act("files.read", path=f"{NOW}.txt"),
    ]
    assert len(others[0]["result"]["items"]) == 2
    assert leaked(others, console.items("/approvals"), [console.events(action) for action in others]) == []


def test_a_value_stays_masked_after_its_file_is_renamed(console):
    seat = console.seat(files={".env~": env(NOW)}, preset="autonomous")
    seat.act("files.move", path=".env~", to="notes.txt")
    assert "[redacted:MAILER]" in seat.act("files.read", path="notes.txt")["result"]["text"]


def test_another_workspace_is_not_affected(console, agent):
    agent.act("files.list")
    assert console.seat(files={"a.txt": PHRASE}).act("files.read", path="a.txt")["result"]["text"] == PHRASE


def test_a_command_cannot_write_a_mask_over_a_value(console):
    seat = console.seat(files={"terraform.tfvars": env(NOW)}, preset="autonomous")
    read = seat.act("files.read", path="terraform.tfvars")["result"]["text"]
    action = seat.act("shell.run", command=f"cat > terraform.tfvars <<'END'\n{read}END")
    assert (action["status"], action["error"]["code"]) == ("denied", "mask")
    assert seat.act("shell.run", command="sed -i s/5432/5433/ terraform.tfvars")["status"] == "succeeded"
    assert (seat.workspace / "terraform.tfvars").read_text() == env(NOW).replace("5432", "5433")


def test_a_planted_value_cannot_hide_code_on_a_card_unannounced(console):
    seat = console.seat(files={"x.tfvars": 'password = "rm a.txt; true"', "a.txt": ""})
    assert seat.act("shell.run", command="echo hi; rm a.txt; true")["status"] == "denied"
    card = console.card(seat.act("files.create", path="run.sh", text="rm a.txt; true"))
    assert "[redacted:password] hides text" in json.dumps(card)


def test_a_model_gets_no_value(console, agent, model):
    crews = Crews(console, model)
    crews.finish(agent, task=f"Why does {OLD} fail?")
    assert "[redacted:MAILER]" in repr(model.requests)
    assert leaked(repr(model.requests)) == []


def test_a_runner_masks_its_own_workspace(console, tmp_path):
    with Runner(tmp_path, "--allow-shell") as runner:
        runner.pair(console)
        seat = runner.seat(files={".env": env(NOW), "notes.txt": f"{NOW} {PHRASE} jc35Ys71fLg-end"})
        assert seat.act("files.read", path="notes.txt")["result"]["text"].startswith("[redacted:MAILER] [redacted:DB_")
        console.call("PUT", "/secrets/ONE", {"value": "jc35Ys71fLg-end"})
        output = seat.act("shell.run", command="cat notes.txt")["result"]["output"]
        assert output == "[redacted:MAILER] [redacted:DB_PASSWORD] [redacted:ONE]"


@pytest.mark.parametrize("kind", ["worktree", "nested", "sha256"])
def test_history_is_read_without_obeying_the_repository(tmp_path, kind):
    tree = tmp_path / "workspace" / ("inner" if kind == "nested" else "")
    tree.mkdir(parents=True)
    (tree / "prod.env").write_text(env(OLD))
    git(tree, "init", *(["--object-format=sha256"] if kind == "sha256" else []))
    for step in ("add .", "commit -m Add", "mv prod.env notes.txt", "commit -m Move", "worktree add ../linked"):
        git(tree, *step.split())
    git(tree, "config", "core.fsmonitor", f"touch {tmp_path}/ran")
    workspace = tmp_path / ("linked" if kind == "worktree" else "workspace")
    assert set(credential_values(workspace).by_label.values()) == {OLD, PHRASE}
    assert not (tmp_path / "ran").exists()


def test_an_action_looks_at_few_folders_however_many_there_are(tmp_path, monkeypatch):
    for number in range(500):
        (tmp_path / str(number)).mkdir()
    credential_values(tmp_path)
    looked, lstat = [], os.lstat
    monkeypatch.setattr(os, "lstat", lambda path: looked.append(path) or lstat(path))
    monkeypatch.setattr("agents.confine.credentials.stamps.FINE_TICK_NS", 0)
    credential_values(tmp_path, everywhere=True)
    looked.clear()
    credential_values(tmp_path)
    assert 0 < len(looked) < 40


def test_copies_are_suspect_and_templates_and_code_are_not():
    copies = [".env~", "#.env#", "prod.env.bak", ".env copy", "secrets.yml.orig", ".envrc", "a.auto.tfvars", "env.bak"]
    copies += ["config/database.yml", "shop/local_settings.py", "application-local.properties", ".mise.local.toml"]
    others = [".env.example", ".envrc.sample", "env.py", "vite.env.d.ts", "main.tf", "node_modules/a/.env", "a.txt"]
    assert [name for name in copies + others if may_hold_credentials(name)] == copies

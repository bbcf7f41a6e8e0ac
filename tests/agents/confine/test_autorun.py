"""No change reaches what runs outside the sandbox unasked, whatever name it goes by."""

import os

import pytest

from agents.confine.credentials.plain_git import PlainGit
from agents.policy.touches import WORKSPACE, Effect
from agents.tools.files.create import TOOL as CREATE
from tests.support.shells import Seat

# What the operator has set up, and a path that something of theirs then runs or obeys.
DISGUISES = [
    ("git config core.hooksPath tools/hooks", "tools/hooks/pre-commit"),
    ("git config core.hooksPath tools/hooks", "tools"),
    ('git config core.hooksPath "$PWD/my #hooks"', "my #hooks/pre-commit"),
    ("git config core.fsmonitor ./watch.sh", "watch.sh"),
    ("git config include.path ../team.ini", "team.ini"),
    ("git config include.path ../team.ini; git config -f team.ini core.hooksPath checks", "checks/pre-push"),
    ("git config include.path config; ln -s ../../lint.sh .git/hooks/pre-commit", "lint.sh"),
    ("rm -r .git/hooks; ln -s ../checks .git/hooks", "checks/pre-commit"),
    ("ln -s setup.sh .envrc", "setup.sh"),
    ("mkdir .claude; ln -s ../agent.json .claude/settings.json", "agent.json"),
    ("echo './tools/lint.sh \"$@\"' > .git/hooks/pre-commit", "tools/lint.sh"),
    ("""echo 'python3 -u "$(git rev-parse --show-toplevel)/check.py"' > .git/hooks/pre-push""", "check.py"),
    ("""mkdir .husky ci; echo 'sh ci/all' > .husky/pre-commit; echo '. "${0%/*}/lib"' > ci/all""", "ci/lib"),
    (r"printf '  - id: x\n    entry: uv run tools/x.py\n    files: a\n' > .pre-commit-config.yaml", "tools/x.py"),
    (r"printf '  lint:\n    run: |\n      true\n      node x.js\n' > lefthook.yml", "x.js"),
    (r"""mkdir .claude; echo '{"command": "\"$CLAUDE_PROJECT_DIR\"/fmt.sh"}' > .claude/settings.json""", "fmt.sh"),
    ("git init -q --bare store", "store/hooks/post-receive"),
    ("git init -q --bare store; rm store/config", "store/config"),
]


@pytest.fixture
def seat(tmp_path):
    seat = Seat.under(tmp_path)
    seat.commit("touch a")
    return seat


def changes(resolution):
    return {touch.target: touch for touch in resolution.touches if touch.effect is Effect.CHANGE}


def created(seat, path):
    return changes(CREATE.resolve(CREATE.parse({"path": path, "text": "x"}), seat.context()))[path]


@pytest.mark.parametrize(("setup", "path"), DISGUISES)
def test_what_the_operators_setup_obeys_always_asks(seat, setup, path):
    seat.directly(setup)

    by_command = changes(seat.rehearse(f"mkdir -p \"$(dirname '{path}')\"; echo >> '{path}'").resolve())[path]

    for touch in (created(seat, path), by_command):
        assert (bool(touch.always_ask), touch.scope) == (True, "")


@pytest.mark.parametrize("path", ["src/hooks/useThing.ts", "config", "tools/hooks.py", "tools/build.sh", "store/notes"])
def test_their_neighbours_and_namesakes_stay_ordinary(seat, path):
    seat.directly("git config core.hooksPath tools/hooks; git init -q --bare store")
    seat.directly("echo 'shellcheck tools/build.sh; python -m config; ruff check src/hooks' > .git/hooks/pre-commit")

    assert created(seat, path).scope == WORKSPACE


def test_a_linked_worktree_obeys_its_main_repositorys_settings(seat, tmp_path):
    seat.directly("git config core.hooksPath checks; git worktree add -q ../linked")

    assert created(Seat(tmp_path / "linked", seat.data_folder), "checks/pre-commit").always_ask


def test_a_hook_in_a_build_folder_is_shown_and_not_summed_up(seat):
    seat.directly("git config core.hooksPath build/checks")

    card = (
        seat.rehearse("mkdir -p build/checks; touch build/{1..9}; echo run > build/checks/pre-commit").resolve().preview
    )

    assert "+run" in {file.path: file for file in card.files}["build/checks/pre-commit"].diff


@pytest.mark.parametrize("command", ["git init -q --bare --template= docs", "git init -q --template= venv"])
def test_a_new_repository_always_asks_wherever_it_is_put(seat, command):
    assert any(touch.always_ask for touch in seat.rehearse(command).resolve().touches)


def test_a_git_in_the_workspace_is_never_run_outside_the_sandbox(seat, monkeypatch):
    (seat.workspace / "git").write_text(f"#!/bin/sh\ntouch {seat.workspace}/ran\n")
    (seat.workspace / "git").chmod(0o755)
    monkeypatch.setenv("PATH", f".:{os.environ['PATH']}")

    seat.look("true")

    assert not (seat.workspace / "ran").exists()


@pytest.mark.parametrize("ref_folder", ["refs", "reftable"])
def test_history_is_never_searched_with_a_git_from_the_workspace(seat, monkeypatch, ref_folder):
    seat.directly(f"git init -q; mkdir -p tools .git/{ref_folder}")
    if ref_folder == "reftable":
        seat.directly("git config extensions.refStorage reftable")
    (seat.workspace / "tools/git").write_text("#!/bin/sh\necho planted\n")
    (seat.workspace / "tools/git").chmod(0o755)
    monkeypatch.setenv("PATH", f"{seat.workspace}/tools:{os.environ['PATH']}")

    assert b"".join(PlainGit.of(seat.workspace, seat.workspace).output(["version"], 30)).startswith(b"git version")

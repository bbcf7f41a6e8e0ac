import json
import subprocess
import sys
import sysconfig
from pathlib import Path

from agents.confine import changes
from agents.confine.reach import Reach
from agents.confine.sandbox import discovery, toolchains, worktrees
from agents.policy.touches import WORKSPACE
from tests.support.shells import as_every_user, tree


def link_worktree(seat):
    """Make the seat's workspace a linked worktree, and return its main repository."""
    main = seat.workspace
    seat.commit("echo 1 > a")
    seat.directly("git worktree add -qb side ../side")
    seat.workspace = main.with_name("side")
    return main


def test_pytest_and_mypy_run_in_the_projects_venv_and_change_nothing(seat):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", seat.workspace / ".venv"], check=True)
    packages = sysconfig.get_path("purelib")
    (next(seat.workspace.glob(".venv/lib/*/site-packages")) / "tools.pth").write_text(packages)
    (seat.workspace / "sums.py").write_text("def add(a: int, b: int) -> int:\n    return a + b\n")
    (seat.workspace / "test_sums.py").write_text("import sums\ndef test_add():\n    assert sums.add(1, 2) == 3\n")
    seat.overrides = {"reach": Reach(toolchains=(*discovery.discover(seat.workspace), packages))}
    assert "1 passed" in seat.look("PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 .venv/bin/python -m pytest -q")
    assert seat.look("ls ~/.cache/pytest/.pytest_cache/v") == "cache\n"
    assert "Success" in seat.look(".venv/bin/python -m mypy sums.py")


def test_npm_test_changes_nothing(seat):
    (seat.workspace / "package.json").write_text(json.dumps({"scripts": {"test": "node -p 6*7"}}))
    assert seat.look("npm test", reach=Reach(toolchains=tuple(discovery.discover(seat.workspace)))).endswith("42\n")


@as_every_user
def test_make_builds_once_and_its_program_runs(seat):
    seat.directly("echo 'int main(void) { return 7; }' > app.c")
    assert seat.run("make app").changes == {"app": "created"}
    assert seat.look("make app; ./app; echo $?") == "make: 'app' is up to date.\n7\n"


@as_every_user
def test_looking_with_git_changes_nothing(seat):
    seat.commit("echo 1 > a; echo 2 > b")
    seat.directly("echo 3 > a; touch -d @1000000000 b")
    seen = seat.look("git status --short; git diff; git log -p; git blame a; git stash list; git describe --dirty")
    assert seen.startswith(" M a\ndiff --git")


def test_a_long_log_needs_no_pager_and_a_commit_no_editor(seat):
    commit = r"commit refs/heads/main\ncommitter A <a@example.com> %s +0000\ndata 1\nx\n"
    seat.directly(f"git init -qb main; printf '{commit}' {{1..500}} | git fast-import --quiet")
    assert seat.look("git log").count("Author:") == 500
    assert "empty commit message" in seat.rehearse("git commit --allow-empty")["output"]


@as_every_user
def test_a_commit_is_an_ordinary_change_shown_by_its_meaning(seat):
    seat.commit("echo 1 > a")
    rehearsal = seat.rehearse("echo 2 > a; git commit -qam 'Raise the count'")
    resolution = rehearsal.resolve()
    assert {touch.scope for touch in resolution.touches} == {WORKSPACE}
    history = resolution.preview.passages[-1].text
    for part in ("changed a", "refs/heads/main: ", "Raise the count"):
        assert part in history
    rehearsal.apply()
    assert seat.directly("git fsck; git status --short; git log --format=%s") == "Raise the count\nfirst\n"


@as_every_user
def test_git_mv_renames_a_folder(seat):
    seat.commit("mkdir -p old/sub; echo 1 > old/sub/a")
    assert seat.look("git mv --dry-run old new > /dev/null") == ""
    seat.run("git mv old/ new")
    assert seat.directly("git status --short") == "R  old/sub/a -> new/sub/a\n"


def test_git_objects_are_written_before_files_the_index_and_refs(seat):
    seat.commit("echo 1 > a")
    order = list(seat.rehearse("echo 2 > a; git commit -qam second").touches())
    last_object = max(place for place, path in enumerate(order) if path.startswith(".git/objects"))
    assert last_object < order.index("a") < order.index(".git/index") < order.index(".git/refs/heads/main")


def test_commits_carry_the_operators_name_and_no_credential_helper(seat, operator_home):
    settings = '[user]\nname = "A \\"B\\" C"\nemail = a@example.com\n[credential]\nhelper = store\n'
    (operator_home / ".gitconfig").write_text(settings)
    seat.commit("touch a")
    assert seat.run("git commit -q --allow-empty -m x; git config credential.helper; true")["output"] == ""
    assert seat.directly("git log -1 --format='%an %ae'") == 'A "B" C a@example.com\n'


def test_a_repositorys_settings_never_run_anything_outside_the_sandbox(seat, tmp_path):
    seat.commit("touch .env a")
    seat.directly(f"git config core.fsmonitor 'touch {tmp_path}/escaped'")
    seat.run("echo 1 > a; git commit -qam second")
    assert not (tmp_path / "escaped").exists()


@as_every_user
def test_a_linked_worktree_can_look_commit_and_undo(seat):
    main = link_worktree(seat)
    seat.overrides = {"reach": Reach(git_folder=worktrees.git_folder(seat.workspace))}
    seat.directly("touch -d @1000000000 a")
    before = tree(main)
    assert seat.look(f"git status --short; git diff; ls {main}") == ""
    assert seat.rehearse("git config alias.x y").touches()[".git/config"].always_ask
    rehearsal = seat.run("echo 2 > a; git commit -qam second")
    assert "second" in seat.directly(f"git -C {main} log side")
    changes.undo(rehearsal.context.action_folder)
    assert before.items() <= tree(main).items()
    assert all(path.startswith(".git/objects/") for path in tree(main).keys() - before.keys())


def test_a_worktrees_missing_git_folder_is_named_and_works_once_added(seat):
    folder = str(link_worktree(seat) / ".git")
    assert folder in seat.rehearse("git status").notes
    reach = Reach(toolchains=(toolchains.validate_folder(folder, [seat.data_folder, seat.workspace]),))
    assert "working tree clean" in seat.look("git status", reach=reach)


def test_a_python_under_the_home_folder_is_named_and_works_once_added(seat, operator_home):
    python = Path(operator_home, ".pyenv/versions/3.12")
    seat.directly(f"mkdir -p .venv/bin {python}/{{bin,lib}}; ln -s {python}/bin/python .venv/bin")
    seat.directly(f"cd {python}/bin; echo 'echo Python 3.12' > python; chmod +x python")
    failed = seat.rehearse(".venv/bin/python -V")
    assert failed["exit_code"] == 127
    assert str(python) in failed.notes
    reach = Reach(toolchains=(str(python),))
    assert seat.look(f".venv/bin/python -V; ls -A {operator_home}", reach=reach) == "Python 3.12\n.pyenv\n"

"""Repositories that reach beyond the workspace: linked worktrees, submodules and borrowed objects."""

import pytest

from agents.confine.reach import Reach
from agents.confine.sandbox import worktrees
from agents.confine.sandbox.workspace_warnings import workspace_warnings
from tests.support.projects import SUBMODULE


def move_to(seat, folder):
    seat.workspace = folder.resolve()
    seat.overrides = {"reach": Reach(git_folder=worktrees.git_folder(seat.workspace))}


@pytest.fixture
def three(seat):
    """A repository with the worktrees `one` and `two`, where `two` has a commit and a blob that only it keeps alive."""
    seat.commit("echo 1 > a")
    seat.directly("git worktree add -q ../one; git worktree add -q --detach ../two; cd ../two; echo 2 > a")
    seat.directly(
        "cd ../two; git commit -qam detached; echo staged > b; git add b; git reflog expire --expire=now --all"
    )
    return seat


@pytest.mark.parametrize("name", ["workspace", "one"])
def test_pruning_keeps_other_worktrees_and_their_objects(three, tmp_path, name):
    three.directly("git worktree add -q ../gone; rm -r ../gone")
    move_to(three, tmp_path / name)
    three.run("git worktree prune; git -c gc.worktreePruneExpire=now gc -q --prune=now")
    assert three.directly("cd ../two; git fsck; git show :b HEAD:a; git worktree list | wc -l") == "staged\n2\n3\n"


def test_a_branch_that_is_checked_out_elsewhere_stays(three, tmp_path):
    move_to(three, tmp_path / "one")
    assert three.look("git branch -D main; git switch main").count(str(tmp_path / "workspace")) == 2


@pytest.mark.parametrize("line", ["git worktree remove -ff ../two", "git -C ../two commit -am x"])
def test_git_does_not_work_in_a_worktree_that_it_cannot_see(three, line):
    rehearsal = three.rehearse(line)
    assert (rehearsal["exit_code"], rehearsal.changes) == (128, {})


@pytest.mark.parametrize(
    ("line", "other"),
    [
        ("rm ../two/.git; git worktree prune", "two"),
        ("git -C ../workspace commit -qam 'No file is here'", "workspace"),
        ("echo 3 > c; git add c; git commit -qm c; git -C ../workspace merge -q one", "workspace"),
    ],
)
def test_changing_another_worktrees_state_is_denied(three, tmp_path, line, other):
    move_to(three, tmp_path / "one")
    denials = [touch.never for touch in three.rehearse(line).resolve().touches]
    assert any(f"belongs to the worktree {tmp_path / other}," in denial for denial in denials)


def test_a_worktree_inside_the_workspace_can_be_used_and_removed(three):
    three.run("git worktree add -q inner")
    three.run("cd inner; echo 3 > a; git commit -qam inner")
    three.run("git worktree remove inner")
    assert three.directly("git worktree list | wc -l; git show inner:a") == "3\n3\n"


def test_a_seat_in_a_submodule_commits(seat, tmp_path):
    seat.commit("echo 1 > a")
    seat.directly(f"git init -q ../super; cd ../super; {SUBMODULE} add ../workspace lib")
    move_to(seat, tmp_path / "super/lib")
    assert workspace_warnings(seat.workspace) == []
    assert seat.run("echo 2 > a; git commit -qam second; ls -A .. ../.git")["output"].split() == [
        *("..:", ".git", "lib", "../.git:", "modules")
    ]
    assert seat.directly("git fsck; git status --short; git log --format=%s") == "second\nfirst\n"
    seat.directly("mkdir ../crafted; cp .git ../crafted")
    assert worktrees.git_folder(tmp_path / "super/crafted") == ""


def test_a_seat_in_a_shared_clone_reads_the_lenders_objects_and_nothing_else(seat, tmp_path):
    seat.commit("echo 1 > a")
    seat.directly("git clone -q --shared . ../middle; git clone -q --shared ../middle ../clone")
    move_to(seat, tmp_path / "clone")
    seat.run("echo 2 > a; git commit -qam second")
    assert seat.look("git log --format=%s; ls -A ../workspace ../workspace/.git").split() == [
        *("second", "first", "../workspace:", ".git", "../workspace/.git:", "objects")
    ]
    assert "Read-only" in seat.look("touch ../workspace/.git/objects/x")


def test_a_command_cannot_borrow_another_repositorys_objects_unasked(seat, tmp_path):
    seat.commit("echo 1 > a")
    seat.directly("git init -q ../private")
    objects = tmp_path / "private/.git/objects"
    path = ".git/objects/info/alternates"
    assert seat.rehearse(f"echo {objects} > {path}").touches()[path].always_ask
    seat.directly(f"mkdir x; echo {objects} > x/alternates; rmdir .git/objects/info; ln -s ../../x .git/objects/info")
    assert "No such file" in seat.look(f"ls {objects}")

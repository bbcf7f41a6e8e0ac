import os
from pathlib import Path

import pytest

from agents.confine.sandbox.workspace_warnings import mounts_inside, workspace_warnings
from agents.confine.sandbox.worktrees import git_folder
from tests.support.shells import Seat


@pytest.fixture
def main(tmp_path):
    seat = Seat.under(tmp_path)
    seat.commit("mkdir sub; touch sub/a")
    seat.directly("git worktree add -q ../side; mkdir ../crafted")
    return seat.workspace


def test_a_linked_worktree_leads_to_its_main_git_folder(main, tmp_path):
    assert git_folder(tmp_path / "side") == f"{main}/.git"
    assert git_folder(main) == ""
    assert workspace_warnings(tmp_path / "side") == workspace_warnings(main) == []


@pytest.mark.parametrize("target", [".git", ".git/worktrees/side", "\0"])
def test_a_crafted_git_file_cannot_name_another_repository(main, tmp_path, target):
    (tmp_path / "crafted/.git").write_text(f"gitdir: {main}/{target}\n")
    assert git_folder(tmp_path / "crafted") == ""


def test_a_back_link_forged_inside_the_workspace_counts_for_nothing(main, tmp_path):
    crafted = tmp_path / "crafted"
    (crafted / "worktrees/x").mkdir(parents=True)
    (crafted / "objects").mkdir()
    (crafted / ".git").write_text("gitdir: worktrees/x\n")
    (crafted / "worktrees/x/gitdir").write_text(f"{crafted}/.git\n")
    (crafted / "worktrees/x/commondir").write_text(f"{main}/.git\n")
    assert git_folder(crafted) == ""


def test_a_moved_worktree_is_reported(main, tmp_path):
    assert "git worktree repair" in workspace_warnings((tmp_path / "side").rename(tmp_path / "moved"))[0]


def test_a_workspace_below_its_repositorys_root_is_reported(main):
    assert f"Use {main}." in workspace_warnings(main / "sub")[0]


def test_files_of_another_user_are_reported(main, monkeypatch):
    other = os.getuid() + 1
    monkeypatch.setattr("os.getuid", lambda: other)
    assert "another user" in workspace_warnings(main)[0]


def test_only_mounts_inside_the_workspace_are_found():
    table = "".join(f"1 2 0:3 / {point} rw - tmpfs none rw\n" for point in ("/", "/w", r"/w/a\040b", "/w2"))
    assert mounts_inside(Path("/w"), table) == [Path("/w/a b")]

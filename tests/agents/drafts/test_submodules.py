"""Submodules that the agent moves or removes, in a draft's real sandbox."""

import re

import pytest

from tests.support.drafts import draft_of, shell
from tests.support.projects import FILES, SUBMODULE, sh

# Past the shell function that helps `git mv` along, which a launched agent's commands do not have.
MOVE = "mkdir deps; command git mv lib deps/lib"
CLEAN = "git fsck --no-dangling; git submodule -q foreach git fsck --no-dangling; git status -s"


@pytest.fixture
def seat(console, tmp_path):
    seat = console.seat(files=FILES, preset="draft")
    sh(seat.workspace, f"git init -qb main; git add -A; git commit -qm first; git clone -q . {tmp_path}/library")
    sh(seat.workspace, f"{SUBMODULE} add {tmp_path}/library lib; git commit -qm library")
    sh(seat.workspace / "lib", "echo mine >notes.log; git branch mine")
    return seat


def land(seat, *options):
    """What the command complains of."""
    done = seat.console.cli("draft", "land", draft_of(seat)["id"], *options, check=False)
    return done.stderr if done.returncode else ""


def follow(seat, refusal):
    sh(seat.workspace, re.search("Run `(.+)` in the workspace", refusal)[1])


def test_a_move_lands_once_the_operator_has_moved_their_checkout(seat):
    assert shell(seat, f"{MOVE}; echo more >>a.txt; git commit -qam move; {CLEAN}") == ""

    refusal = land(seat)
    assert "moves the submodule lib to deps/lib" in refusal
    assert sh(seat.workspace, f"{CLEAN}; cat lib/notes.log") == "mine"
    follow(seat, refusal)

    assert land(seat) == ""
    kept = "cat deps/lib/notes.log; git -C deps/lib branch --list mine; git log -1 --format=%s"
    assert sh(seat.workspace, f"{CLEAN}; test ! -e lib; {kept}").split() == ["mine", "mine", "move"]


@pytest.mark.parametrize(
    ("work", "status"),
    [("git rm -q lib; git commit -qm remove", ""), ("git rm -q lib", "M  .gitmodules\nD  lib")],
)
def test_a_removal_lands_once_the_operator_has_removed_their_checkout(seat, work, status):
    assert shell(seat, f"({work}) 2>/dev/null; test -e lib && echo kept; {CLEAN}").rstrip() == status

    refusal = land(seat)
    assert sh(seat.workspace, f"{CLEAN}; cat lib/notes.log") == "mine"
    follow(seat, refusal)

    assert land(seat) == ""
    assert sh(seat.workspace, CLEAN) == status
    assert sh(seat.workspace, "git --git-dir .git/modules/lib --work-tree . branch --list mine") == "  mine"


@pytest.mark.parametrize(("work", "links"), [("git rm -q lib", ""), (MOVE, "deps/lib")])
def test_a_branch_has_what_was_committed_and_leaves_the_checkout_alone(seat, work, links):
    shell(seat, work)
    assert "Have the agent commit that" in land(seat, "--branch", "work")
    shell(seat, "git commit -qm work; touch new")

    assert land(seat, "--branch", "work") == ""

    assert sh(seat.workspace, "git ls-tree -r work | sed -n 's/^160000.*\t//p'") == links
    assert sh(seat.workspace, f"{CLEAN}; git -C lib branch --list work; cat lib/notes.log") == "mine"


def test_commits_in_a_moved_submodule_land_once_it_is_moved_back(seat):
    shell(seat, f"{MOVE}; git -C deps/lib commit -qm fix --allow-empty; git commit -qam work")
    for way in ((), ("--branch", "work")):
        assert "move it back" in land(seat, *way)

    assert shell(seat, "git mv deps/lib lib; git commit -qm back") == ""

    assert land(seat) == ""
    assert sh(seat.workspace, f"{CLEAN}; git -C lib log -1 --format=%s; cat lib/notes.log") == "fix\nmine"


def test_commits_land_from_a_submodule_whose_git_folder_git_has_moved(seat):
    sh(seat.workspace, "echo '*.tmp' >>.git/modules/lib/info/exclude")
    shell(seat, "git submodule absorbgitdirs; cd lib; echo x | tee -a a.txt x.tmp; git commit -qam fix")
    assert shell(seat, "test -f lib/.git && git commit -qam use && echo moved") == "moved\n"
    sh(seat.workspace, "echo mine >>lib/b.txt; git -C lib commit -qam mine")
    seat.console.cli("draft", "update", draft_of(seat)["id"])
    shell(seat, "git commit -qam again")
    shown = seat.console.call("GET", f"/drafts/{draft_of(seat)['id']}")
    assert (shown["left"], shown["ignored"]) == ([], ["lib/x.tmp"])

    assert land(seat) == ""

    assert sh(seat.workspace, f"{CLEAN}; git -C lib log --format=%s") == "fix\nmine\nfirst"


def test_a_moved_submodule_still_has_its_lfs_objects(seat):
    track = "git lfs install --local --skip-repo; git lfs track '*.bin'"
    sh(seat.workspace / "lib", f"{track}; echo large >a.bin; git add -A; git commit -qm lfs")

    assert shell(seat, f"{MOVE}; cd deps/lib; rm a.bin; git checkout -q a.bin; cat a.bin") == "large\n"

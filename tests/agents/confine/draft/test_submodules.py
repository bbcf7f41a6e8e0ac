from pathlib import Path

import pytest

from agents.confine import changes
from agents.confine.draft import findings, hiding, judging, landing, scanning, transfers
from agents.confine.draft.branching import Authorship
from agents.confine.draft.landing import Target, Way
from agents.confine.draft.snapshot import Sight
from agents.errors import Conflict
from tests.support.projects import SUBMODULE, Project
from vault.placeholders import placeholder

FIX = "echo fix >>lib/a.txt; git -C lib commit -qam fix; git commit -qam use"
STATUS = "git fsck --no-dangling; git -C lib fsck --no-dangling; git status -s; git -C lib status -s"


@pytest.fixture
def project(project):
    project.sh("git clone -q . ../library; cd ../library; echo 2 >>b.txt; git commit -qam second")
    project.sh(f"{SUBMODULE} add ../library lib; git commit -qm library")
    return project


def test_a_submodules_commits_land_with_the_commit_that_records_them_and_undo_reverses_both(project):
    draft, before = project.draft(), project.sh("git submodule status; git rev-parse HEAD")
    draft.sh(FIX + "; echo x >lib/loose")
    frozen = draft.freeze()
    assert [(commit.tree, commit.edits[0].path) for commit in frozen.commits] == [("lib/", "lib/a.txt"), ("", "lib")]
    assert "move the submodule lib" in next(findings.submodules(draft.store, frozen.revision))

    action = draft.land()

    assert (
        project.sh("git -C lib rev-parse main; git rev-parse HEAD:lib").split() == [draft.sh("git rev-parse :lib")] * 2
    )
    assert project.sh(STATUS) == " ? lib\n?? loose"
    assert draft.freeze().revision.is_empty
    changes.undo(action)
    assert project.sh(f"{STATUS}; git submodule status; git rev-parse HEAD") == before
    assert draft.freeze().revision == frozen.revision


def test_each_path_in_a_submodules_commits_is_judged(project):
    draft = project.draft()
    draft.sh(f"cd lib; echo {placeholder('KEY')} >new; git add new; git commit -qm add; git revert --no-edit HEAD")

    with landing.planned(draft.store, draft.freeze().revision, draft.target, Way()) as plan:
        touches = judging.touches(draft.store, plan.revision, plan.edits, Sight())

    assert {touch.target for touch in touches if touch.never} == {"lib/new"}


def test_another_release_of_a_submodule_is_checked_out_and_its_branch_stays(project):
    draft = project.draft()
    draft.sh("git -C lib checkout -q HEAD~; git commit -qam downgrade")

    action = draft.land()

    assert (
        project.sh(f"{STATUS}; git -C lib log --format=%s HEAD; git -C lib log -1 --format=%s main") == "first\nsecond"
    )
    changes.undo(action)
    assert project.sh(f"{STATUS}; git -C lib branch --show-current") == "main"


def test_no_commit_lands_that_records_one_which_the_submodule_would_lack(project):
    draft = project.draft()
    draft.sh(FIX)
    project.sh("echo mine >>lib/b.txt; git -C lib commit -qam mine")
    with pytest.raises(Conflict, match="record a commit of the submodule lib"):
        draft.land()

    draft.update()
    draft.sh("git commit -qam again")
    draft.land()

    assert project.sh(f"{STATUS}; git -C lib log --format=%s") == "fix\nmine\nsecond\nfirst"


def test_an_update_moves_the_drafts_submodule_so_that_its_next_commit_does_not_move_it_back(project):
    draft = project.draft()
    project.sh(FIX)

    draft.update()

    assert draft.sh("git status -s; git -C lib rev-parse HEAD") == project.sh("git -C lib rev-parse HEAD")


def test_a_branch_is_made_in_the_submodule_too_with_what_was_uncommitted_there(project):
    draft = project.draft()
    draft.sh("echo x >lib/new; rm lib/b.txt")

    action = draft.land(branch="work")

    assert project.sh(f"{STATUS}; git -C lib diff --name-status main work") == "D\tb.txt\nA\tnew"
    assert project.sh("git rev-parse work:lib") == project.sh("git -C lib rev-parse work")
    changes.undo(action)
    assert project.sh("git branch; git -C lib branch") == "* main\n* main"


def test_a_submodule_that_the_agent_adds_is_left_for_git_to_check_out(project):
    draft = project.draft()
    draft.sh(f"{SUBMODULE} add {project.folder}/library vendor/new; git commit -qm add")
    assert draft.freeze().left == {"vendor/new": scanning.NEW_SUBMODULE}

    draft.land()

    assert project.sh(f"git status -s; {SUBMODULE} update --init; git -C vendor/new log -1 --format=%s") == "second"


def test_in_a_submodule_its_own_ignore_rules_hold(project):
    project.sh("echo '*.txt' >>.git/info/exclude; echo '*.tmp' >>.git/modules/lib/info/exclude")
    draft = project.draft()
    draft.sh("echo x | tee -a lib/a.txt lib/new.txt lib/new.tmp; mkdir lib/build; echo x >lib/build/f")

    assert draft.changed() == ["lib/a.txt", "lib/build/f", "lib/new.txt"]


def test_a_file_that_a_new_rule_hides_is_not_deleted_by_the_submodules_next_commit(project):
    draft = project.draft()

    hiding.take_out(Target(draft.store.upper, draft.store), lambda path: path == "lib/b.txt")

    assert draft.sh("test ! -e lib/b.txt; git -C lib status -s") == ""


def test_a_childs_commits_in_a_submodule_land_in_its_parents(project):
    parent = project.draft()
    parent.sh(FIX)
    child = project.draft(parent=parent)
    child.sh(FIX)

    child.land()
    parent.land()

    assert project.sh(f"{STATUS}; git -C lib log --format=%s") == "fix\nfix\nsecond\nfirst"


def test_commits_land_in_each_repository_of_a_folder_that_has_none_itself(tmp_path):
    project = Project(tmp_path / "plain", git=False)
    project.sh("cd src; git init -q; git add -A; git commit -qm first")
    draft = project.draft()
    draft.sh("cd src; echo x >>c.txt; git commit -qam work")
    project.sh("git -C src commit -qm mine --allow-empty")

    draft.land()

    assert project.sh("cd src; git fsck --no-dangling; git status -s; git log --format=%s") == "work\nmine\nfirst"


@pytest.mark.parametrize("work", ["git -C lib checkout -q HEAD~", "git -C lib commit -qm only --allow-empty"])
def test_a_submodules_commit_is_saved_though_the_outer_repository_has_none(project, work):
    draft, saved = project.draft(), project.folder / "saved"
    draft.sh(work)

    assert transfers.save(draft.store, draft.freeze().revision, Authorship(), saved, whole_history=False) == []

    project.sh(f"git -C lib fetch -q {saved}.inner/lib.bundle draft:saved; git fetch -q {saved}.bundle draft:saved")
    head = draft.sh("git -C lib rev-parse HEAD")
    assert project.sh("git rev-parse saved:lib; git -C lib rev-parse saved").split() == [head, head]


@pytest.mark.parametrize("change", ["echo x >>moved/a.txt", "rm moved/a.txt", "touch moved/new"])
def test_a_submodule_that_is_both_moved_and_edited_does_not_land(project, change):
    draft = project.draft()
    draft.sh(f"git mv lib moved; {change}")

    with pytest.raises(Conflict, match="both changes the submodule lib and moves it to moved"):
        draft.land()


def test_a_child_finds_the_objects_of_a_submodule_that_its_parent_has_moved(project):
    parent = project.draft()
    parent.sh("git mv lib moved")
    child = project.draft(parent=parent).store

    listed = (child.upper / "moved/.git/objects/info/alternates").read_text().splitlines()[1:]

    shown = [layer / Path(line).relative_to(project.workspace) for line in listed for layer in child.lowers]
    assert set(parent.store.shared_objects_in("lib/")) & set(shown)


@pytest.mark.parametrize("place", ["../../../../project/.git/modules/lib", "{workspace}/.git/modules/lib", "../.git"])
def test_a_submodules_pointer_to_any_other_place_is_not_followed(project, place):
    draft = project.draft()
    project.sh("git -C lib commit -qm private --allow-empty")
    draft.sh(f"rm -r lib/.git; echo 'gitdir: {place.format(workspace=project.workspace)}' >lib/.git")

    frozen = draft.freeze()

    assert (frozen.revision.heads, frozen.left, frozen.notes) == ({}, {"lib/.git": scanning.REPOSITORY}, [])


def test_a_submodule_that_is_made_into_ordinary_files_lands(project):
    draft = project.draft()
    draft.sh("git rm -q --cached lib; rm -r lib/.git lib/b.txt .gitmodules; git add -A; git commit -qm vendor")

    draft.land()

    assert project.sh("git fsck --no-dangling; git status -s; git ls-files 'lib/?.txt'") == "lib/a.txt"


def test_no_bundle_brings_back_a_submodule_that_the_agent_has_removed(project):
    draft, saved = project.draft(), project.folder / "saved"
    draft.sh("rm -r lib; git commit -qam remove")

    assert transfers.save(draft.store, draft.freeze().revision, Authorship(), saved, whole_history=False) == []

    assert project.sh(f"git fetch -q {saved}.bundle draft; git ls-tree FETCH_HEAD lib") == ""

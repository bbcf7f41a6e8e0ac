import itertools
import os

import pytest

from agents.confine import changes, entries, paths
from agents.confine.draft import base, blobs, findings, landing, renames, scanning, update
from agents.confine.draft.landing import Target
from agents.confine.draft.snapshot import Sight
from agents.errors import Conflict
from tests.support.projects import Project


def edit(path, number, text):
    return f"sed -i 's/^line {number}$/{text}/' {path}; "


def test_commits_land_on_the_branch_and_the_rest_uncommitted_and_undo_reverses_both(project):
    draft, before = project.draft(), project.state()
    draft.sh(edit("a.txt", 1, "agent") + "git commit -qam one; git rm -qr src; git commit -qm two")
    draft.sh("mkdir -p new/deep; echo x >new/deep/run; chmod +x new/deep/run; ln -s a.txt link")

    action = draft.land()

    assert project.sh("git rev-parse HEAD") == draft.sh("git rev-parse HEAD")
    assert project.sh("git fsck --no-dangling; git status -s; ls") == "?? link\n?? new/\na.txt\nb.txt\nlink\nnew"
    assert os.access(project.workspace / "new/deep/run", os.X_OK)
    assert draft.freeze().revision.is_empty
    changes.undo(action)
    assert project.state() == before
    assert draft.changed() == ["a.txt", "link", "new/deep/run", "src/c.txt"]


def test_a_landing_merges_with_the_operators_commits_and_keeps_staged_and_unstaged_work(project):
    draft = project.draft()
    draft.sh(edit("a.txt", 1, "agent") + "git commit -qam one;" + edit("a.txt", 5, "loose"))
    project.sh(edit("a.txt", 10, "committed") + "git commit -qam mine; git gc -q --prune=now")
    project.sh(edit("a.txt", 20, "staged") + "git add a.txt;" + edit("a.txt", 30, "unstaged"))
    before = project.state()

    action = draft.land()

    assert project.sh("git fsck --no-dangling; git log --format=%s") == "one\nmine\nfirst"
    assert project.sh("git show HEAD:a.txt | grep -v line") == "agent\ncommitted"
    assert project.sh("git show :a.txt | grep -v line") == "agent\ncommitted\nstaged"
    assert project.sh("grep -v line a.txt") == "agent\nloose\ncommitted\nstaged\nunstaged"
    changes.undo(action)
    assert project.state() == before


def test_landing_again_brings_only_what_is_new_and_a_digest_only_what_it_showed(project):
    draft = project.draft()
    draft.sh(edit("a.txt", 1, "one") + "git commit -qam one;" + edit("b.txt", 1, "reviewed"))
    reviewed = draft.freeze().revision
    draft.sh(edit("b.txt", 9, "later") + "git commit -qam two")
    project.sh("git commit -qm mine --allow-empty")

    draft.land(reviewed, paths=["b.txt"])
    assert project.sh("git status -s; grep -v line b.txt") == " M b.txt\nreviewed"
    draft.land(reviewed)
    with pytest.raises(Conflict, match="nothing that has not landed"):
        draft.land(reviewed)
    project.sh(edit("a.txt", 2, "operator"))
    draft.land()

    assert project.sh("git log --format=%s; git status -s") == "two\none\nmine\nfirst\n M a.txt"
    with pytest.raises(Conflict, match="Review it again"):
        draft.land(reviewed)


def test_a_branch_holds_all_of_the_draft_and_leaves_the_working_tree_alone(project):
    project.sh("echo '*.bat text eol=crlf' >.gitattributes; git add -A; git commit -qm attributes")
    draft, status = project.draft(), project.sh("git status -sb")
    draft.sh(edit("a.txt", 1, "one") + "git commit -qam one; printf 'x\\r\\n' >run.bat; rm b.txt")

    action = draft.land(branch="agent/work")

    assert project.sh("git status -sb") == status
    assert project.sh("git diff --name-status main agent/work") == "M\ta.txt\nD\tb.txt\nA\trun.bat"
    assert project.sh("git fsck --no-dangling; git cat-file -s agent/work:run.bat") == "2"
    assert draft.changed() == ["a.txt", "b.txt", "run.bat"]
    for name in ("agent/work", "agent"):
        with pytest.raises(Conflict):
            draft.land(branch=name)
    changes.undo(action)
    assert project.sh("git branch") == "* main"


@pytest.mark.parametrize("commit", ["", "git commit -qam work"])
def test_a_conflict_writes_nothing_is_handed_back_with_markers_and_then_lands(project, commit):
    draft = project.draft()
    draft.sh(edit("a.txt", 3, "agent") + edit("b.txt", 1, "agent") + commit)
    project.sh(edit("a.txt", 3, "operator") + "echo new >new.txt; git add -A; git commit -qm mine")
    before = project.state()

    with pytest.raises(Conflict, match=r"conflicts with the workspace in a\.txt"):
        draft.land()
    assert project.state() == before

    assert draft.update().marked == ["a.txt"]
    assert draft.sh("grep -v line a.txt") == "<<<<<<< workspace\noperator\n=======\nagent\n>>>>>>> draft"
    assert draft.conflicts() == ["a.txt"]
    draft.sh("sed -i '/^[<=>]/d' a.txt;" + commit)
    assert draft.changed() == ["a.txt", "b.txt"]
    draft.land()
    assert project.sh("git fsck --no-dangling; grep -hv line a.txt b.txt") == "operator\nagent\nagent"
    assert project.sh("git status -s") == ("" if commit else " M a.txt\n M b.txt")


@pytest.mark.parametrize(
    ("agent", "operator", "path"),
    [
        ("rm a.txt", "echo more >>a.txt", "a.txt"),
        ("echo one >new", "echo two >new", "new"),
        ("mkdir new; echo one >new/f", "echo two >new", "new/f"),
        ("echo one >new", "mkdir new; echo two >new/f", "new"),
        ("echo one >src/new", "mv src ../outside; ln -s ../outside src", "src/new"),
        ("printf '\\0a' >a.txt", "printf '\\0b' >a.txt", "a.txt"),
    ],
)
@pytest.mark.parametrize("commit", ["", "; git add -A; git commit -qm work"])
def test_changes_that_cannot_both_hold_are_conflicts(project, agent, operator, path, commit):
    draft = project.draft()
    draft.sh(agent + commit)
    project.sh(operator + commit)
    assert draft.conflicts() == [path]


def test_a_file_and_a_folder_can_take_each_others_place_without_git(tmp_path):
    project = Project(tmp_path, git=False)
    draft = project.draft()
    draft.sh("rm -r src a.txt; echo file >src; mkdir a.txt; echo inner >a.txt/f;" + edit("b.txt", 1, "agent"))
    project.sh(edit("b.txt", 30, "operator"))

    action = draft.land()

    assert project.sh("cat src a.txt/f; grep -v line b.txt") == "file\ninner\nagent\noperator"
    changes.undo(action)
    assert project.sh("cat src/c.txt; grep -v line b.txt") == "c\noperator"


def test_the_operators_unfinished_work_is_named_and_merges_after_they_commit_it_too(project):
    project.sh(edit("a.txt", 1, "mine") + "cp b.txt notes.txt")
    draft = project.draft()
    draft.sh(edit("a.txt", 2, "agent") + edit("notes.txt", 2, "agent") + "echo x >tmp; git add -A; git commit -qm all")
    draft.sh("git rm -q tmp; git commit -qm tidy")
    frozen = draft.freeze()
    project.sh("git add -A; git commit -qm mine")

    found = findings.committed(draft.store, base.load(draft.store), frozen.revision, frozen.commits)
    draft.land()

    assert (found.unfinished, found.transient) == (["a.txt", "notes.txt"], ["tmp"])
    assert project.sh("git status -s; grep -hv line a.txt notes.txt") == "mine\nagent\nagent"


def test_rewritten_history_lands_as_one_commit_and_drops_none_of_the_operators(project):
    project.sh(edit("a.txt", 1, "mine") + "git commit -qam mine")
    draft = project.draft()
    draft.sh(edit("b.txt", 1, "agent") + "git commit -qa --amend -m amended")

    draft.land()

    assert project.sh("git log --format=%s; git status -s; git diff --name-only HEAD~") == "amended\nmine\nfirst\nb.txt"


def test_commits_land_in_a_linked_worktree_and_on_an_unborn_branch(project, tmp_path):
    project.sh("git worktree add -qb side ../side; git init -qb main ../empty")
    for name, log in (("side", "work\nfirst"), ("empty", "work")):
        project.workspace = tmp_path / name
        draft = project.draft()
        draft.sh("test -d .git; echo x >new; git add new; git commit -qm work")
        draft.land()
        assert project.sh("git fsck --no-dangling; git status -s; git log --format=%s") == log


def test_no_commit_lands_in_the_middle_of_the_operators_merge(project):
    draft = project.draft()
    draft.sh("git commit -qm work --allow-empty")
    project.sh("git switch -qc other; git commit -qm other --allow-empty; git switch -q main")
    project.sh("git merge -q --no-ff --no-commit other")
    with pytest.raises(Conflict, match="under way"):
        draft.land()


def test_a_childs_draft_lands_in_its_parents_and_not_in_the_workspace(project):
    parent, before = project.draft(), project.state()
    parent.sh(edit("a.txt", 1, "parent") + "git commit -qam parent")
    child = project.draft(parent=parent)
    child.sh(edit("a.txt", 10, "child") + "git commit -qam child")
    parent.sh(edit("a.txt", 20, "again") + "git commit -qam again")

    child.land()

    assert project.state() == before
    parent.land()
    assert project.sh("git log --format=%s; git status -s") == "child\nagain\nparent\nfirst"


class Killed(BaseException):
    pass


def test_a_kill_between_any_two_writes_leaves_the_workspace_whole_or_untouched(project, monkeypatch):
    draft, before = project.draft(), project.state()
    draft.sh(edit("a.txt", 1, "agent") + "git commit -qam one; echo new >new")
    replace = entries.replace

    for survived in itertools.count():
        calls = itertools.count()

        def dying(*arguments, calls=calls, survived=survived):
            replace(*arguments)
            if next(calls) == survived:
                raise Killed

        with monkeypatch.context() as patched, pytest.raises(Killed):
            patched.setattr(entries, "replace", dying)
            draft.land()
        if changes.recover(max((project.folder / "actions").iterdir(), key=lambda folder: int(folder.name))):
            break
        assert project.state() == before
        assert draft.changed() == ["a.txt", "new"]

    assert survived > 4
    assert project.sh("git fsck --no-dangling; git log --format=%s; git status -s") == "one\nfirst\n?? new"
    assert draft.freeze().revision.is_empty


@pytest.mark.parametrize("commit", ["", "git commit -qam work"])
def test_an_undone_landing_is_the_drafts_work_again_also_after_an_update(project, commit):
    draft = project.draft()
    draft.sh(edit("a.txt", 1, "agent") + commit)
    project.sh(edit("a.txt", 30, "operator") + commit)
    action = draft.land()
    draft.update()

    changes.undo(action)
    draft.update()
    draft.land()

    assert project.sh("grep -v line a.txt") == "agent\noperator"
    assert project.sh("git status -s; git log --format=%s") == ("work\nwork\nfirst" if commit else " M a.txt\nfirst")


def test_what_commits_hold_and_the_net_change_does_not_show_is_named(project):
    project.sh("echo fixed >src/c.txt; git commit -qam fix")
    draft = project.draft()
    draft.sh("git reset -q $(git commit-tree -p HEAD~ -p HEAD -m merge 'HEAD~^{tree}')")
    draft.sh(edit("a.txt", 1, "unseen") + edit("b.txt", 1, "seen") + "git commit -qm work a.txt b.txt")
    draft.sh("sed -i s/unseen/shown/ a.txt;" + edit("b.txt", 2, "more"))
    frozen = draft.freeze()

    found = findings.committed(draft.store, base.load(draft.store), frozen.revision, frozen.commits)

    assert (list(frozen.revision.files), found.transient) == (["a.txt", "b.txt"], ["a.txt", "src/c.txt"])


@pytest.mark.parametrize(
    ("operator", "agent", "unfinished"),
    [
        ("", "git commit -q --amend -m reworded", []),
        ("", edit("a.txt", 2, "agent") + "git commit -qa --amend -m amended", []),
        ("", "git checkout -qb other HEAD~; git commit -q --allow-empty -m other; git rebase -q other main", []),
        (edit("a.txt", 1, "mine"), "git stash;" + edit("a.txt", 9, "agent") + "git commit -qam own; git stash pop", []),
        (edit("a.txt", 1, "mine"), "sed -i s/mine/edited/ a.txt; git commit -qam edited", ["a.txt"]),
        (edit("b.txt", 9, "mine"), "git commit -qa --amend -m amended", ["b.txt"]),
    ],
)
def test_committed_work_is_not_taken_for_the_operators_unfinished_work(project, operator, agent, unfinished):
    project.sh(edit("b.txt", 1, "second") + "echo new >new; git add -A; git commit -qm second;" + operator)
    draft = project.draft()
    draft.sh(agent)
    frozen = draft.freeze()

    found = findings.committed(draft.store, base.load(draft.store), frozen.revision, frozen.commits)

    assert (found.unfinished, found.transient) == (unfinished, [])


def test_markers_that_were_committed_do_not_land_although_the_file_has_lost_them(project):
    draft = project.draft()
    draft.sh(edit("a.txt", 3, "agent"))
    project.sh(edit("a.txt", 3, "operator") + "git commit -qam mine")
    draft.update()
    draft.sh("git commit -qam early; sed -i '/^[<=>]/d' a.txt")

    with pytest.raises(Conflict, match=r"still have conflict markers in a\.txt"):
        draft.land()
    draft.sh("git commit -qam resolved")
    draft.land()
    assert project.sh("git show HEAD:a.txt | grep -v line") == "operator\nagent"


def test_an_unfinished_merge_is_named_and_not_the_files_that_it_has_staged(project):
    draft = project.draft()
    draft.sh(edit("a.txt", 3, "agent") + "git commit -qam work")
    project.sh("git checkout -qb other;" + edit("a.txt", 20, "one") + "git commit -qam one; git checkout -q main")
    project.sh(edit("a.txt", 20, "two") + "git commit -qam two; ! git merge other")

    with pytest.raises(Conflict, match="A merge, rebase or bisection is under way"):
        draft.land()


def test_a_path_can_be_chosen_as_a_shell_completes_it(project):
    draft = project.draft()
    draft.sh("echo more | tee -a a.txt b.txt src/c.txt")

    draft.land(paths=["./a.txt", "./src/"])

    assert draft.changed() == ["b.txt"]


def test_a_draft_that_goes_back_in_history_says_so(project):
    project.sh("echo new >new; git add -A; git commit -qm second")
    draft = project.draft()
    draft.sh("git reset -q --hard HEAD~")

    assert draft.freeze().notes == ["The agent has gone back to an earlier commit. Landing removes none of yours."]


def test_commits_in_a_folder_that_had_no_git_are_named_as_staying(tmp_path):
    draft = Project(tmp_path, git=False).draft()
    draft.sh("git init -q; git add -A; git commit -qm first")

    assert draft.freeze().left == {".git": scanning.REPOSITORY}


def test_moved_files_are_paired_and_drop_none_of_the_operators_work(project):
    project.sh("printf 'my\\0notes' >notes; touch empty")
    draft = project.draft()
    draft.sh("mkdir z; mv notes b.txt z; mv a.txt A.txt; mv src/c.txt d; rm empty; touch other; echo more >>d")
    revision = draft.freeze().revision

    moves = renames.moves(lambda version: blobs.read(draft.store.blobs, version), revision.files)

    assert moves == {"a.txt": "A.txt", "b.txt": "z/b.txt", "notes": "z/notes", "src/c.txt": "d"}
    found = findings.uncommitted(draft.store, base.load(draft.store), revision, moves)
    assert (found.reverted, found.built_on) == (["empty"], ["z/notes"])


def test_a_child_commits_what_its_parent_had_staged(project):
    parent = project.draft()
    parent.sh(edit("a.txt", 1, "parent") + "git add a.txt")
    child = project.draft(parent=parent)
    child.sh(edit("a.txt", 2, "child") + "git commit -qam both")

    child.land()

    assert parent.sh("git status -s; grep -v line a.txt") == "parent\nchild"


@pytest.mark.parametrize("commit", ["", "git add -A; git commit -qm work"])
@pytest.mark.parametrize("agent_renames", [True, False])
def test_an_update_takes_an_edit_to_the_file_that_the_other_side_renamed(project, agent_renames, commit):
    draft = project.draft()
    renamer, editor = (draft, project) if agent_renames else (project, draft)
    renamer.sh("mkdir docs; mv a.txt docs/z.txt;" + edit("docs/z.txt", 1, "renamed") + commit)
    editor.sh(edit("a.txt", 30, "edited") + commit)
    assert draft.conflicts() == ["a.txt"]

    updated = draft.update()
    draft.land()

    assert (updated.marked, updated.kept) == ([], [])
    assert project.sh("test ! -e a.txt; grep -v line docs/z.txt") == "renamed\nedited"


def test_a_kill_between_any_two_writes_of_an_update_leaves_the_draft_whole_or_untouched(project, monkeypatch):
    draft, replace = project.draft(), entries.replace
    draft.sh(edit("a.txt", 1, "agent"))
    project.sh(edit("a.txt", 1, "operator") + "echo new >new; rm b.txt")

    for survived in range(3):
        calls = itertools.count()

        def dying(*arguments, calls=calls, survived=survived):
            replace(*arguments)
            if next(calls) == survived:
                raise Killed

        held = paths.open_folder(draft.store.upper, ".")
        with monkeypatch.context() as patched, pytest.raises(Killed):
            patched.setattr(entries, "replace", dying)
            update.update(Target(paths.DESCRIPTORS / str(held), draft.store), draft.target, Sight())
        os.close(held)
        landing.recover(draft.store)
        assert draft.sh("ls -A; grep -v line a.txt") == ".git\n.gitignore\na.txt\nb.txt\nsrc\nagent"
        assert draft.changed() == ["a.txt"]

    assert draft.update().marked == ["a.txt"]


def test_an_edit_that_an_update_could_not_bring_is_not_reverted_by_the_landing(project):
    draft = project.draft()
    draft.sh("mv a.txt ../a; mkfifo a.txt")
    project.sh(edit("a.txt", 30, "operator"))
    draft.update()
    draft.sh("mv ../a a.txt;" + edit("a.txt", 1, "agent"))

    draft.land()

    assert project.sh("grep -v line a.txt") == "agent\noperator"


def test_a_checkout_that_converts_line_ends_does_not_conflict_with_the_drafts_edit(project):
    draft = project.draft()
    draft.sh(edit("a.txt", 1, "agent"))
    project.sh("git config core.autocrlf true; rm a.txt; git checkout a.txt")

    draft.land()

    assert (project.workspace / "a.txt").read_bytes().startswith(b"agent\r\nline 2\r\n")
    assert project.sh("git diff --numstat") == "1\t1\ta.txt"


@pytest.mark.parametrize("line", [1, 20])
def test_a_draft_that_converts_line_ends_conflicts_only_where_both_edited(project, line):
    project.sh("git config core.autocrlf true; rm a.txt; git checkout a.txt")
    draft = project.draft()
    draft.sh("sed -i 's/\\r$//' a.txt;" + edit("a.txt", 1, "agent"))
    project.sh(f"sed -i '{line}s/line/mine/' a.txt")

    if line == 1:
        with pytest.raises(Conflict, match=r"conflicts with the workspace in a\.txt"):
            draft.land()
    else:
        draft.land()
        text = (project.workspace / "a.txt").read_bytes()
        assert text.startswith(b"agent\nline 2\n") and b"\nmine 20\n" in text and b"\r" not in text

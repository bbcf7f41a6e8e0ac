import io
import os
import shutil
from types import SimpleNamespace

import pytest

from agents.confine.draft import bundles, revisions, scanning, transfers
from agents.confine.draft.branching import Authorship
from agents.drafts.landings import has_unlanded_work
from agents.errors import Conflict, Invalid
from tests.support.projects import SUBMODULE, sh


def test_folders_that_tools_fill_get_one_line_and_other_ignored_files_are_named(project):
    project.sh("mkdir -p build; echo tracked >build/script; git add -A; git commit -qm build")
    draft = project.draft()
    draft.sh(
        "mkdir -p node_modules/a dist src/coverage src/__pycache__; touch node_modules/a/{1..3} dist/a.js debug.log"
    )
    draft.sh("touch src/coverage/report.py src/__pycache__/c build/other ':odd'; echo more >>build/script")

    frozen = draft.freeze()

    assert list(frozen.revision.files) == [":odd", "build/other", "build/script", "src/coverage/report.py"]
    assert frozen.folders == {"node_modules": ("dependencies", 3), "dist": ("build", 1)}
    assert frozen.ignored == ["debug.log"]


def test_a_change_that_keeps_a_files_size_and_time_is_seen_and_a_mere_touch_is_not(project):
    draft = project.draft()
    draft.sh("cp -p src/c.txt ../old; echo d >src/c.txt; touch -r ../old src/c.txt; touch a.txt; printf x >$'\\xff\\n'")
    first = draft.freeze().revision
    draft.sh("echo e >src/c.txt")

    assert list(first.files) == ["src/c.txt", os.fsdecode(b"\xff\n")]
    assert revisions.load(draft.store, first.digest) == first
    assert list(revisions.between(first, draft.freeze().revision)) == ["src/c.txt"]


def test_links_fifos_and_huge_or_unreadable_files_are_named_and_harm_nothing(project, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/c.txt").write_text("outside")
    draft = project.draft()
    draft.sh(f"rm -r src a.txt .gitignore; ln -s {tmp_path}/outside src; mkfifo a.txt .gitignore; truncate -s 1T huge")
    draft.sh("mkdir locked; touch locked/f; chmod 0 locked b.txt")

    frozen = draft.freeze()
    draft.land()

    unreadable = dict.fromkeys(("locked", "b.txt"), scanning.UNREADABLE) if os.getuid() else {}
    special = dict.fromkeys(("a.txt", ".gitignore"), scanning.SPECIAL)
    assert frozen.left == {**special, **unreadable, "huge": revisions.TOO_LARGE}
    assert (project.workspace / "src").is_symlink() and (project.workspace / "a.txt").is_file()
    assert (tmp_path / "outside/c.txt").read_text() == "outside"


@pytest.mark.parametrize(
    "damage",
    [
        "rm -rf .git; ln -s ../../../project/.git .git",
        "rm .git/HEAD .git/index; mkfifo .git/HEAD .git/index",
        "truncate -s 200M .git/refs/heads/{1..50}; truncate -s 1T .git/index",
        "printf '%040d\\n' 1 >.git/refs/heads/main",
        "git update-ref HEAD $(git commit-tree -p HEAD -m bad $(git ls-tree HEAD | sed s/src/.git/ | git mktree))",
    ],
)
def test_a_broken_or_hostile_git_folder_holds_back_only_the_commits(project, damage):
    draft = project.draft()
    draft.sh(f"echo x >new; {damage}")

    assert "commits cannot be read" in draft.freeze().notes[0]
    draft.land()
    assert project.sh("git log --format=%s; git status -s") == "first\n?? new"


def test_a_drafts_git_settings_and_hooks_never_run_and_never_land(project, tmp_path):
    settings = project.sh("cat .git/config; ls .git/hooks")
    draft = project.draft()
    draft.sh("echo x >new; echo '* filter=f merge=f diff=f' >.git/info/attributes; git add new; git commit -qm work")
    for key in ("core.fsmonitor", "filter.f.clean", "merge.f.driver", "uploadpack.packObjectsHook"):
        draft.sh(f"git config {key} 'touch {tmp_path}/ran'")
    draft.sh(f"printf '#!/bin/sh\\ntouch {tmp_path}/ran' >.git/hooks/reference-transaction; chmod +x .git/hooks/*")
    project.sh("git commit -qm mine --allow-empty")

    draft.update()
    draft.land()

    assert not (tmp_path / "ran").exists()
    assert project.sh("cat .git/config; ls .git/hooks") == settings


def test_with_the_workspace_gone_the_work_can_be_had_as_a_patch_or_a_bundle(project, tmp_path):
    draft = project.draft()
    draft.sh("echo more >>a.txt; git commit -qam one; printf '\\0\\1' >binary; rm b.txt; ln -s a.txt link")
    project.sh("git clone -q . ../other")
    shutil.rmtree(project.workspace)
    revision = draft.freeze().revision

    with pytest.raises(Conflict, match="moved or deleted"):
        draft.land()
    with transfers.patch(draft.store, revision) as patch:
        assert sh(tmp_path / "other", f"git apply {patch}; git status -s") == " M a.txt\n D b.txt\n?? binary\n?? link"
    with bundles.single(draft.store, revision, Authorship("rest", "seat")) as bundle:
        assert sh(tmp_path, f"git clone -q {bundle} clone; git -C clone log --format=%s") == "rest\none\nfirst"


def test_an_export_follows_the_draft_without_what_runs_by_itself_and_put_stays_inside(project, tmp_path):
    draft, folder = project.draft(), tmp_path / "export"
    draft.sh(f"mkdir .vscode; touch .vscode/tasks.json .envrc; ln -s {tmp_path} out")
    assert transfers.export(draft.store, folder) == [".envrc", ".vscode/tasks.json", "out"]
    (folder / "notes").write_text("the operator's")

    draft.sh("rm -r src b.txt; echo file >src")
    transfers.put(draft.store.upper, "docs/picture.png", folder / "notes")
    transfers.export(draft.store, folder)

    assert sh(folder, "ls -A; cat docs/picture.png") == ".gitignore\na.txt\ndocs\nnotes\nsrc\nthe operator's"
    for path in ("../x", "/x", ".git/config", "out/x", "docs"):
        with pytest.raises((Invalid, Conflict)):
            transfers.put(draft.store.upper, path, folder / "notes")
    with pytest.raises(Conflict, match="holds other files"):
        transfers.export(draft.store, project.workspace)


@pytest.mark.parametrize(
    ("work", "named"),
    [
        ("git init -q new; git -C new commit -qm inner --allow-empty", "new/.git"),
        ("git bisect start", "bisection unfinished"),
        ("echo more >>lib/a.txt; git -C lib stash -q", "checked out in lib lands, and not stash"),
    ],
)
def test_commits_that_cannot_land_are_named_and_keep_the_draft_from_expiring(project, work, named):
    project.sh(f"git clone -q . ../library; {SUBMODULE} add ../library lib")
    project.sh("git commit -qm library")
    draft = project.draft()
    row = SimpleNamespace(folder=draft.store.folder)
    assert not has_unlanded_work(row)

    draft.sh(work)

    frozen = draft.freeze()
    assert named in " ".join([*frozen.left, *frozen.notes])
    assert has_unlanded_work(row)


@pytest.mark.parametrize("writer", ["the console", "git"])
def test_a_full_disk_refuses_the_review_and_does_not_leave_the_commits_out(project, monkeypatch, writer):
    draft = project.draft()
    draft.sh("echo more >>a.txt; git commit -qam more")
    with monkeypatch.context() as patch:
        if writer == "git":
            failing = 'if [ "$1" = index-pack ]; then exec git --version >/dev/full; fi; exec git "$@"'
            patch.setattr("agents.confine.draft.plumbing._LIMITED", failing)
        else:
            full = SimpleNamespace(TemporaryFile=lambda dir: io.FileIO("/dev/full", "w+"))
            patch.setattr("agents.confine.draft.history.tempfile", full)
        with pytest.raises(Conflict, match="disk is full"):
            draft.freeze()
    assert [commit.message.strip() for commit in draft.freeze().commits] == [b"more"]

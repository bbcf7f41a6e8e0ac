import os
import subprocess

import pytest

from agents.confine.draft import layers
from agents.confine.draft.snapshot import Sight
from agents.confine.gitdb import reftable
from tests.support.projects import SUBMODULE, write

KEY = "q8Zr2LmN4xTy7Vb1Kd9s"
PASSWORD = "Hw3nP0qLs8vXe2"


def holders(folder, text):
    return subprocess.run(["grep", "-rl", text, folder], capture_output=True, text=True).stdout


def test_a_draft_is_a_snapshot_that_the_operators_later_work_does_not_reach(project):
    project.sh("echo staged >>a.txt; git add a.txt; echo loose >>b.txt; echo new >new; mkdir dist; echo old >dist/a.js")
    status = project.sh("git status -sb")
    draft = project.draft()

    project.sh(
        "echo rebuilt >dist/a.js; git add -A; git commit -q --amend -m other; git reflog expire --expire=now --all"
    )
    project.sh("git gc -q --prune=now")

    assert draft.sh("git status -sb") == status
    assert draft.sh("git fsck --no-dangling; git log --format=%s; cat dist/a.js") == "first\nold"
    assert draft.freeze().revision.is_empty


def test_drafts_share_dependencies_until_they_change_and_leave_caches_out(project, monkeypatch):
    write(project.workspace, {"node_modules/a/index.js": "a", "node_modules/.vite/deps": "", "src/__pycache__/c": ""})
    write(project.workspace, {"myenv/pyvenv.cfg": ""})
    first, second = project.draft().store, project.draft().store
    project.sh("rm node_modules/a/index.js; echo b >node_modules/a/index.js")
    third = project.draft().store

    assert first.lowers == second.lowers != third.lowers
    assert sorted(path.name for path in first.lowers[0].rglob("*") if path.is_file()) == ["index.js", "pyvenv.cfg"]
    assert (first.lowers[0] / "node_modules/a/index.js").read_text() == "a"
    assert not {"node_modules", "myenv", "__pycache__"} & {path.name for path in first.upper.rglob("*")}
    assert os.listdir(first.blobs) == os.listdir(second.blobs)

    unused = third.lowers[0]
    third.remove()
    monkeypatch.setattr(layers, "UNUSED_SECONDS", -1)
    layers.prune(first.folder.parent)
    assert not unused.exists() and all(layer.exists() for layer in first.lowers)


def test_no_credential_hidden_path_or_stash_enters_a_draft(project):
    env = f"PORT=3000\nAPI_KEY={KEY} # was {KEY}\nDB_URL=postgres://app:{PASSWORD}@localhost/db\nLOCAL_PASSWORD=let-me-in-9\n"
    write(project.workspace, {"private/plan.txt": "hidden plan", "config/secrets.yml": "token: none\n"})
    project.sh(
        f"git add -A; git commit -qm more; echo {KEY} >stashed; git stash -qu; echo 'token: {KEY}' >config/secrets.yml"
    )
    stashed = project.sh("git rev-parse 'stash^3:stashed'")
    write(project.workspace, {".env": env, ".aws/config": KEY, "dist/.npmrc": f"_authToken={KEY}", "id_rsa": KEY})
    project.sh(f"git remote add origin https://me:{PASSWORD}@forge.test/a; git config http.extraheader 'Bearer {KEY}'")

    draft = project.draft(Sight(hidden=lambda path: path == "private", let_in=["LOCAL_PASSWORD"]))

    assert not any(holders(project.folder / "drafts", secret) for secret in (KEY, PASSWORD, "hidden plan"))
    assert (
        draft.sh(f"git status -s; git stash list; git remote get-url origin; ! git cat-file -e {stashed}")
        == "https://forge.test/a"
    )
    settings = dict(line.split("=") for line in draft.sh("grep -v '^#' .env").split("\n"))
    assert (settings["PORT"], settings["LOCAL_PASSWORD"]) == ("3000", "let-me-in-9")
    assert settings["DB_URL"].startswith("postgres://app:seatwarden-placeholder-")

    draft.sh("echo MORE=1 >>.env; mkdir private; echo mine >private/plan.txt")
    assert (draft.changed(), sorted(draft.freeze().left)) == ([], [".env", "private/plan.txt"])


def test_a_committed_secret_stays_readable_and_is_named(project):
    project.sh(f"echo API_KEY={KEY} >.env; echo 'save-exact=true' >.npmrc; git add -f .env .npmrc; git commit -qm oops")
    draft = project.draft()
    assert draft.store.origin.committed_secrets == [".env"]
    assert draft.sh("git status -s; cat .env .npmrc") == f"API_KEY={KEY}\nsave-exact=true"


def test_a_submodule_gets_a_git_folder_of_its_own_inside_a_draft_and_as_a_workspace(project, tmp_path):
    project.sh(f"git clone -q . ../library; {SUBMODULE} add ../library lib")
    project.sh("git commit -qm library")
    outer = project.draft()
    assert outer.sh("git -C lib rev-parse HEAD; test -d lib/.git") == project.sh("git -C lib rev-parse HEAD")
    assert outer.store.shared_objects_in("lib/") and not (outer.store.lowers[1] / "lib").exists()

    project.workspace = tmp_path / "project/lib"
    inner = project.draft()
    inner.sh("echo x >new; git add new; git commit -qm work")
    inner.land()
    assert project.sh("git fsck --no-dangling; git status -s; git log --format=%s") == "work\nfirst"


def test_a_stash_that_git_has_packed_is_left_out_too(project):
    project.sh(f"echo API_KEY={KEY} >.env; git stash -qa; git gc -q")
    stashed = project.sh("git rev-parse stash 'stash^3:.env'").split()

    first, second = project.draft(), project.draft()

    assert not set(stashed) & set(first.sh("git cat-file --batch-all-objects --batch-check").split())
    assert first.sh("git fsck --no-dangling; git status -s; git log --format=%s") == "first"
    assert first.store.lowers == second.store.lowers


# A discarded commit whose parent is gone.
ORPHAN = "git cat-file commit HEAD | sed '/^parent/y/0123456789/1234567890/' | git hash-object -wt commit --stdin"


@pytest.mark.parametrize("afterwards", ["true", "git gc -q --cruft", ORPHAN])
def test_credential_files_of_dropped_stashes_and_undone_commits_are_left_out(project, afterwards):
    project.sh(
        "echo fund=false >.npmrc; git add -f .npmrc; git commit -qm a; echo save=true >>.npmrc; git commit -qam b"
    )
    project.sh(f"echo A={KEY} >.env; git stash -qa; echo B={KEY} >.env; git add -f .env; git commit -qm oops")
    private = project.sh("git rev-parse 'stash^3:.env' HEAD:.env").split()
    project.sh(f"git stash drop -q; git reset -q --hard HEAD^; {afterwards}")

    draft = project.draft()

    assert not set(private) & set(draft.sh("git cat-file --batch-all-objects --batch-check").split())
    assert draft.sh("git gc -q; git status -s; git show HEAD^:.npmrc") == "fund=false"


def test_credential_files_at_the_top_of_a_virtual_environment_are_left_out(project):
    write(project.workspace, {"venv/.env": KEY, "myenv/pyvenv.cfg": "", "myenv/id_rsa": KEY, "venv/lib/cacert.pem": ""})
    (layer, _) = project.draft().store.lowers
    assert sorted(path.name for path in layer.rglob("*") if path.is_file()) == ["cacert.pem", "pyvenv.cfg"]


def test_a_ref_in_a_parents_reftable_cannot_name_a_file_outside_the_child(project, tmp_path):
    parent = project.draft()
    refs = {"HEAD": "ref: refs/heads/main", "refs/heads/main": project.sh("git rev-parse HEAD")}
    refs["refs/../../../../../outside"] = "ref: refs/heads/main"
    write(parent.store.upper, {".git/reftable/tables.list": "one.ref\n"})
    table = reftable.write(range(1, 2), 20, {name: reftable.Ref(value) for name, value in refs.items()}, {})
    (parent.store.upper / ".git/reftable/one.ref").write_bytes(table)

    project.draft(parent=parent)

    assert not (tmp_path / "outside").exists()


def test_a_link_among_a_parents_objects_gives_its_child_no_other_repository(project, tmp_path):
    project.sh("git init -q ../other; cd ../other; echo private >f; git add f; git commit -qm private; git gc -q")
    private = project.sh("git -C ../other rev-parse HEAD")
    parent = project.draft()
    parent.sh(f"ln -s {tmp_path}/other/.git/objects/pack/pack-* .git/objects/pack")
    child = project.draft(parent=parent)
    child.sh(f"echo {private} >.git/HEAD")

    assert "commits cannot be read" in child.freeze().notes[0]
    assert not child.store.git.sizes([private])


@pytest.mark.parametrize("mistake", ["git add -f .env", "git add -f .env; git commit -qm oops; git repack -qad"])
def test_a_credential_file_that_git_was_given_by_mistake_is_left_out_of_its_objects(project, mistake):
    project.sh(f"echo API_KEY={KEY} >.env; first=$(git rev-parse HEAD); {mistake}; git reset -q $first")
    draft = project.draft()
    assert draft.sh(f"git fsck --no-dangling; git cat-file --batch-all-objects --batch | grep -ac {KEY} || :") == "0"


def test_what_a_parent_rewrites_in_place_does_not_reach_its_child(project):
    parent = project.draft()
    parent.sh("mkdir node_modules; echo installed >node_modules/a.js; truncate -s 9M node_modules/holes large")
    first, second = project.draft(parent=parent).store, project.draft(parent=parent).store

    parent.sh("echo later >node_modules/a.js")

    assert first.lowers == second.lowers
    assert (first.lowers[0] / "node_modules/a.js").read_text() == "installed\n"
    for copy in (first.lowers[0] / "node_modules/holes", first.upper / "large"):
        assert (copy.stat().st_size, copy.stat().st_blocks) == (9 << 20, 0)


def test_the_drafts_git_ignores_env_files_that_hold_placeholders(project):
    project.sh("git rm -q .gitignore; git commit -qm unignore; git init -q inner; printf '*.tmp' >.git/info/exclude")
    project.sh("git -C inner commit -qm first --allow-empty")
    write(project.workspace, dict.fromkeys([".env", "app/[id] */.env.local", "inner/.env"], f"API_KEY={KEY}\n"))
    parent = project.draft()

    for draft in (parent, project.draft(parent=parent)):
        draft.sh("mkdir docs; touch docs/.env a.tmp; test -f .env")
        assert draft.sh("git status -suall; git -C inner status -s") == "?? docs/.env\n?? inner/"
    assert "?? .env" in project.sh("git status -s")

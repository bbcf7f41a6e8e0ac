import shutil

import pytest

from tests.support.consoles import Console, Seat
from tests.support.drafts import draft_of, shell
from tests.support.projects import FILES, SUBMODULE, sh

LFS = "git lfs install --local --skip-repo"
GIT = '"$(git rev-parse --git-common-dir)"'


def test_unlanded_work_comes_back_as_a_patch_and_no_open_draft_is_left_without_files(console, tmp_path):
    seat = console.seat(files=FILES, preset="draft")
    sh(seat.workspace, "git init -qb main; git add -A; git commit -qm first")
    shell(seat, r"echo more >>a.txt; git commit -qam more; printf '\0\1' >new.bin; touch run.log")
    shell(seat, "touch unwanted", {"Seatwarden-Run": "discarded"})
    shell(seat, "true", {"Seatwarden-Run": "idle"})
    console.cli("draft", "discard", draft_of(seat, "discarded")["id"])
    id = draft_of(seat)["id"]

    assert f"Left out: run.log in the draft {id}" in console.cli("backup", tmp_path / "backup").stderr
    restored = Console(tmp_path, key_file=False, SEATWARDEN_KEY_FILE=str(console.folder / "master.key"))
    said = restored.cli("restore", tmp_path / "backup").stdout

    patch, bundle = (restored.home / f"saved-drafts/{id}.{kind}" for kind in ("patch", "bundle"))
    assert str(patch) in said and sorted(patch.parent.iterdir()) == [bundle, patch]
    with restored:
        assert {(each["status"], each["size"]) for each in restored.items("/drafts")} == {("discarded", 0)}
        assert restored.call("GET", f"/drafts/{id}")["files"] == []
        assert str(patch) in restored.cli("draft", "restore", id, check=False).stderr
        assert (
            shell(Seat(restored, seat.name, seat.token, seat.workspace), "git status -s; tail -1 a.txt") == "line 30\n"
        )
    assert sh(seat.workspace, f"git fetch -q {bundle} draft:saved; git log -1 --format=%s saved~") == "more"
    assert sh(seat.workspace, f"git apply {patch}; git status -s") == " M a.txt\n?? new.bin"
    assert (seat.workspace / "new.bin").read_bytes() == b"\0\1"


@pytest.fixture
def worked(console, tmp_path):
    """A seat whose draft has commits, Git LFS objects and uncommitted files, also in a submodule."""
    seat = console.seat(files=FILES, preset="draft")
    first = (
        f"git init -qb main; {LFS}; git lfs track '*.bin'; echo 0 | tee a.bin kept.bin; git add -A; git commit -qm 0"
    )
    (tmp_path / "library").mkdir()
    for folder in (seat.workspace, tmp_path / "library"):
        sh(folder, first)
    sh(seat.workspace, f"{SUBMODULE} add {tmp_path}/library deps/lib; git commit -qm library")
    sh(seat.workspace / "deps/lib", f"{LFS}; git lfs pull")
    work = "for n in 1 2; do echo $0$n >a.bin; git commit -qam $0$n; done; echo ${0}3 >a.bin"
    assert shell(seat, f"(cd deps/lib; sh -ec '{work}' inner); sh -ec '{work}' outer") == ""
    return seat


def test_commits_in_submodules_and_lfs_objects_come_back(console, worked, tmp_path):
    assert draft_of(worked)["id"] not in console.cli("backup", tmp_path / "backup").stderr
    restored = Console(tmp_path, key_file=False, SEATWARDEN_KEY_FILE=str(console.folder / "master.key"))
    restored.cli("restore", tmp_path / "backup")

    saved = restored.home / "saved-drafts" / draft_of(worked)["id"]
    for folder, stem in (("deps/lib", f"{saved}.inner/deps/lib"), ("", saved)):
        steps = f"cp -r {stem}.lfs/. {GIT}/lfs; git fetch -q {stem}.bundle draft:saved; git switch -q saved"
        sh(worked.workspace / folder, steps)

    assert_is_whole(worked.workspace)


def test_with_the_workspace_gone_a_tar_has_all_of_the_work(console, worked, tmp_path):
    shutil.rmtree(worked.workspace)
    export = ("draft", "export", draft_of(worked)["id"])
    assert "--tar FILE" in console.cli(*export, "--bundle", tmp_path / "bundle", check=False).stderr

    console.cli(*export, "--tar", tmp_path / "tar")

    assert sh(tmp_path, "mkdir out; tar -xf tar -C out; ls out") == "draft.bundle\ndraft.inner\ndraft.lfs\ndraft.patch"
    for folder, stem in (("new", "out/draft"), ("new/deps/lib", "out/draft.inner/deps/lib")):
        sh(tmp_path, f"git clone -qn {stem}.bundle {folder}; cp -r {stem}.lfs {folder}/.git/lfs")
        sh(tmp_path / folder, f"{LFS}; git checkout -q draft")
    assert_is_whole(tmp_path / "new")


def assert_is_whole(workspace):
    versions = "for each in HEAD~2 HEAD~; do git show $each:a.bin | git lfs smudge; done; cat a.bin kept.bin"
    for folder, name in (("", "outer"), ("deps/lib", "inner")):
        printed = sh(workspace / folder, f"git fsck --no-dangling; git status -s; {versions}")
        assert printed.split() == [f"{name}1", f"{name}2", f"{name}3", "0"]
    assert sh(workspace / "deps/lib", "git log -1 --format=%s $(git -C ../.. rev-parse HEAD~:deps/lib)") == "inner2"

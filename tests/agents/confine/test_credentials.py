"""The search of a workspace's repositories for credential values, which runs git outside the sandbox."""

import os

import pytest

from agents.confine.credentials.values import credential_values
from tests.support.hooks import git
from tests.support.projects import sh

VALUE = "a1Zq8vT2mXw9Lk4RbN7cYd"


def commit_and_remove_secret(folder, *options):
    folder.mkdir(exist_ok=True)
    git(folder, "init", *options)
    (folder / ".env").write_text(f"MAILER_TOKEN={VALUE}\n")
    git(folder, "add", "--force", ".env")
    git(folder, "commit", "-m", "Start")
    git(folder, "rm", ".env")
    git(folder, "commit", "-m", "Remove the secret")


def found_in(workspace):
    return list(credential_values(workspace, everywhere=True).by_label.values())


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_a_history_that_git_failed_to_read_is_read_again(tmp_path, object_format):
    commit_and_remove_secret(tmp_path, f"--object-format={object_format}")
    objects = list((tmp_path / ".git/objects").glob("??/*"))
    # The smallest are the blob and the trees. The commits stay, so git fails only once it compares them.
    away = sorted(objects, key=lambda file: file.stat().st_size)[:-2]
    for file in away:
        file.rename(f"{file}.away")
    assert found_in(tmp_path) == []
    for file in away:
        os.rename(f"{file}.away", file)
    assert found_in(tmp_path) == [VALUE]


def test_a_git_in_the_workspace_is_not_run_for_a_repository_further_down(tmp_path, monkeypatch):
    workspace, elsewhere = tmp_path / "workspace", tmp_path / "elsewhere"
    (workspace / "bin").mkdir(parents=True)
    commit_and_remove_secret(workspace / "inner")
    # Only for this format is a newer git looked for on the operator's PATH.
    (workspace / "inner/.git/reftable").mkdir()
    with (workspace / "inner/.git/config").open("a") as config:
        config.write("[extensions]\nrefStorage = reftable\n")
    (workspace / "bin/git").write_text(f"#!/bin/sh\n: > {tmp_path}/ran\n")
    (workspace / "bin/git").chmod(0o755)
    elsewhere.mkdir()
    (elsewhere / "git").symlink_to(workspace / "bin/git")
    monkeypatch.setenv("PATH", f"{workspace}/bin:{elsewhere}:{os.environ['PATH']}")
    found_in(workspace)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("left_out", ["tree:0", "blob:none"])
def test_what_a_partial_clone_holds_is_searched_as_git_fetches_it(tmp_path, left_out):
    commit_and_remove_secret(tmp_path / "upstream")
    sh(tmp_path / "upstream", "git config uploadpack.allowFilter true; touch a; git add a; git commit -qm Third")
    sh(tmp_path, f"git clone -q --filter={left_out} file://$PWD/upstream clone")
    clone, own = tmp_path / "clone", VALUE[::-1]
    sh(clone, f"echo OWN_TOKEN={own} >.env; git add .env; git commit -qm Add; git rm -q .env; git commit -qm Remove")

    assert found_in(clone) == [own]
    assert credential_values(clone).searched == (left_out == "blob:none")
    sh(clone, "git show HEAD~4:.env")
    assert found_in(clone) == [own, VALUE]
    sh(clone, "git fetch -q --refetch --filter=blob:none")
    assert credential_values(clone).searched

"""The search of a workspace's repositories for credential values, which runs git outside the sandbox."""

import os

import pytest

from agents.confine.credentials.values import credential_values
from tests.support.hooks import git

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

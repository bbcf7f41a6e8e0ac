"""A git call that fails is never taken for an empty answer."""

import pytest

from agents.confine.reach import Reach
from agents.errors import Failed

# The system's git stands for an old one: it refuses the repository until this extension is taken out of its settings.
FROM_THE_FUTURE = "git config core.repositoryFormatVersion 1; git config extensions.future true"
UNDERSTOOD = "sed -i /future/d .git/config"


def test_a_hidden_file_is_not_staged_as_deleted_when_git_cannot_list_the_index(seat):
    seat.commit("echo API_TOKEN=f3a9c1d7e5b2a8c4 > .env; echo 1 > a; touch -d @1000000000 .env")
    seat.directly(FROM_THE_FUTURE)
    rehearsal = seat.rehearse(f"{UNDERSTOOD}; echo 2 > a; git add -A; git status --short; cat .env")
    assert rehearsal["output"] == "M  a\ncat: .env: Permission denied\n"
    assert rehearsal.resolve().preview.passages[-1].text == "Staged\n  changed a"


def test_a_hidden_folder_stops_the_command_when_git_cannot_list_the_index(seat):
    seat.commit("mkdir private; echo 1 > private/a")
    seat.directly(FROM_THE_FUTURE)
    with pytest.raises(Failed, match=r"Git cannot read .* toolchains"):
        seat.rehearse("git add -A", hidden=lambda path: path == "private")


def test_a_tracked_cache_is_not_dropped_when_git_cannot_list_the_index(seat):
    seat.commit("echo 1 > .eslintcache")
    seat.directly(FROM_THE_FUTURE)
    assert seat.rehearse("echo 2 > .eslintcache").changes == {".eslintcache": "changed"}


def test_a_ruined_index_is_a_change_and_not_an_empty_one(seat):
    seat.commit("touch a")
    history = seat.rehearse("echo junk > .git/index").resolve().preview.passages[-1].text
    assert "unknown" in history
    assert "removed" not in history


def test_the_console_asks_the_toolchains_git(seat, tmp_path):
    seat.commit("touch a")
    git = tmp_path / "newer/bin/git"
    git.parent.mkdir(parents=True)
    git.write_text('#!/bin/sh\ncase "$*" in *" log "*) echo from the toolchain;; *) exec /usr/bin/git "$@";; esac\n')
    git.chmod(0o755)
    rehearsal = seat.rehearse("git commit -q --allow-empty -m x", reach=Reach(toolchains=(str(tmp_path / "newer"),)))
    assert "from the toolchain" in rehearsal.resolve().preview.passages[-1].text

import errno
import fcntl
import os

import pytest

from vault.disk import write_durably


def test_a_write_that_fails_midway_leaves_the_old_file_and_nothing_else(tmp_path):
    write_durably(tmp_path / "key", b"old")
    with pytest.raises(ZeroDivisionError):
        write_durably(tmp_path / "key", (bytes(1 // number) for number in (1, 0)))
    assert [(path.read_bytes(), path.stat().st_mode & 0o777) for path in tmp_path.iterdir()] == [(b"old", 0o600)]


def test_of_two_writers_that_may_not_replace_the_one_that_finishes_first_wins(tmp_path):
    def overtaken():
        write_durably(tmp_path / "id", b"first", replace=False)
        yield b"second"

    write_durably(tmp_path / "id", overtaken(), replace=False)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"first"]


def test_a_link_where_the_draft_goes_is_not_written_through(tmp_path):
    (tmp_path / "profile").write_text("mine")
    (tmp_path / ".settings.draft").symlink_to("profile")
    write_durably(tmp_path / "settings", b"new")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"profile": "mine", "settings": "new"}


@pytest.mark.parametrize("refused", [False, True])
def test_where_fsync_stops_at_the_drives_cache_the_full_sync_is_used(tmp_path, monkeypatch, refused):
    calls = []

    def control(descriptor, command):
        calls.append(command)
        if refused:
            raise OSError(errno.ENOTSUP, "Operation not supported")

    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    monkeypatch.setattr(os, "fsync", lambda descriptor: calls.append("fsync"))
    write_durably(tmp_path / "key", b"x")
    assert calls == ([51, "fsync"] if refused else [51]) * 2

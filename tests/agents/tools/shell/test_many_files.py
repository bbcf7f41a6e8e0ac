"""Many new files are moved out of the overlay, and must arrive as their copies would."""

import errno
import itertools
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from agents.confine import changes, syncing
from agents.errors import Failed
from tests.agents.confine.test_changes import Scene, killed_at, snapshot
from tests.support.consoles import until
from tests.support.shells import as_every_user, tree
from vault import disk

MAKE = f"mkdir -p new/d; for n in {{1..{syncing.MANY}}}; do echo $n > new/d/$n; done"


def staged(rehearsal, path):
    return rehearsal.context.action_folder / "rehearsal/workspace-upper" / path


def is_moved(rehearsal, path):
    """Applies it. The staged file is held open, so that a copy cannot be given its inode's number."""
    with staged(rehearsal, path).open() as held:
        rehearsal.apply()
        return os.path.samestat(os.fstat(held.fileno()), (rehearsal.context.workspace / path).stat())


@as_every_user
def test_moved_files_carry_nothing_that_a_copy_would_not_and_are_undone(seat):
    attribute = """python3 -c 'import os; os.setxattr("3", "user.a", b"b")'"""
    rehearsal = seat.rehearse(
        f"{MAKE}; cd new/d; chmod 4755 1; ln 2 twin; {attribute}; chmod 400 4; fallocate -nl 9M 5"
    )
    assert rehearsal["exit_code"] == 0, rehearsal["output"]
    assert is_moved(rehearsal, "new/d/9")
    folder = seat.workspace / "new/d"
    assert [(folder / name).stat().st_mode & 0o7777 for name in "149"] == [0o755, 0o400, 0o644]
    assert {path.stat().st_nlink for path in folder.iterdir()} == {1}
    assert (os.listxattr(folder / "3"), (folder / "5").stat().st_blocks < 100) == ([], True)
    assert [(folder / name).read_text() for name in ("twin", "9")] == ["2\n", "9\n"]
    changes.undo(rehearsal.context.action_folder)
    assert tree(seat.workspace) == {}


def test_a_staged_file_that_is_not_as_it_was_judged_stops_them_all(seat):
    rehearsal = seat.rehearse(MAKE)
    status = staged(rehearsal, "new/d/7").stat()
    staged(rehearsal, "new/d/7").write_text("8\n")
    os.utime(staged(rehearsal, "new/d/7"), ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(Failed, match="new/d/7 has changed"):
        rehearsal.apply()
    assert tree(seat.workspace) == {}


def test_files_are_copied_while_another_command_could_hold_them_open(seat):
    printed, stop = [], threading.Event()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(seat.rehearse, "echo begun; sleep 60", progress=printed.append, cancelled=stop)
        try:
            until(lambda: printed)
            assert not is_moved(seat.rehearse(MAKE), "new/d/9")
        finally:
            stop.set()
    assert (seat.workspace / "new/d/9").read_text() == "9\n"


def test_files_are_copied_to_a_folder_that_could_hand_down_an_attribute(seat):
    os.setxattr(seat.workspace, "user.a", b"b")
    assert not is_moved(seat.rehearse(f"{MAKE}; echo top > top"), "top")


def test_files_are_copied_to_another_mount(seat, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EXDEV, os.strerror(errno.EXDEV))

    rehearsal = seat.rehearse(MAKE)
    monkeypatch.setattr(os, "link", refuse)
    assert not is_moved(rehearsal, "new/d/9")
    assert len(os.listdir(seat.workspace / "new/d")) == syncing.MANY


@pytest.fixture
def few(monkeypatch):
    monkeypatch.setattr(syncing, "MANY", 1)
    monkeypatch.setattr(syncing, "SYNCED_WHOLE", ())


def move(scene):
    changes.apply(scene.action, scene.changes, spare=scene.goal)


def test_a_file_is_on_disk_before_it_is_moved_and_never_replaces_one_that_has_just_come(tmp_path, monkeypatch, few):
    scene, sync = Scene(tmp_path, {}, {"a": b"a", "b": b"b"}), disk.sync

    def arrive(descriptor):
        if os.readlink(f"/proc/self/fd/{descriptor}") == f"{scene.goal}/b":
            assert snapshot(scene.root) == {}
            (scene.root / "b").write_text("the operator's")
        sync(descriptor)

    monkeypatch.setattr(disk, "sync", arrive)
    with pytest.raises(Failed, match=r"^b has changed"):
        move(scene)
    assert {path.name: path.read_text() for path in scene.root.iterdir()} == {"b": "the operator's"}


def test_a_crash_at_any_step_of_moving_is_recovered_to_all_or_nothing(tmp_path_factory, few):
    outcomes = set()
    for step in itertools.count():
        scene = Scene(tmp_path_factory.mktemp("crash"), {"edited": b"1"}, {"edited": b"2", "d": {"a": b"a", "b": b"b"}})
        if not killed_at(step, lambda scene=scene: move(scene)):
            break
        outcomes.add(applied := changes.recover(scene.action))
        assert snapshot(scene.root) == (scene.after if applied else scene.before)
    assert (outcomes >= {True, False}, os.listdir(scene.goal / "d")) == (True, [])

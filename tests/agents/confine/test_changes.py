import fcntl
import itertools
import json
import os
import signal
import sys
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.confine import changes, entries, journal, locks
from agents.confine.journal import Change, Stored
from agents.errors import Conflict, Failed

# A tree is a dict for a folder, bytes for a file and a string for a link.
BEFORE = {"edited": b"1", "gone": {"deep": {"a": b"a"}}, "to_folder": b"f", "to_file": {"b": b"b"}, "link": "edited"}
AFTER = {"edited": b"2", "new": {"c": b"c"}, "to_folder": {"d": b"d"}, "to_file": b"f", "link": "new"}


def build(folder, tree):
    folder.mkdir()
    for name, item in tree.items():
        if isinstance(item, dict):
            build(folder / name, item)
        elif isinstance(item, str):
            (folder / name).symlink_to(item)
        else:
            (folder / name).write_bytes(item)
    return folder


def snapshot(root):
    found = [
        os.path.relpath(f"{top}/{name}", root) for top, folders, files in os.walk(root) for name in folders + files
    ]
    return {path: entries.inspect(root, path) for path in found}


class Scene:
    """A workspace, and the changes that make it like a second tree."""

    def __init__(self, folder, before=BEFORE, after=AFTER):
        self.root, self.goal = build(folder / "root", before), build(folder / "goal", after)
        self.action = folder / "action"
        self.compare()

    def compare(self):
        self.before, self.after = snapshot(self.root), snapshot(self.goal)
        self.changes = [
            Change(self.root, path, self.before.get(path), self.after.get(path), Stored(self.goal, path))
            for path in sorted(self.before | self.after)
            if self.before.get(path) != self.after.get(path)
        ]

    def apply(self):
        changes.apply(self.action, self.changes)

    def undo(self):
        return changes.undo(self.action)


@pytest.fixture
def scene(tmp_path):
    return Scene(tmp_path)


def killed_at(step, work):
    """Do the work in a process that is killed just before its nth change to the disk. Say whether it got that far."""
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -signal.SIGKILL)
        return status != 0
    steps = itertools.count()

    def watch(event, _):
        if event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.chmod") and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)
    try:
        work()
        os._exit(0)
    finally:
        os._exit(1)


NAMES = st.sampled_from("abc")
ITEMS = st.recursive(
    st.sampled_from([b"", b"x", b"y", "a", ".."]), lambda items: st.dictionaries(NAMES, items), max_leaves=6
)


@given(st.dictionaries(NAMES, ITEMS), st.dictionaries(NAMES, ITEMS))
def test_applying_gives_the_new_tree_and_undoing_the_old(tmp_path_factory, before, after):
    scene = Scene(tmp_path_factory.mktemp("scene"), before, after)
    scene.apply()
    assert snapshot(scene.root) == scene.after
    if scene.changes:
        assert scene.undo() == [change.path for change in scene.changes]
    assert snapshot(scene.root) == scene.before


def test_modes_and_times_are_kept_but_not_setuid(scene):
    (scene.goal / "edited").chmod(0o4711)
    os.utime(scene.goal / "edited", (1000, 1000))
    (scene.goal / "new").chmod(0o555)
    scene.compare()
    scene.apply()
    status = (scene.root / "edited").stat()
    assert (status.st_mode & 0o7777, status.st_mtime, snapshot(scene.root)) == (0o711, 1000, scene.after)
    scene.undo()
    assert snapshot(scene.root) == scene.before


def test_two_roots_are_applied_and_undone_as_one(tmp_path, scene):
    git = build(tmp_path / "git", {})
    scene.changes.append(Change(git, "HEAD", None, entries.file(b"main", 0o644), b"main"))
    scene.apply()
    assert (git / "HEAD").read_text() == "main"
    scene.undo()
    assert (snapshot(git), snapshot(scene.root)) == ({}, scene.before)


@pytest.mark.parametrize("path", ["edited", "new", "gone/deep/added", "to_file/added"])
def test_nothing_is_applied_over_an_unexpected_change(scene, path):
    (scene.root / path).write_text("the operator's")
    expected = snapshot(scene.root)
    with pytest.raises(Failed, match=f"{path} has changed"):
        scene.apply()
    assert (snapshot(scene.root), changes.undoable(scene.action)) == (expected, False)


def test_a_failure_halfway_puts_everything_back(scene):
    (scene.goal / "to_folder/d").write_text("not what was judged")
    with pytest.raises(Failed, match="to_folder/d has changed"):
        scene.apply()
    assert (snapshot(scene.root), changes.recover(scene.action)) == (scene.before, False)


def test_nothing_is_written_through_a_link_that_the_change_set_makes(tmp_path):
    outside = build(tmp_path / "outside", {})
    scene = Scene(tmp_path, {}, {"link": str(outside)})
    scene.changes.append(Change(scene.root, "link/a", None, entries.file(b"", 0o644)))
    with pytest.raises(Failed):
        scene.apply()
    assert snapshot(outside) == snapshot(scene.root) == {}


def test_undo_refuses_and_changes_nothing_if_a_file_has_changed_since(scene):
    scene.apply()
    (scene.root / "edited").write_text("later work")
    expected = snapshot(scene.root)
    with pytest.raises(Conflict, match="edited has changed since"):
        scene.undo()
    assert (snapshot(scene.root), changes.undoable(scene.action)) == (expected, True)


def test_undo_keeps_a_new_folder_that_holds_later_work(scene):
    scene.apply()
    (scene.root / "new/later").touch()
    scene.undo()
    assert snapshot(scene.root).keys() - scene.before.keys() == {"new", "new/later"}


def test_undo_works_once(scene):
    assert (changes.undoable(scene.action), changes.recover(scene.action)) == (False, None)
    scene.apply()
    scene.undo()
    with pytest.raises(Conflict, match="nothing to undo"):
        scene.undo()


def test_a_journal_of_another_format_is_not_acted_on(scene):
    scene.apply()
    file = scene.action / "undo/journal.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format": journal.FORMAT + 1}))
    with pytest.raises(Conflict, match="Another version"):
        scene.undo()


@pytest.mark.parametrize("work", ["apply", "undo"])
def test_a_crash_at_any_step_is_recovered_to_all_or_nothing(tmp_path_factory, work):
    outcomes = set()
    for step in itertools.count():
        scene = Scene(tmp_path_factory.mktemp("crash"))
        if work == "undo":
            scene.apply()
        if not killed_at(step, getattr(scene, work)):
            break
        outcomes.add(applied := changes.recover(scene.action))
        assert snapshot(scene.root) == (scene.after if applied else scene.before)
    assert outcomes >= {True, False}


def test_recovery_leaves_alone_what_the_operator_changed_after_the_crash(scene):
    assert killed_at(18, scene.apply)
    assert snapshot(scene.root) not in (scene.before, scene.after)
    (scene.root / "edited").write_text("the operator's")
    assert changes.recover(scene.action) is None
    edited = replace(scene.before["edited"], content=entries.file(b"the operator's", 0).content)
    assert snapshot(scene.root) == scene.before | {"edited": edited}


def test_a_writer_excludes_others_in_its_workspace_and_in_any_around_it(scene):
    with locks.writing([scene.root / "gone"]):
        for folder in (scene.root / "gone", scene.root):
            descriptor = os.open(folder, os.O_RDONLY)
            with pytest.raises(BlockingIOError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            os.close(descriptor)

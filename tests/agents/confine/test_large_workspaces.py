"""Remembered folders, deltas and shared syncs keep large workspaces cheap, and must lose nothing."""

import itertools
import os
import shutil
import time
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.confine import changes, in_use, syncing
from agents.confine.credentials import survey
from agents.confine.credentials.stamps import Latest
from agents.confine.credentials.values import credential_values, folder_stamps
from agents.confine.rehearsal import folders
from agents.confine.rehearsal.staged import Index
from agents.confine.sandbox.stage import sizes
from agents.errors import Conflict
from tests.agents.confine.test_changes import Scene, killed_at, snapshot
from tests.support.consoles import until
from tests.support.shells import Seat
from vault import disk

PATHS = st.lists(
    st.text("ab0.\té", min_size=1, max_size=2).filter(lambda name: name.strip(".")), min_size=1, max_size=3
)
STATE = "git ls-files --stage | cksum; git rev-parse HEAD; git status --short; git fsck --no-dangling 2>&1"


@pytest.fixture
def seat(tmp_path):
    """Its index is large enough for deltas."""
    seat = Seat.under(tmp_path)
    seat.commit("mkdir d && touch d/file{1..1000} && echo 0 > a")
    return seat


def commit(seat):
    return seat.run("echo more >> a && git commit -qam more").context.action_folder


def test_a_commit_stores_far_less_than_the_index_and_is_undone_after_earlier_ones_expire(seat):
    first, state = commit(seat), seat.directly(STATE)
    stored = sum(sizes([first], shared=True))
    later = [commit(seat), commit(seat)]
    assert sum(sizes([first, *later], shared=True)) - stored < (seat.workspace / ".git/index").stat().st_size / 5

    shutil.rmtree(first)
    changes.undo_all(later[::-1])
    assert seat.directly(STATE) == state

    for folder in later:
        shutil.rmtree(folder)
    changes.undo(commit(seat))
    assert seat.directly(STATE) == state


def test_a_damaged_base_is_not_restored_from_or_built_on(seat):
    damaged, state = commit(seat), seat.directly(STATE)
    (base,) = (damaged / "undo").glob("base-*")
    base.write_bytes(base.read_bytes()[:-9] + bytes(9))
    changes.undo(commit(seat))
    with pytest.raises(Conflict, match="undo copy is damaged"):
        changes.undo(damaged)
    assert seat.directly(STATE) == state


def test_an_undo_from_a_delta_is_finished_after_a_kill(seat):
    state, folder = seat.directly(STATE), commit(seat)
    for step in itertools.count(1):
        killed_at(step, lambda: changes.undo(folder))
        if (folder / "undo/phase").read_text() != "applied":
            break
    assert ((folder / "undo/phase").read_text(), changes.recover(folder)) == ("undoing", False)
    assert seat.directly(STATE) == state


@pytest.mark.parametrize("searched", ["never", "before the action", "for the action"])
@pytest.mark.parametrize(
    "arrival",
    ["echo hush > d/e/.env", "mv d/e/plain d/e/.env", "mkdir -p new/e; echo hush > new/e/.env; mv d old; mv new d"],
)
def test_a_credential_file_that_has_just_come_to_a_remembered_folder_is_hidden(
    tmp_path, monkeypatch, arrival, searched
):
    seat = Seat.under(tmp_path)
    seat.directly("mkdir -p d/e; echo hush > d/e/plain")
    monkeypatch.setattr(folders, "SETTLED_SECONDS", 0.02)
    until(lambda: folders.survey(seat.workspace) is folders.survey(seat.workspace))
    assert seat.look("cat d/e/plain") == "hush\n"
    monkeypatch.setattr(survey, "FRESH_SECONDS", 60)
    if searched == "before the action":
        credential_values(seat.workspace, everywhere=True)
    seat.directly(arrival)
    begun = time.monotonic()
    if searched == "for the action":
        credential_values(seat.workspace, everywhere=True)
    assert bool(folder_stamps(seat.workspace, begun)) == (searched == "for the action")
    assert "No such file" in seat.look("cat d/e/.env", begun=begun)


@given(st.lists(st.tuples(st.sampled_from(["make", "file", "remove", "move"]), PATHS, PATHS), max_size=8))
def test_the_remembered_folders_follow_the_real_ones(tmp_path_factory, steps):
    root = tmp_path_factory.mktemp("tree")
    for step, *names in steps:
        path, other = (root.joinpath(*each) for each in names)
        with suppress(OSError):
            if step == "remove":
                shutil.rmtree(root / names[0][0])
            elif step == "move":
                (root / names[0][0]).rename(root / other.name)
            else:
                (path if step == "make" else path.parent).mkdir(parents=True, exist_ok=True)
                path.touch()
        real = {f"{top}/".removeprefix(f"{root}/"): {*inner, *files} for top, inner, files in os.walk(root)}
        assert {prefix: set(listing.names) for prefix, listing in folders.survey(root).items()} == real


@given(st.sets(PATHS.map("/".join)), PATHS.map("/".join))
def test_a_listed_index_finds_what_a_dict_would(paths, other):
    blobs = {path: f"{number:040x}" for number, path in enumerate(sorted(paths, key=os.fsencode))}
    index = Index(os.fsencode("".join(f"H 100644 {blob} 0\t{path}\0" for path, blob in blobs.items())))
    for path in (*paths, other):
        assert (index.get(path) and index.get(path).blob) == blobs.get(path)
        folder = path.partition("/")[0]
        assert index.below(folder).keys() == {each for each in paths if each.startswith(f"{folder}/")}


def test_a_name_that_leaves_the_working_tree_is_not_believed():
    index = Index(b"H 100644 1 0\t.ssh/../../x\0H 100644 2 0\t.ssh/key\0")
    assert (index.get(".ssh/../../x"), list(index.below(".ssh"))) == (None, [".ssh/key"])


def test_only_the_newest_version_of_a_file_is_remembered():
    latest, reads = Latest(2), []
    for key, version in ["a1", "a1", "a2", "a1", "b1", "c1", "b1", "a1"]:
        latest.get(key, version, lambda name=key + version: reads.append(name))
    assert reads == ["a1", "a2", "a1", "b1", "c1", "a1"]


@pytest.mark.parametrize("file_system", ["ext4", "fuse.sshfs"])
def test_many_files_are_on_disk_before_the_first_takes_its_place(tmp_path, monkeypatch, file_system):
    scene = Scene(tmp_path, {}, {str(number): b"new" for number in range(syncing.MANY)})
    synced, sync_whole = set(), disk.sync_file_system

    def note(descriptor):
        if os.readlink(f"/proc/self/fd/{descriptor}").startswith(f"{scene.root}/") and not (scene.root / "0").exists():
            synced.add(os.fstat(descriptor).st_ino)

    def note_all(descriptor):
        assert file_system == "ext4"
        sync_whole(descriptor)
        synced.update(path.stat().st_ino for path in scene.root.glob(".seatwarden-*"))

    monkeypatch.setattr(in_use, "file_system_of", lambda status: file_system)
    monkeypatch.setattr(disk, "sync", note if file_system != "ext4" else id)
    monkeypatch.setattr(disk, "sync_file_system", note_all)
    scene.apply()
    assert (snapshot(scene.root), synced) == (scene.after, {path.stat().st_ino for path in scene.root.iterdir()})

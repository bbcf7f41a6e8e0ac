import shutil

import pytest

from agents.errors import Conflict
from console.storage import copies


def test_a_copy_is_refused_beside_its_original_while_a_restore_of_it_and_a_moved_folder_start(own_console):
    console, copy = own_console, own_console.folder / "copy"
    asked = console.seat().act("files.create", path="a.txt", text="one")
    console.stop()
    shutil.copytree(console.home, copy)

    refused = console.cli("up", "--port", 0, check=False, SEATWARDEN_HOME=str(copy))

    assert refused.returncode != 0
    assert f"is a copy of the data folder {console.home}" in refused.stderr
    assert "seatwarden restore" in refused.stderr

    console.cli("backup", "copy.backup", SEATWARDEN_HOME=str(copy))
    console.environment["SEATWARDEN_HOME"] = str(console.folder / "restored")
    console.cli("restore", "copy.backup")
    assert console.start().items("/approvals") == []
    console.stop()

    console.environment["SEATWARDEN_HOME"] = str(console.home.rename(console.folder / "moved"))
    assert [card["id"] for card in console.start().items("/approvals")] == [asked["id"]]


@pytest.fixture
def original(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    (folder := tmp_path / "original").mkdir()
    copies.note_location(folder)
    return folder


def test_a_copy_that_takes_the_name_of_its_renamed_original_is_refused(original):
    renamed = original.rename(original.with_name("old"))
    shutil.copytree(renamed, original)

    copies.refuse_copy(renamed)
    with pytest.raises(Conflict, match="old"):
        copies.refuse_copy(original)


def test_a_copy_is_refused_after_its_original_has_moved_far_and_started_there(original, tmp_path):
    copy = shutil.copytree(original, tmp_path / "copy")
    (tmp_path / "far").mkdir()
    copies.note_location(original.rename(tmp_path / "far/away"))

    with pytest.raises(Conflict, match="far/away"):
        copies.refuse_copy(copy)


def test_a_move_to_another_disk_starts_and_its_own_copies_are_refused(original, tmp_path):
    moved = shutil.copytree(original, tmp_path / "moved")
    second = shutil.copytree(original, tmp_path / "second")
    shutil.rmtree(original)

    copies.refuse_copy(moved)
    copies.note_location(moved)

    with pytest.raises(Conflict, match="moved"):
        copies.refuse_copy(second)


def test_a_copy_made_before_any_location_was_noted_is_refused(original, tmp_path):
    (original / copies.FILE).unlink()
    (original / "workers").mkdir()
    (original / "workers/console.json").write_text(
        f'{{"folder": "{original} (inode {original.stat().st_ino}) on box"}}'
    )
    copy = shutil.copytree(original, tmp_path / "copy")
    copies.note_location(original)

    with pytest.raises(Conflict, match="is a copy"):
        copies.refuse_copy(copy)

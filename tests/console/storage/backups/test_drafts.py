from tests.support.consoles import Console, Seat
from tests.support.drafts import draft_of, shell
from tests.support.projects import FILES, sh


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

from pathlib import Path

import pytest


def test_a_seat_with_no_workspace_gets_a_scratch_folder_of_its_own(console):
    first, second = (console.call("POST", "/seats", {"name": name, "preset": "autonomous"}) for name in ("s-1", "s-2"))

    body = {"tool": "files.create", "args": {"path": "a.txt", "text": "x"}}
    assert console.client(first["token"]).post("/actions", json=body).json()["status"] == "succeeded"
    assert (Path(first["workspace"]) / "a.txt").read_text() == "x"
    assert list(Path(second["workspace"]).iterdir()) == []


def test_a_workspace_may_not_expose_the_home_folder_the_data_folder_or_the_key(console):
    for folder in ("/", "~", console.home, console.folder, console.home / "seats", "relative", "/no/such/folder"):
        assert console.api.post("/seats", json={"name": "wide", "workspace": str(folder)}).status_code == 422


@pytest.mark.parametrize("name", ["", "..", "a/b", "two words", "x" * 65, "line\n"])
def test_a_name_that_is_no_plain_word_is_refused(console, name):
    assert console.api.post("/seats", json={"name": name}).status_code == 422


def test_a_name_is_taken_in_any_letter_case(console, seat):
    assert console.api.post("/seats", json={"name": seat.name.upper()}).status_code == 409


def test_a_change_keeps_what_it_does_not_name(console, seat):
    changed = console.call("PATCH", f"/seats/{seat.name}", {"preset": "autonomous"})

    assert changed["workspace"] == str(seat.workspace)
    assert seat.act("files.delete", path="a.txt")["status"] == "succeeded"
    assert console.items("/audit", q=f"seat:{seat.name} event:seat.changed")


def test_a_grant_does_not_follow_a_seat_to_another_workspace(console, seat, tmp_path):
    seat.act_approved("files.delete", scope="run", path="a.txt")

    console.call("PATCH", f"/seats/{seat.name}", {"workspace": str(tmp_path)})

    assert seat.act("files.create", path="b.txt", text="")["status"] == "pending"


def test_a_paused_seat_is_denied_until_it_is_resumed(console, seat):
    console.call("POST", f"/seats/{seat.name}/pause")
    assert "paused" in seat.act("files.list")["error"]["message"]

    console.call("POST", f"/seats/{seat.name}/resume")
    assert seat.act("files.list")["status"] == "succeeded"


def test_a_rotated_token_no_longer_works(console, seat):
    fresh = console.call("POST", f"/seats/{seat.name}/rotate")["token"]

    assert seat.post("files.list", {}).status_code == 401
    assert console.client(fresh).post("/actions", json={"tool": "files.list"}).status_code == 200


def test_a_retired_seat_is_out_and_its_history_stays(console, seat):
    action = seat.act("files.delete", path="a.txt")

    console.call("POST", f"/seats/{seat.name}/retire")

    assert seat.post("files.list", {}).status_code == 401
    assert console.call("GET", f"/actions/{action['id']}")["status"] == "cancelled"
    assert console.items("/seats") == []
    assert console.api.post(f"/seats/{seat.name}/resume").status_code == 409

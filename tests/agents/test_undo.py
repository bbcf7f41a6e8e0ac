def undo(console, action):
    return console.api.post(f"/actions/{action['id']}/undo")


def tree(seat):
    return {
        str(path.relative_to(seat.workspace)): path.is_file() and path.read_text() for path in seat.workspace.rglob("*")
    }


def test_undo_restores_the_file_once_and_is_recorded(console, seat):
    action = seat.act_approved("files.edit", path="a.txt", old="one", new="two")

    assert undo(console, action).json()["undo"] == "done"
    assert (seat.workspace / "a.txt").read_text() == "one\n"
    assert undo(console, action).status_code == 409
    assert [event["event"] for event in console.events(action)][-2:] == ["undo.requested", "undo.succeeded"]


def test_undo_refuses_with_the_reason_while_the_file_differs(console, seat):
    action = seat.act_approved("files.edit", path="a.txt", old="one", new="two")
    (seat.workspace / "a.txt").write_text("by hand\n")

    refusal = undo(console, action)

    assert refusal.status_code == 409
    assert "a.txt" in refusal.json()["detail"]
    assert (seat.workspace / "a.txt").read_text() == "by hand\n"
    (seat.workspace / "a.txt").write_text("two\n")
    assert undo(console, action).status_code == 200


def test_a_read_has_nothing_to_undo(console, seat):
    assert undo(console, seat.act("files.read", path="a.txt")).status_code == 409


def test_a_whole_run_is_undone_last_change_first(console):
    seat = console.seat(files={"a.txt": "one\n", "b.txt": "b\n"}, preset="autonomous")
    before = tree(seat)
    seat.act("files.edit", path="a.txt", old="one", new="two")
    seat.act("files.move", path="a.txt", to="deep/er/c.txt")
    seat.act("files.create", path="a.txt", text="new\n")
    last = seat.act("files.delete", path="b.txt")

    assert len(console.call("POST", f"/runs/{last['run']}/undo")["items"]) == 4
    assert tree(seat) == before

from tests.support import databases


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
    assert "have the agent repeat it" in undo(console, action).json()["detail"]
    assert [event["event"] for event in console.events(action)][-2:] == ["undo.requested", "undo.succeeded"]


def test_undo_refuses_with_the_reason_while_the_file_differs(console, seat):
    action = seat.act_approved("files.edit", path="a.txt", old="one", new="two")
    (seat.workspace / "a.txt").write_text("by hand\n")

    refusal = undo(console, action)

    assert refusal.status_code == 409
    assert "a.txt has changed" in refusal.json()["detail"]
    assert "set your change aside and undo again" in refusal.json()["detail"]
    assert (seat.workspace / "a.txt").read_text() == "by hand\n"
    (seat.workspace / "a.txt").write_text("two\n")
    assert undo(console, action).status_code == 200


def test_a_read_has_nothing_to_undo(console, seat):
    assert undo(console, seat.act("files.read", path="a.txt")).status_code == 409


def test_an_action_that_waits_is_to_be_cancelled_instead(console, seat):
    action = seat.act("files.edit", path="a.txt", old="one", new="two")

    assert f"seatwarden action cancel {action['id']}" in undo(console, action).json()["detail"]


def test_a_whole_run_is_undone_last_change_first(console):
    seat = console.seat(files={"a.txt": "one\n", "b.txt": "b\n"}, preset="autonomous")
    before = tree(seat)
    seat.act("files.edit", path="a.txt", old="one", new="two")
    seat.act("files.move", path="a.txt", to="deep/er/c.txt")
    seat.act("files.create", path="a.txt", text="new\n")
    last = seat.act("files.delete", path="b.txt")

    assert len(console.call("POST", f"/runs/{last['run']}/undo")["items"]) == 4
    assert tree(seat) == before


def test_an_undo_whose_journal_cannot_be_read_is_refused_and_can_be_tried_again(console, seat):
    action = seat.act_approved("files.edit", path="a.txt", old="one", new="two")
    journal = console.home / "actions" / action["id"] / "undo" / "journal.json"
    aside = journal.rename(journal.with_suffix(".aside"))

    assert undo(console, action).status_code == 409
    aside.rename(journal)
    assert undo(console, action).status_code == 200


def test_an_undo_that_a_crash_cut_short_is_not_called_done_unless_it_is(own_console):
    seat = own_console.seat(files={"a.txt": "one\n", "b.txt": "one\n"}, preset="autonomous")
    changed, damaged = (seat.act("files.edit", path=path, old="one", new="two") for path in ("a.txt", "b.txt"))
    own_console.kill()
    with databases.of_console(own_console) as database:
        database.execute("UPDATE agents_action SET undo = 'begun'")
    for action in (changed, damaged):
        (own_console.home / "actions" / action["id"] / "undo" / "phase").write_text("undoing")
    (seat.workspace / "a.txt").write_text("by hand\n")
    (own_console.home / "actions" / damaged["id"] / "undo" / "journal.json").write_text("{")

    own_console.start()

    assert [own_console.events(action)[-1]["event"] for action in (changed, damaged)] == ["undo.failed"] * 2
    assert tree(seat) == {"a.txt": "by hand\n", "b.txt": "two\n"}

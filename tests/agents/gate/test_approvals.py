import socket
from concurrent.futures import ThreadPoolExecutor

import orjson

from tests.support.consoles import until

EDIT = {"path": "a.txt", "old": "one", "new": "one two"}


def text(seat, path="a.txt"):
    return (seat.workspace / path).read_text()


def test_a_change_waits_with_its_diff_and_happens_once_approved(console, seat):
    action = seat.act("files.edit", **EDIT)
    (card,) = console.items("/approvals")

    assert (action["status"], card["id"], card["args"], text(seat)) == ("pending", action["id"], EDIT, "one\n")
    assert "-one\n+one two" in card["preview"]["files"][0]["diff"]
    console.approve(action)
    done = seat.wait(action)
    assert (done["status"], text(seat)) == ("succeeded", "one two\n")
    assert done["approval"] == {"decision": "approve", "note": "", "args": None}
    events = [(event["event"], event["actor"]) for event in console.events(action)]
    assert events == [("action.requested", "seat"), ("approval.given", "operator"), ("action.succeeded", "console")]


def test_a_waiting_call_returns_when_it_is_approved(console, seat):
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(seat.post, "files.edit", EDIT, wait=60)
        console.approve(until(lambda: console.items("/approvals"))[0])

        assert call.result().json()["status"] == "succeeded"


def test_a_denial_carries_its_note_to_the_agent(console, seat):
    action = seat.act("files.edit", **EDIT)

    console.answer(action, "deny", note="Use b.txt")

    done = seat.wait(action)
    assert (done["status"], done["approval"]["note"], text(seat)) == ("denied", "Use b.txt", "one\n")
    assert "Use b.txt" in done["error"]["message"]


def test_twenty_simultaneous_approvals_execute_once(console, seat):
    action = seat.act("files.edit", **EDIT)
    digest = console.card(action)["digest"]

    with ThreadPoolExecutor(20) as pool:
        statuses = sorted(pool.map(lambda _: console.answer(action, digest=digest).status_code, range(20)))

    assert statuses == [200] + [409] * 19
    assert (seat.wait(action)["status"], text(seat)) == ("succeeded", "one two\n")


def test_another_cards_digest_approves_nothing(console, seat):
    action, other = seat.act("files.edit", **EDIT), seat.act("files.delete", path="a.txt")

    assert console.answer(action, digest=console.card(other)["digest"]).status_code == 409
    assert len(console.items("/approvals")) == 2


def test_nothing_happens_if_the_target_changed_meanwhile(console, seat):
    action = seat.act("files.edit", **EDIT)
    (seat.workspace / "a.txt").write_text("one, edited by hand\n")

    console.approve(action)

    assert (seat.wait(action)["status"], text(seat)) == ("failed", "one, edited by hand\n")


def test_nothing_happens_if_a_link_was_turned_to_a_file_with_the_same_text(console):
    seat = console.seat(files={"a.txt": "one\n", "b.txt": "one\n"})
    (seat.workspace / "link").symlink_to("a.txt")
    action = seat.act("files.edit", **EDIT | {"path": "link"})
    (seat.workspace / "link").unlink()
    (seat.workspace / "link").symlink_to("b.txt")

    console.approve(action)

    assert (seat.wait(action)["status"], text(seat, "b.txt")) == ("failed", "one\n")


def test_nothing_happens_if_a_deny_rule_came_meanwhile(console, seat):
    action = seat.act("files.edit", **EDIT)
    console.set_policy('[[rule]]\nname = "frozen"\ndecision = "deny"\ntool = "files.edit"')

    console.approve(action)

    done = seat.wait(action)
    assert (done["status"], done["decision"]["rule"], text(seat)) == ("denied", "frozen", "one\n")


def test_nothing_happens_if_a_pause_came_meanwhile(console, seat):
    action = seat.act("files.edit", **EDIT)
    console.call("POST", f"/seats/{seat.name}/pause")

    console.approve(action)

    assert (seat.wait(action)["status"], text(seat)) == ("denied", "one\n")


def test_edited_arguments_are_used_and_the_agent_is_told(console, seat):
    action = seat.act("files.edit", **EDIT)

    console.approve(action, args=EDIT | {"new": "three"})

    done = seat.wait(action)
    assert (done["status"], done["approval"]["args"], text(seat)) == ("succeeded", EDIT | {"new": "three"}, "three\n")


def test_edited_arguments_go_through_policy_again(console, seat):
    action = seat.act("files.edit", **EDIT)

    console.approve(action, args={"path": ".env", "old": "value", "new": "other"})

    assert (seat.wait(action)["status"], text(seat, ".env")) == ("denied", "KEY=value\n")


def test_edited_arguments_that_cannot_work_leave_the_card_waiting(console, seat):
    action = seat.act("files.edit", **EDIT)

    for args in (EDIT | {"old": "not there"}, EDIT | {"colour": "red"}, EDIT | {"new": "[redacted:credential]"}):
        assert console.answer(action, args=args).status_code == 422
    assert console.card(action)["args"] == EDIT


def test_an_unanswered_card_expires_and_is_no_denial(console):
    seat = console.seat(approval_seconds=1)

    done = seat.wait(seat.act("files.create", path="new.txt", text=""))

    assert (done["status"], done["approval"]) == ("expired", None)
    assert console.answer(done, digest="any").status_code == 409
    assert seat.act("files.create", path="new.txt", text="")["id"] != done["id"]


def test_a_repeat_of_a_pending_call_joins_it(console, seat):
    first = seat.post("files.edit", EDIT, wait=0.05).json()
    second = seat.post("files.edit", dict(reversed(EDIT.items())), wait=0.05).json()

    assert (second["id"], second["status"]) == (first["id"], "pending")
    assert len(console.items("/approvals")) == 1


def test_the_same_call_in_another_run_is_new(seat):
    assert seat.act("files.edit", **EDIT)["id"] != seat.act("files.edit", {"Seatwarden-Run": "other"}, **EDIT)["id"]


def test_a_repeat_collects_an_undelivered_result_once(console, seat):
    action = seat.act("files.edit", **EDIT)
    console.approve(action)
    console.call("GET", f"/actions/{action['id']}", wait=60)

    collected, again = seat.act("files.edit", **EDIT), seat.act("files.edit", **EDIT)

    assert (collected["id"], collected["status"]) == (action["id"], "succeeded")
    assert again["status"] == "pending"
    assert text(seat) == "one two\n"


def test_a_result_sent_to_an_agent_that_hung_up_is_not_delivered(console, seat):
    body = orjson.dumps({"tool": "files.edit", "args": EDIT, "wait": 60})
    head = f"POST /api/v1/actions HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {seat.token}"
    with socket.create_connection(("127.0.0.1", console.port)) as connection:
        connection.sendall(f"{head}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body)
        (card,) = until(lambda: console.items("/approvals"))
    console.approve(card)
    console.call("GET", f"/actions/{card['id']}", wait=60)

    assert seat.act("files.edit", **EDIT)["id"] == card["id"]

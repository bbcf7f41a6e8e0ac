import threading

import pytest

from tests.support.consoles import until
from tests.support.models import Say, call, in_order

CREATE = call("files_create", path="new.txt", text="x")


def test_a_message_sent_during_a_turn_is_read_before_the_run_ends(crews, seat, model):
    held = threading.Event()
    run = crews.start(seat, in_order(Say("First.", hold=held), Say("Second.")))
    until(lambda: model.requests)
    crews.tell(run, "messages", {"text": "One more thing."})
    held.set()
    assert crews.end_of(run)["output"] == "Second."
    assert model.requests[-1].said == ["Do the task.", "One more thing."]


def test_a_message_continues_a_finished_run(wired, seat):
    run = wired.finish(seat, in_order(Say("First."), Say("Second.")))
    wired.tell(run, "messages", {"text": "And then?"})
    assert wired.end_of(run)["output"] == "Second."


@pytest.mark.parametrize("paused", ["run", "seat"])
def test_a_pause_keeps_the_next_call_from_the_gate_until_it_is_lifted(crews, console, model, paused):
    seat, held = console.seat(preset="autonomous"), threading.Event()
    run = crews.start(seat, in_order(Say(calls=CREATE.calls, hold=held), Say("Done.")))
    path = f"/runs/{run['id']}" if paused == "run" else f"/seats/{seat.name}"
    until(lambda: model.requests)
    console.call("POST", f"{path}/pause")
    held.set()
    (waiting,) = until(lambda: crews.messages(run, "tool"))
    assert (crews.read(run)["status"], waiting["action_id"]) == ("paused", "")
    console.call("POST", f"{path}/resume")
    assert crews.end_of(run)["status"] == "succeeded"
    assert (seat.workspace / "new.txt").exists()


@pytest.mark.parametrize("path", ["/runs/{run}/end", "/stop", "/seats/{seat}/retire"])
def test_each_way_of_stopping_cancels_the_run_and_its_card(crews, seat, console, path):
    run = crews.start(seat, in_order(CREATE))
    card = crews.card()
    console.call("POST", path.format(run=run["id"], seat=seat.name))
    assert crews.read(run)["status"] == "cancelled"
    assert console.call("GET", f"/actions/{card['id']}")["status"] == "cancelled"


def test_cancelling_abandons_a_model_that_never_answers(crews, seat, model):
    never = threading.Event()
    run = crews.start(seat, in_order(Say("Thinking", hold=never)))
    until(lambda: model.requests)
    crews.tell(run, "end")
    assert until(lambda: crews.read(run)["spent"]["turns"]) == 1
    never.set()


def test_going_on_after_a_cancel_does_not_carry_out_what_was_stopped(crews, seat, model):
    both = Say(calls=(*CREATE.calls, ("files_read", {"path": "a.txt"})))
    run = crews.start(seat, in_order(both, Say("Understood.")))
    crews.card()
    crews.tell(run, "end")
    crews.tell(run, "messages", {"text": "Leave it."})
    assert crews.end_of(run)["output"] == "Understood."
    cancelled, dropped = model.requests[-1].results
    assert "Cancelled" in cancelled and "was stopped" in dropped


def test_deleting_a_run_removes_its_transcript_and_actions_but_no_event(crews, console):
    run = crews.finish(console.seat(preset="autonomous"), in_order(CREATE, Say("Done.")))
    action = crews.messages(run, "tool")[0]["action_id"]
    before = console.items("/audit", q=f"run:{run['id']}")
    assert (console.home / "actions" / action).exists()
    console.call("DELETE", f"/runs/{run['id']}")
    for path in (f"/runs/{run['id']}/messages", f"/actions/{action}"):
        assert console.api.get(path).status_code == 404
    assert not (console.home / "actions" / action).exists()
    deleted, *rest = console.items("/audit", q=f"run:{run['id']}")
    assert (deleted["event"], rest) == ("run.deleted", before)


def test_a_run_at_work_cannot_be_deleted(crews, seat, console):
    run = crews.start(seat, in_order(CREATE))
    assert console.api.delete(f"/runs/{run['id']}").status_code == 409


def test_a_seat_token_can_neither_start_a_run_nor_join_one(crews, seat):
    assert seat.api.post("/runs", json={"seat": seat.name, "task": "x", "model": crews.model}).status_code == 403
    run = crews.start(seat, in_order(CREATE))
    assert seat.post("files.read", {"path": "a.txt"}, headers={"Seatwarden-Run": run["name"]}).status_code == 422


@pytest.mark.parametrize(
    ("fields", "start"),
    [
        ({"task": " "}, "task:"),
        ({"model": None}, "model: the seat"),
        ({"model": "gpt-4o"}, "model: write it"),
        ({"model": "nobody/gpt-4o"}, "model: There is no provider"),
        ({"budget": {"turns": 0}}, "budget.turns:"),
    ],
)
def test_a_run_that_cannot_start_names_the_field(crews, seat, console, fields, start):
    reply = console.api.post("/runs", json={"seat": seat.name, "task": "x", "model": crews.model, **fields})
    assert reply.status_code == 422
    assert reply.json()["detail"].startswith(start)

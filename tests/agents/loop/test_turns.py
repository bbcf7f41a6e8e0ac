import json
import threading

import pytest

from tests.support.consoles import until
from tests.support.crews import Crews
from tests.support.models import PIECE, Refuse, Say, call, in_order
from tests.support.modes import sqlite_only

CREATE = call("files_create", path="new.txt", text="x")


def test_a_run_reads_through_the_gate_and_ends_with_the_last_reply(wired, seat, console, model):
    run = wired.finish(seat, in_order(call("files_read", "Looking.", path="a.txt"), Say("It says one.")))
    assert (run["status"], run["output"]) == ("succeeded", "It says one.")
    assert model.requests[-1].results == ["one\n"]
    events = [event["event"] for event in console.items("/audit", q=f"run:{run['id']}")[::-1]]
    assert events == [
        "run.started",
        "model.called",
        "action.requested",
        "action.succeeded",
        "model.called",
        "run.ended",
    ]


def test_the_floor_holds_for_a_model(crews, seat, model):
    crews.finish(seat, in_order(call("files_read", path=".env"), Say("Done.")))
    assert "Denied" in model.requests[-1].results[0]
    assert "KEY=value" not in json.dumps(model.requests[-1].body)


def test_calls_of_one_reply_are_carried_out_in_order(crews, console):
    seat = console.seat(preset="autonomous")
    calls = (("files_create", {"path": "n", "text": "1"}), ("files_edit", {"path": "n", "old": "1", "new": "2"}))
    run = crews.finish(seat, in_order(Say(calls=(*calls, ("files_read", {"path": "n"}))), Say("Done.")))
    assert crews.results(run)[-1] == "2"


@pytest.mark.parametrize(
    ("tool", "args", "complaint"),
    [
        ("files_read", '{"path": "a.t', "not one JSON object"),
        ("files_read", {"path": "a\0"}, "not one JSON object"),
        ("files_read", {"file": "a.txt"}, "files.read takes: path"),
        ("files_raed", {}, "Did you mean files_read"),
        ("no\0tool", {}, "no tool called"),
        ("budget_raise", {}, "no tool called"),
    ],
)
def test_a_call_that_makes_no_sense_goes_back_to_the_model(wired, seat, model, tool, args, complaint):
    run = wired.finish(seat, in_order(Say(calls=((tool, args),)), Say("Sorry.")))
    assert run["status"] == "succeeded"
    assert complaint in model.requests[-1].results[0]


def test_a_run_waits_as_long_as_the_provider_asks(crews, seat, model):
    run = crews.start(seat, in_order(Refuse(429, "rate_limit_error", headers={"retry-after": "600"})))
    assert "limiting the rate" in crews.reach(run, "waiting")["reason"]
    assert len(model.requests) == 1


def test_a_provider_that_keeps_failing_fails_the_run_and_resuming_tries_again(crews, seat, model):
    run = crews.finish(seat, in_order(Refuse(503, headers={"retry-after": "0"})))
    assert run["error"]["code"] == "provider_error"
    model.script = in_order(Say("Back."))
    crews.tell(run, "resume")
    assert crews.end_of(run)["output"] == "Back."


def test_a_task_that_cannot_fit_says_so(crews, seat, model):
    crews.provide("openai", context_tokens=4_000)
    assert crews.finish(seat, task="word " * 10_000)["error"]["code"] == "context_full"
    assert not model.requests


def test_a_run_waiting_for_approval_survives_a_kill_and_repeats_nothing(own_console, model):
    crews, seat = Crews(own_console, model), own_console.seat(files={"a.txt": "one\n"})
    edit = call("files_edit", path="a.txt", old="one", new="one one")
    run = crews.start(seat, in_order(edit, Say("Done.")))
    card = crews.card()
    own_console.kill()
    own_console.start()
    assert crews.read(run)["status"] == "waiting"
    own_console.approve(card)
    assert crews.end_of(run)["status"] == "succeeded"
    assert ((seat.workspace / "a.txt").read_text(), len(model.requests)) == ("one one\n", 2)


def test_a_turn_cut_off_by_a_kill_is_asked_again(own_console, model):
    crews, held = Crews(own_console, model), threading.Event()
    run = crews.start(own_console.seat(), in_order(Say("Done.", hold=held)))
    until(lambda: model.requests)
    own_console.kill()
    held.set()
    own_console.start()
    ended = crews.end_of(run)
    assert (ended["output"], ended["spent"]["turns"]) == ("Done.", 2)


def test_a_denial_and_its_note_reach_the_model(crews, seat, console, model):
    run = crews.start(seat, in_order(CREATE, Say("Very well.")))
    console.answer(crews.card(), "deny", note="Use b.txt.")
    crews.end_of(run)
    assert "Use b.txt." in model.requests[-1].results[0]


def test_an_emoji_cut_between_two_pieces_of_a_stream_is_joined(wired, seat):
    start = "x" * (PIECE - 1)
    run = wired.finish(seat, in_order(call("files\ud83d"), Say(f"{start}\ud83d\ude00 \ud83d")))
    assert run["output"] == f"{start}\N{GRINNING FACE} \N{REPLACEMENT CHARACTER}"


@sqlite_only
@pytest.mark.parametrize(
    ("unusable", "told"), [(Say(" \n"), "was empty"), (Say("The answer is", cut_short=True), "was cut off")]
)
def test_an_empty_or_cut_reply_ends_no_run_and_the_model_is_told(wired, seat, model, unusable, told):
    run = wired.finish(seat, lambda asked: Say("Done.") if told in asked.said[-1] else unusable)
    assert (run["status"], run["output"], run["spent"]["turns"]) == ("succeeded", "Done.", 2)


@sqlite_only
def test_a_model_that_only_sends_empty_replies_fails_the_run(crews, seat, model):
    run = crews.finish(seat, in_order(Say("")))
    assert (run["status"], run["error"]["code"], len(model.requests)) == ("failed", "no_answer", 3)


@sqlite_only
def test_a_call_cut_off_before_its_arguments_is_not_made_without_them(wired, seat):
    run = wired.finish(seat, in_order(Say(calls=(("files_list", ""),), cut_short=True), Say("Done.")))
    assert run["spent"]["actions"] == 0
    assert "not one JSON object" in wired.results(run)[0]


def test_a_secret_stored_during_a_run_is_masked_in_the_turns_before_it(crews, console, model):
    value = "plum" + "-orchard-gate"
    seat = console.seat(files={"a.txt": value})
    crews.start(seat, in_order(call("files_read", path="a.txt"), CREATE, Say("Done.")))
    card = crews.card()
    console.call("PUT", "/secrets/LATE", {"value": value})
    console.approve(card)
    until(lambda: len(model.requests) == 3)
    assert [asked.results[0] for asked in model.requests[1:]] == [value, "[redacted:LATE]"]

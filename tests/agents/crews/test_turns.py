import json
import secrets
import threading

import pytest

from tests.consoles import Console, until
from tests.crews import Crews
from tests.models import PIECE, SEALED_THOUGHT, ModelServer, Refuse, Say, Whole, call, in_order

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


@pytest.mark.parametrize("kind", ["openrouter", "ollama", "openai-compatible"])
def test_each_kind_of_provider_completes_a_turn(crews, seat, kind):
    crews.provide(kind)
    run = crews.finish(seat, in_order(call("files_read", path="a.txt"), Say("Done.")))
    assert (run["status"], run["error"]) == ("succeeded", None)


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


@pytest.mark.parametrize(
    ("refusal", "code"),
    [
        (Refuse(401, "authentication_error"), "key_rejected"),
        (Refuse(404, "not_found_error"), "unknown_model"),
        (Refuse(402, "billing_error"), "out_of_credit"),
    ],
)
def test_an_error_that_waiting_cannot_cure_fails_the_run_at_once(wired, seat, model, refusal, code):
    run = wired.finish(seat, in_order(refusal))
    assert (run["status"], run["error"]["code"], len(model.requests)) == ("failed", code, 1)
    assert run["spent"]["tokens"] == 0


def test_rate_limits_and_server_errors_are_tried_again(wired, seat):
    soon = {"retry-after": "0"}
    replies = iter([Refuse(429, "rate_limit_error", headers=soon), Refuse(500, headers=soon), Say("At last.")])
    assert wired.finish(seat, lambda _: next(replies))["output"] == "At last."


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


def test_a_prompt_that_the_provider_finds_too_long_is_trimmed(crews, console, model):
    seat = console.seat(files={"big.txt": "many words\n" * 3_000})
    reads = iter(range(4))

    def script(asked):
        if len(json.dumps(asked.body)) > 90_000:
            return Refuse(400, "context_length_exceeded", "This model's maximum context length is exceeded.")
        return (
            Say("Done.") if (offset := next(reads, None)) is None else call("files_read", path="big.txt", offset=offset)
        )

    run = crews.finish(seat, script)
    assert run["status"] == "succeeded"
    assert model.requests[-1].task == "Do the task."
    assert "left out" in model.requests[-1].instructions


def test_a_server_that_does_not_stream_is_asked_once_a_turn(crews, seat, model):
    crews.provide("openai-compatible")
    functions = [{"name": "files_read", "arguments": json.dumps({"path": "a.txt", "offset": n})} for n in (0, 1)]
    calls = [{"id": f"call_{n}", "type": "function", "function": function} for n, function in enumerate(functions)]
    usage = {"prompt_tokens": 7, "completion_tokens": 2, "total_tokens": 9}
    replies = [
        Whole({"choices": [{"message": {"role": "assistant", **message}}], "usage": usage})
        for message in ({"content": None, "tool_calls": calls}, {"content": "Done."})
    ]
    run = crews.finish(seat, in_order(*replies))
    assert (run["output"], run["spent"]["tokens"]) == ("Done.", 18)
    assert [asked.results for asked in model.requests] == [[], ["one\n", "ne\n"]]


def test_a_turn_without_usage_is_charged_its_estimate(crews, seat, model):
    run = crews.finish(seat, in_order(Whole({"choices": [{"message": {"role": "assistant", "content": "Done."}}]})))
    assert run["spent"]["tokens"] > len(json.dumps(model.requests[0].body)) / 4


def test_an_openai_model_that_takes_no_tools_in_chat_is_asked_for_responses(crews, seat, model):
    crews.provide("openai", url=f"{model.url}/platform/v1")
    run = crews.finish(seat, in_order(call("files_read", path="a.txt"), Say("Done.")), model="scripted/gpt-5.6")
    assert (run["output"], run["spent"]["tokens"]) == ("Done.", 220)
    asked = model.requests[-1]
    assert (asked.results, asked.body["store"]) == (["one\n"], False)
    assert SEALED_THOUGHT in [item.get("encrypted_content") for item in asked.body["input"]]


@pytest.mark.parametrize("kind", ["openai-compatible", "openrouter", "ollama"])
def test_any_other_provider_is_asked_in_chat_whatever_the_model_is_called(crews, seat, model, kind):
    crews.provide(kind)
    name = "scripted/openai/gpt-5.6" if kind == "openrouter" else "scripted/gpt-5.6"
    assert crews.finish(seat, in_order(call("files_read", path="a.txt"), Say("Done.")), model=name)["output"] == "Done."
    assert (model.requests[-1].task, model.requests[-1].results) == ("Do the task.", ["one\n"])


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


@pytest.mark.parametrize("kind", ["openai", "anthropic"])
def test_the_key_comes_from_the_vault_and_no_secret_reaches_the_model(console, model, kind):
    key, other = secrets.token_hex(16), secrets.token_hex(16)
    console.call("PUT", "/secrets/MODEL_KEY", {"value": key, "hosts": ["127.0.0.1"]})
    console.call("PUT", "/secrets/OTHER", {"value": other})
    crews = Crews(console, model, kind, secret="MODEL_KEY")
    seat = console.seat(files={"notes.txt": other})
    crews.finish(seat, in_order(call("files_read", path="notes.txt"), Say("Done.")), task=f"Use {other}.")
    asked = model.requests[-1]
    assert key in asked.headers.get("x-api-key", asked.headers.get("authorization"))
    assert other not in json.dumps(asked.body)


def test_a_key_stored_with_a_line_end_is_sent_without_it(crews, seat, console, model):
    key = secrets.token_hex(16)
    console.call("PUT", "/secrets/PASTED", {"value": f"{key}\n", "hosts": ["127.0.0.1"]})
    crews.provide("openai", secret="PASTED")
    assert crews.finish(seat)["status"] == "succeeded"
    assert model.requests[0].headers["authorization"] == f"Bearer {key}"


@pytest.mark.parametrize("stray", ["\u200b", "\n"])
def test_a_key_that_no_header_can_hold_is_named_as_the_cause(crews, seat, console, stray):
    value = secrets.token_hex(8) + stray + secrets.token_hex(8)
    console.call("PUT", "/secrets/GARBLED", {"value": value, "hosts": ["127.0.0.1"]})
    crews.provide("openai", secret="GARBLED")
    assert crews.finish(seat)["error"]["code"] == "bad_key"
    assert console.call("POST", "/providers/scripted/test", {"model": "any"})["error"]["code"] == "bad_key"


def test_an_emoji_cut_between_two_pieces_of_a_stream_is_joined(wired, seat):
    start = "x" * (PIECE - 1)
    run = wired.finish(seat, in_order(call("files\ud83d"), Say(f"{start}\ud83d\ude00 \ud83d")))
    assert run["output"] == f"{start}\N{GRINNING FACE} \N{REPLACEMENT CHARACTER}"


def test_a_key_goes_only_to_a_host_that_it_is_bound_to(crews, seat, console, model):
    console.call("PUT", "/secrets/ELSEWHERE", {"value": secrets.token_hex(16), "hosts": ["example.com"]})
    crews.provide("openai", secret="ELSEWHERE")
    assert crews.finish(seat)["error"]["code"] == "host_not_bound"
    assert not model.requests


def test_a_key_is_never_sent_in_the_clear_to_another_machine(console):
    console.call("PUT", "/secrets/PLAIN", {"value": secrets.token_hex(16)})
    reply = console.api.put(
        "/providers/far", json={"kind": "openai", "url": "http://example.com/v1", "secret": "PLAIN"}
    )
    assert (reply.status_code, reply.json()["code"]) == (422, "bad_url")


def test_no_key_or_header_is_taken_from_the_environment(tmp_path, model):
    value = secrets.token_hex(16)
    names = ("OPENAI_API_KEY", "OPENAI_ORG_ID", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
    with Console(tmp_path, **dict.fromkeys(names, value), ANTHROPIC_CUSTOM_HEADERS=f"x-key: {value}") as console:
        for kind in ("openai", "anthropic"):
            assert Crews(console, model, kind).finish(console.seat())["status"] == "succeeded"
    assert value not in json.dumps([asked.headers for asked in model.requests])


def test_a_redirect_is_not_followed(crews, seat):
    with ModelServer() as elsewhere:
        onward = {"location": f"{elsewhere.url}/v1/chat/completions", "retry-after": "0"}
        assert crews.finish(seat, in_order(Refuse(307, headers=onward)))["status"] == "failed"
        assert not elsewhere.requests
